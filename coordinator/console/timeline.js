// A run's attempts along a time axis, with a lane for each worker.
//
// A lane is one SVG path for each kind of bar, so 10,000 attempts cost no more elements than ten. The attempt under
// the pointer is therefore found by arithmetic.

import {h} from "./dom.js";
import {capital, count, duration, percent, plural} from "./format.js";
import {tone} from "./parts.js";

const KINDS = ["done", "retried", "reading", "busy", "interrupted", "throttled", "failed"]; // the later go on top
const STEPS_MS = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 2e4, 3e4, 6e4, 12e4, 3e5, 6e5, 18e5, 36e5];
const WIDTH = 1000, MIN_BAR = 3; // in a lane's own coordinates
const TRACK_PX = 22, MAX_LANE_PX = 176, REACH_PX = 3;
const CROWDED = 150; // attempts in a track, beyond which there is no room for gaps between them

const kindOf = ({outcome, attempt}) => outcome === "done" && attempt > 1 ? "retried" : outcome;
const isCrowded = track => track.length > CROWDED;
const classOf = kind => `${tone(kind)} ${kind}`;

/** Works out the geometry, once for each answer. `attempts` are in order of starting. */
export function layOut(attempts, elapsedMs) {
  const span = attempts.reduce((latest, attempt) => Math.max(latest, attempt.end), Math.max(1, elapsedMs));
  const tracksByWorker = new Map();
  for (const attempt of attempts) {
    if (!tracksByWorker.has(attempt.worker)) tracksByWorker.set(attempt.worker, []);
    const tracks = tracksByWorker.get(attempt.worker);
    const free = tracks.find(track => track.at(-1).end <= attempt.start);
    if (free) free.push(attempt);
    else tracks.push([attempt]);
  }
  const lanes = [...tracksByWorker].map(([worker, tracks]) => ({worker, tracks, shapes: trace(tracks, span)}));
  return {span, lanes, pauses: findPauses(attempts, span)};
}

/** Returns [kind, SVG path] for each kind that the lane has. */
function trace(tracks, span) {
  const outline = (track, row, kind) => barsOf(track, kind, WIDTH / span)
    .map(({left, right}) => `M${left.toFixed(2)} ${row + 0.1}H${right.toFixed(2)}v0.8H${left.toFixed(2)}z`).join("");
  return KINDS.map(kind => [kind, tracks.map((track, row) => outline(track, row, kind)).join("")])
    .filter(([, path]) => path);
}

/** In a crowded track, bars that touch become one, which looks the same and is far quicker to paint. */
function barsOf(track, kind, scale) {
  const bars = [];
  for (const {start, end} of track.filter(attempt => kindOf(attempt) === kind)) {
    const left = start * scale, right = Math.max(end * scale, left + MIN_BAR);
    if (isCrowded(track) && left <= bars.at(-1)?.right) bars.at(-1).right = right;
    else bars.push({left, right});
  }
  return bars;
}

/** No batch goes out while its connection is throttled, so a pause lasts until the next attempt starts. */
function findPauses(attempts, span) {
  const starts = attempts.filter(({outcome}) => outcome === "throttled").map(({end}) => end).sort((a, b) => a - b);
  const pauses = [];
  let next = 0;
  for (const start of starts) {
    while (attempts[next]?.start <= start) next++;
    const end = attempts[next]?.start ?? span;
    if (end !== pauses.at(-1)?.end && end - start > span / WIDTH) pauses.push({start, end});
  }
  return pauses;
}

/** `onPoint` is told of the attempt under the pointer, and that is to be passed back as `pointed`. */
export function timeline({span, lanes, pauses}, pointed, onPoint) {
  const across = (start, end) => ({left: percent(start / span), width: percent((end - start) / span)});
  const step = STEPS_MS.find(size => span / size <= 6) ?? Math.ceil(span / 6 / 36e5) * 36e5;
  const ticks = Array.from({length: Math.ceil(0.93 * span / step)}, (_, index) => index * step);
  return h("figure.timeline",
    h("div.backdrop",
      pauses.map(({start, end}) => h("span.pause", {style: across(start, end)})),
      ticks.map(ms => h("span.tick", {style: across(ms, ms)}, ms ? duration(ms) : "0"))),
    lanes.map(lane => drawLane(lane, span, onPoint)),
    h("figcaption.small", pointed ? describe(pointed) : h("span.muted", "Point at a bar to see its batch.",
      pauses.length > 0 && " Hatching is a wait for the source's rate limit.")));
}

function drawLane({worker, tracks, shapes}, span, onPoint) {
  function point(event) {
    const box = event.currentTarget.getBoundingClientRect();
    const track = tracks[Math.floor((event.clientY - box.top) / box.height * tracks.length)] ?? [];
    const ms = (event.clientX - box.left) / box.width * span;
    const within = reach => track.find(({start, end}) => start - reach <= ms && ms <= end + reach);
    onPoint(within(0) ?? within(REACH_PX / box.width * span));
  }

  const attempts = plural(tracks.reduce((sum, track) => sum + track.length, 0), "attempt");
  return h("div.lane", {key: worker},
    h("div.small", h("code", {title: worker}, worker), h("span.muted", attempts)),
    h("svg", {
      class: tracks.some(isCrowded) ? "crowded" : null, role: "img", "aria-label": `${attempts} on ${worker}`,
      viewBox: `0 0 ${WIDTH} ${tracks.length}`, preserveAspectRatio: "none",
      height: Math.min(tracks.length * TRACK_PX, MAX_LANE_PX), onpointermove: point, onpointerdown: point,
    }, shapes.map(([kind, d]) => h("path", {key: kind, class: classOf(kind), d}))));
}

function describe({batch, attempt, outcome, start, end, rows, error}) {
  return [h("strong", `Batch ${count(batch)}, attempt ${attempt}`),
    ` · ${outcome} · ${duration(end - start)}`, rows !== null && ` · ${plural(rows, "row")}`, error && ` · ${error}`];
}

export function legend(attempts) {
  const entry = kind => {
    const number = attempts.filter(attempt => kindOf(attempt) === kind).length;
    const label = kind === "retried" ? "Done on retry" : capital(kind);
    return number > 0 && h("li", {class: classOf(kind)}, `${label} ${count(number)}`);
  };
  return h("ul.legend.small", KINDS.map(entry));
}

// Draws a run's attempts as bars along a time axis, with a lane for each worker. timeline_layout.js places the bars.
//
// A bar is not an element of its own, but a part of a path. So the attempt under the pointer is found by arithmetic.

import {h} from "./dom.js";
import {capitalize, count, duration, HOUR_MS, MINUTE_MS, percent, plural, SECOND_MS} from "./format.js";
import {toneOf} from "./parts.js";
import {BAR_KINDS, barKindOf, isCrowded, LANE_WIDTH} from "./timeline_layout.js";

const TRACK_HEIGHT_PX = 22;
const MAX_LANE_HEIGHT_PX = 176;
const POINTER_REACH_PX = 3; // how far beside a bar the pointer may be

const MAX_TICKS = 6;
const LAST_TICK_POSITION = 0.93; // as a share of the width; a tick beyond it would have no room for its label

/** The round distances that the ticks of the time axis may have. */
const TICK_STEPS_MS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[1, 2, 5, 10, 20, 30].map(seconds => seconds * SECOND_MS),
  ...[1, 2, 5, 10, 30, 60].map(minutes => minutes * MINUTE_MS),
];

/**
 * Describes the timeline for a result of layOutTimeline(). `onPoint` is called with the attempt under the pointer, or
 * with undefined. The caller passes that back as `pointedAttempt`, which the caption then describes.
 */
export function timeline({spanMs, lanes, pauses}, pointedAttempt, onPoint) {
  const styleFor = (startMs, endMs) => ({left: percent(startMs / spanMs), width: percent((endMs - startMs) / spanMs)});

  return h("figure.timeline",
    h("div.backdrop",
      pauses.map(pause => h("span.pause", {style: styleFor(pause.start, pause.end)})),
      listTicks(spanMs).map(ms => h("span.tick", {style: styleFor(ms, ms)}, tickLabel(ms)))),
    lanes.map(lane => drawLane(lane, spanMs, onPoint)),
    h("figcaption.small", caption(pointedAttempt, pauses)));
}

/** Returns the smallest round distance that gives no more than MAX_TICKS ticks. For a long run it is in whole hours. */
function chooseTickStepMs(spanMs) {
  const stepMs = TICK_STEPS_MS.find(candidate => spanMs / candidate <= MAX_TICKS);
  if (stepMs) return stepMs;

  const hours = Math.ceil(spanMs / MAX_TICKS / HOUR_MS);
  return hours * HOUR_MS;
}

/** Returns the times at which the axis has a tick. */
function listTicks(spanMs) {
  const stepMs = chooseTickStepMs(spanMs);

  const ticks = [];
  for (let ms = 0; ms < LAST_TICK_POSITION * spanMs; ms += stepMs) ticks.push(ms);
  return ticks;
}

function tickLabel(ms) {
  if (ms === 0) return "0";
  return duration(ms);
}

/** Returns the CSS classes for a kind of bar. */
function classesOf(kind) {
  return `${toneOf(kind)} ${kind}`;
}

/** Returns the attempt that a pointer event on a lane is about, or undefined. */
function findPointedAttempt(event, tracks, spanMs) {
  const box = event.currentTarget.getBoundingClientRect();
  const trackIndex = Math.floor((event.clientY - box.top) / box.height * tracks.length);
  const track = tracks[trackIndex] ?? [];

  const msPerPixel = spanMs / box.width;
  const pointerMs = (event.clientX - box.left) * msPerPixel;
  const findWithin = reachMs =>
    track.find(({start, end}) => start - reachMs <= pointerMs && pointerMs <= end + reachMs);

  // An exact hit comes first. Failing that, a bar close by counts, since some are too narrow to be hit.
  return findWithin(0) ?? findWithin(POINTER_REACH_PX * msPerPixel);
}

function drawLane({worker, tracks, shapes}, spanMs, onPoint) {
  const attemptCount = tracks.reduce((sum, track) => sum + track.length, 0);
  const countLabel = plural(attemptCount, "attempt");
  const point = event => onPoint(findPointedAttempt(event, tracks, spanMs));

  const svgAttributes = {
    class: tracks.some(isCrowded) ? "crowded" : null,
    role: "img",
    "aria-label": `${countLabel} on ${worker}`,

    // The lane's own coordinates are stretched to fill whatever size it has on the screen.
    viewBox: `0 0 ${LANE_WIDTH} ${tracks.length}`,
    preserveAspectRatio: "none",
    height: Math.min(tracks.length * TRACK_HEIGHT_PX, MAX_LANE_HEIGHT_PX),

    // A touch screen sends no move for a tap.
    onpointermove: point,
    onpointerdown: point,
  };

  return h("div.lane", {key: worker},
    h("div.small", h("code", {title: worker}, worker), h("span.muted", countLabel)),
    h("svg", svgAttributes, shapes.map(({kind, path}) => h("path", {key: kind, class: classesOf(kind), d: path}))));
}

/** Describes the attempt under the pointer, or says how to read the timeline if there is none. */
function caption(pointedAttempt, pauses) {
  if (!pointedAttempt) {
    return h("span.muted",
      "Point at a bar to see its batch.",
      pauses.length > 0 && " Hatching is a wait for the source's rate limit.");
  }

  const {batch, attempt, outcome, start, end, rows, error} = pointedAttempt;
  return [
    h("strong", `Batch ${count(batch)}, attempt ${attempt}`),
    ` · ${outcome} · ${duration(end - start)}`,
    rows !== null && ` · ${plural(rows, "row")}`,
    error && ` · ${error}`,
  ];
}

/** Describes the legend, which says how many attempts there are of each kind that occurs. */
export function legend(attempts) {
  function entry(kind) {
    const number = attempts.filter(attempt => barKindOf(attempt) === kind).length;
    if (number === 0) return null;

    const label = kind === "retried" ? "Done on retry" : capitalize(kind);
    return h("li", {class: classesOf(kind)}, `${label} ${count(number)}`);
  }

  return h("ul.legend.small", BAR_KINDS.map(entry));
}

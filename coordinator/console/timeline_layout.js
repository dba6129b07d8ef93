// Works out where a run's attempts go in its timeline, which timeline.js then draws.
//
// Each worker has a lane. A worker reads several batches at once, so its lane has as many tracks as it needs for no two
// bars to overlap. Each attempt, in order of starting, takes the first track that is free by then:
//
//   track 0   [ batch 1       ][ batch 4 ]
//   track 1    [ batch 2 ][ batch 3         ]
//
// A lane is one SVG path for each kind of bar, so 10,000 attempts cost no more elements than ten. In a lane's own
// coordinates, the whole run is LANE_WIDTH wide, and each track is 1 high.

export const LANE_WIDTH = 1000;

/** The kinds of bar, in the order in which they are painted, so that the later ones are on top. */
export const BAR_KINDS = ["done", "retried", "reading", "busy", "interrupted", "throttled", "failed"];

const MIN_BAR_WIDTH = 3; // so that even the shortest attempt can be seen
const BAR_TOP = 0.1; // within its track
const BAR_HEIGHT = 0.8;

/** With more attempts than this in a track, there is no room for gaps between them. */
const MAX_SEPARATE_BARS = 150;

/** Returns an attempt's kind of bar. That is its outcome, unless it is a success that was not the first attempt. */
export function barKindOf({outcome, attempt}) {
  if (outcome === "done" && attempt > 1) return "retried";
  return outcome;
}

export function isCrowded(track) {
  return track.length > MAX_SEPARATE_BARS;
}

/**
 * Lays out `attempts`, which are in order of starting, and have `start` and `end` in milliseconds. Returns:
 *
 *   spanMs   the time that the whole width stands for
 *   lanes    for each worker, {worker, tracks, shapes}. A track is an array of attempts, and a shape is {kind, path}
 *   pauses   each wait for the source's rate limit, as {start, end}
 */
export function layOutTimeline(attempts, elapsedMs) {
  // The span is never 0, because times are divided by it.
  let spanMs = Math.max(1, elapsedMs);
  for (const attempt of attempts) spanMs = Math.max(spanMs, attempt.end);

  const lanes = [];
  for (const [worker, tracks] of assignTracks(attempts)) {
    lanes.push({worker, tracks, shapes: traceShapes(tracks, spanMs)});
  }

  return {spanMs, lanes, pauses: findPauses(attempts, spanMs)};
}

/** Returns a Map from each worker to its tracks. */
function assignTracks(attempts) {
  const tracksByWorker = new Map();
  for (const attempt of attempts) {
    if (!tracksByWorker.has(attempt.worker)) tracksByWorker.set(attempt.worker, []);
    const tracks = tracksByWorker.get(attempt.worker);

    const freeTrack = tracks.find(track => track.at(-1).end <= attempt.start);
    if (freeTrack) {
      freeTrack.push(attempt);
    } else {
      tracks.push([attempt]);
    }
  }
  return tracksByWorker;
}

/** Returns {kind, path} for each kind of bar that a lane has. The SVG path outlines all the bars of that kind. */
function traceShapes(tracks, spanMs) {
  const shapes = [];
  for (const kind of BAR_KINDS) {
    let path = "";
    for (const [trackIndex, track] of tracks.entries()) {
      for (const bar of listBars(track, kind, spanMs)) path += outlineBar(bar, trackIndex);
    }

    if (path) shapes.push({kind, path});
  }
  return shapes;
}

/** Returns the SVG path of a rectangle: Move to its top left, go Horizontally, go down, go back, and close it. */
function outlineBar(bar, trackIndex) {
  const left = bar.left.toFixed(2);
  const right = bar.right.toFixed(2);
  return `M${left} ${trackIndex + BAR_TOP}H${right}v${BAR_HEIGHT}H${left}z`;
}

/** Returns {left, right}, in the lane's coordinates, for the bars of one kind in a track. */
function listBars(track, kind, spanMs) {
  const unitsPerMs = LANE_WIDTH / spanMs;

  const bars = [];
  for (const attempt of track) {
    if (barKindOf(attempt) !== kind) continue;

    const left = attempt.start * unitsPerMs;
    const right = Math.max(attempt.end * unitsPerMs, left + MIN_BAR_WIDTH);

    // In a crowded track, bars that touch become one, which looks the same and is far quicker to paint.
    const previous = bars.at(-1);
    if (isCrowded(track) && previous && left <= previous.right) {
      previous.right = right;
    } else {
      bars.push({left, right});
    }
  }
  return bars;
}

/**
 * Returns {start, end} for each wait for the source's rate limit. A pause begins when an attempt ends as throttled. No
 * batch goes out while its connection is throttled, so the pause lasts until the next attempt starts.
 */
function findPauses(attempts, spanMs) {
  const throttled = attempts.filter(attempt => attempt.outcome === "throttled");
  const pauseStarts = throttled.map(attempt => attempt.end).sort((one, other) => one - other);
  const shortestVisibleMs = spanMs / LANE_WIDTH;

  // Both lists are in order of time, so one pass over the attempts serves all the pauses.
  const pauses = [];
  let next = 0;
  for (const start of pauseStarts) {
    while (next < attempts.length && attempts[next].start <= start) next++;
    const end = attempts[next]?.start ?? spanMs;

    // Several attempts may be throttled at about the same time, and they all share one pause.
    const isListed = end === pauses.at(-1)?.end;
    if (!isListed && end - start > shortestVisibleMs) pauses.push({start, end});
  }
  return pauses;
}

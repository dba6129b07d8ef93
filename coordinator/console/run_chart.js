// Two charts that show a collection's runs as bars. The runs are given newest first, and the newest is on the right.
//
// Each bar links to its run, but only for the pointer. The keyboard reaches the same runs through a table of links.

import {h} from "./dom.js";
import {duration, percent, plural} from "./format.js";
import {runAddress, time, toneOf} from "./parts.js";

/** How many runs the small chart has room for. */
export const STRIP_RUNS = 16;

/** The height of a run in the small chart if it wrote no rows, as a share of the full height. */
const MIN_STRIP_HEIGHT = 0.25;

/** Describes one bar. `height` is a share of the chart's height. */
function bar(run, height, tooltip) {
  return h("a", {key: run.run, class: toneOf(run.state), href: runAddress(run.run), tabindex: -1, title: tooltip},
    h("span", {style: {height: percent(height)}}));
}

function describeOutcome(run) {
  return `Run ${run.run}: ${run.state}, ${plural(run.rows_written, "row")} written`;
}

/** Describes the small chart, whose bars show the rows written. A run that has not succeeded stands at full height. */
export function runStrip(runs) {
  const mostRows = Math.max(1, ...runs.map(run => run.rows_written));

  function heightOf(run) {
    if (run.state !== "succeeded") return 1;
    return MIN_STRIP_HEIGHT + (1 - MIN_STRIP_HEIGHT) * run.rows_written / mostRows;
  }

  const failedCount = runs.filter(run => run.state === "failed").length;
  const label = `${failedCount} of the last ${runs.length} failed`;

  return h("div.bars.strip", {role: "img", "aria-label": label},
    runs.map(run => bar(run, heightOf(run), describeOutcome(run))));
}

/** Describes the large chart, whose bars show the time taken. There must be at least one run. */
export function runChart(runs) {
  const longestMs = Math.max(1, ...runs.map(run => run.elapsed_ms));
  const bars = runs.map(run => {
    const tooltip = `${describeOutcome(run)} in ${duration(run.elapsed_ms)}`;
    return bar(run, run.elapsed_ms / longestMs, tooltip);
  });

  const oldest = runs.at(-1);
  const newest = runs[0];
  return h("figure.chart",
    h("div.scale", h("span", `Time taken, up to ${duration(longestMs)}`)),
    h("div.bars", {role: "img", "aria-label": `How long each of the last ${plural(runs.length, "run")} took`}, bars),
    h("div.scale", time(oldest.created_at), time(newest.created_at)));
}

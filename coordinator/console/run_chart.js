// Runs as bars, the newest on the right. Both charts are for the pointer; the same runs are in a table of links.

import {h} from "./dom.js";
import {duration, percent, plural} from "./format.js";
import {runAddress, time, tone} from "./parts.js";

export const STRIP_RUNS = 16;

function bars(runs, heightOf, describe) {
  return runs.map(run => h("a",
    {key: run.run, class: tone(run.state), href: runAddress(run.run), tabindex: -1, title: describe(run)},
    h("span", {style: {height: percent(heightOf(run))}})));
}

const outcome = run => `Run ${run.run}: ${run.state}, ${plural(run.rows_written, "row")} written`;

/** A small one, by rows written. A run that has not succeeded stands at full height. */
export function runStrip(runs) {
  const most = Math.max(1, ...runs.map(run => run.rows_written));
  const height = run => run.state === "succeeded" ? 0.25 + 0.75 * run.rows_written / most : 1;
  const label = `${runs.filter(run => run.state === "failed").length} of the last ${runs.length} failed`;
  return h("div.bars.strip", {role: "img", "aria-label": label}, bars(runs, height, outcome));
}

/** A large one, by time taken. */
export function runChart(runs) {
  const longest = Math.max(1, ...runs.map(run => run.elapsed_ms));
  return h("figure.chart",
    h("div.scale", h("span", `Time taken, up to ${duration(longest)}`)),
    h("div.bars", {role: "img", "aria-label": `How long each of the last ${plural(runs.length, "run")} took`},
      bars(runs, run => run.elapsed_ms / longest, run => `${outcome(run)} in ${duration(run.elapsed_ms)}`)),
    h("div.scale", time(runs.at(-1).created_at), time(runs[0].created_at)));
}

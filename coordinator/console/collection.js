// One collection: its state, path, runs, checkpoints and dead letters.

import {canRetry, pauseButton, retryButton, runButton} from "./actions.js";
import {checkpointsPanel} from "./checkpoints.js";
import {h} from "./dom.js";
import {count, duration} from "./format.js";
import {healthBadges} from "./health.js";
import {Letters} from "./letters.js";
import {badge, callout, empty, facts, heading, Pager, panel, runLink, table, time} from "./parts.js";
import {pathPanel} from "./path.js";
import {call} from "./rpc.js";
import {runChart} from "./run_chart.js";
import {redraw} from "./screen.js";

const HISTORY = 60;

export function collectionView(collection) {
  const [runPager, checkpointPager] = [new Pager(8, redraw), new Pager(5, redraw)];
  const letters = new Letters(collection);

  async function load() {
    const [status, {runs}, {checkpoints}, {workers}] = await Promise.all([
      call("collection.get", {collection}),
      call("run.list", {collection, limit: HISTORY}),
      call("checkpoint.history", {collection, limit: HISTORY}),
      call("worker.list"),
    ]);
    letters.follow(status, workers);
    return {status, runs, checkpoints};
  }

  const draw = ({status, runs, checkpoints}) => [
    heading(null, collection, healthBadges(status),
      [pauseButton(status), canRetry(status) && retryButton(status.run_id), runButton(status, "primary")]),
    troubles(status),
    facts({
      "Complete to": time(status.complete_to, "Never"),
      "Last new data": time(status.last_data_at, "Never"),
      "Stale after": status.stale_after_ms ? duration(status.stale_after_ms) : h("span.muted", "Not set"),
      "Schedule": status.schedule ? h("code", status.schedule) : h("span.muted", "None"),
      "Next run": time(status.next_run_at),
    }),
    pathPanel(status, checkpoints.length > 0),
    runsPanel(runs, runPager),
    checkpointsPanel(checkpoints, checkpointPager),
    letters.draw(),
  ];

  return {title: collection, load, draw};
}

function troubles(status) {
  return [
    status.last_error && callout("bad", "The last run failed.", status.last_error),
    status.paused_for === "credentials" &&
      callout("warn", "Its credentials were refused.", "It is paused until new ones are applied."),
    status.throttled_until &&
      callout("warn", "Its source is throttled.", ["That ends ", time(status.throttled_until), "."]),
  ];
}

function runsPanel(runs, pager) {
  if (!runs.length) return panel("Runs", null, empty("It has never run", "Press Run, or give it a schedule."));
  return panel("Runs", null, runChart(runs), table([
    ["Run", run => runLink(run.run)],
    ["State", run => badge(run.state)],
    ["Started", run => time(run.created_at)],
    ["Took", run => duration(run.elapsed_ms), "number"],
    ["Read", run => count(run.rows_read), "number"],
    ["Written", run => count(run.rows_written), "number"],
    ["Deleted", run => count(run.rows_deleted), "number"],
    ["Rejected", run => count(run.rows_rejected), "number"],
  ], pager.slice(runs), run => run.run), pager.draw(runs));
}

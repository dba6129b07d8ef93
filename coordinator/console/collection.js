// The view of one collection: its state, the path of its rows, its runs, its checkpoints and its dead letters.

import {canRetry, pauseButton, retryButton, runButton} from "./actions.js";
import {checkpointsPanel} from "./checkpoints.js";
import {DeadLetters} from "./dead_letters.js";
import {h} from "./dom.js";
import {bytes, count, duration} from "./format.js";
import {healthBadges} from "./health.js";
import {
  badge, callout, collectionLink, empty, facts, heading, lag, nextRun, Pager, panel, runLink, table, time,
} from "./parts.js";
import {pathPanel} from "./path.js";
import {call} from "./rpc.js";
import {runChart} from "./run_chart.js";
import {redraw} from "./screen.js";
import {TableList} from "./table_list.js";

const HISTORY_LENGTH = 60; // how many runs, and how many checkpoints, are fetched
const RUNS_PER_PAGE = 8;
const CHECKPOINTS_PER_PAGE = 5;

const RUN_COLUMNS = [
  {title: "Run", cell: run => runLink(run.run)},
  {title: "State", cell: run => badge(run.state)},
  {title: "Started", cell: run => time(run.created_at)},
  {title: "Took", cell: run => duration(run.elapsed_ms), className: "number"},
  {title: "Read", cell: run => count(run.rows_read), className: "number"},
  {title: "Written", cell: run => count(run.rows_written), className: "number"},
  {title: "Deleted", cell: run => count(run.rows_deleted), className: "number"},
  {title: "Rejected", cell: run => count(run.rows_rejected), className: "number"},
];

/** Returns the view, for screen.js, of the collection that has this name. */
export function collectionView(collection) {
  const runPager = new Pager(RUNS_PER_PAGE, redraw);
  const checkpointPager = new Pager(CHECKPOINTS_PER_PAGE, redraw);
  const deadLetters = new DeadLetters(collection);
  const tableList = new TableList();

  async function load() {
    const [status, {runs}, {checkpoints}, {workers}, {collections: tables}] = await Promise.all([
      call("collection.get", {collection}),
      call("run.list", {collection, limit: HISTORY_LENGTH, brief: true}),
      call("checkpoint.history", {collection, limit: HISTORY_LENGTH}),
      call("worker.list"),
      call("collection.list", {table_set: collection}),
    ]);

    deadLetters.fetchIfOutdated(status, workers);
    return {status, runs, checkpoints, tables};
  }

  function draw({status, runs, checkpoints, tables}) {
    const buttons = [
      pauseButton(status),
      canRetry(status) && retryButton(status.run_id),
      runButton(status, "primary"),
    ];
    const parentLink = status.table_set && collectionLink(status.table_set);
    const isTableSet = tables.length > 0;

    return [
      heading({parentLink, title: collection, badges: healthBadges(status), buttons}),
      troubleCallouts(status),
      freshnessFacts(status),
      status.log_checked_at && replicationSlotFacts(status),
      pathPanel(status, checkpoints.length > 0),
      isTableSet && tableList.draw(tables, status),
      runsPanel(runs, runPager),
      !isTableSet && checkpointsPanel(checkpoints, checkpointPager),
      deadLetters.draw(),
    ];
  }

  return {title: collection, load, draw};
}

function troubleCallouts(status) {
  return [
    status.last_error && callout("bad", "The last run failed.", status.last_error),
    status.log_warning && callout("warn", "Its replication slot needs attention.", status.log_warning),
    status.gone_at && callout("idle", "The table has left the source.", "Its copy and its history stay."),
    status.paused_for === "credentials" &&
      callout("warn", "Its credentials were refused.", "It is paused until new ones are applied."),
    status.throttled_until &&
      callout("warn", "Its source is throttled.", ["That ends ", time(status.throttled_until), "."]),
  ];
}

/** Says how fresh the collection's data is, and when it will next be read. */
function freshnessFacts(status) {
  let staleAfter = h("span.muted", "Not set");
  if (status.stale_after_ms) staleAfter = duration(status.stale_after_ms);

  let schedule = h("span.muted", "None");
  if (status.schedule) schedule = h("code", status.schedule);

  return facts({
    "Complete to": time(status.complete_to, "Never"),
    "Lag": lag(status),
    "Last new data": time(status.last_data_at, "Never"),
    "Stale after": staleAfter,
    "Schedule": schedule,
    "Next run": nextRun(status),
  });
}

/** Says how much log the source keeps for a collection that follows it. */
function replicationSlotFacts(status) {
  return facts({
    "Log held at the source": bytes(status.log_held_bytes),
    "Not yet landed": bytes(status.log_pending_bytes),
    "Measured": time(status.log_checked_at),
  });
}

function runsPanel(runs, pager) {
  if (runs.length === 0) {
    return panel("Runs", null, empty("It has never run", "Press Run, or give it a schedule."));
  }

  return panel("Runs", null,
    runChart(runs),
    table(RUN_COLUMNS, pager.slice(runs), run => run.run),
    pager.draw(runs));
}

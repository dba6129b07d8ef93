// The view of one run: how far it is, its timeline, and what became of its rows.

import {cancelButton, canRetry, retryButton} from "./actions.js";
import {AttemptCache, MAX_BATCHES} from "./attempts.js";
import {h} from "./dom.js";
import {capitalize, count, duration, plural} from "./format.js";
import {isUnderWay} from "./health.js";
import {
  badge, callout, collectionLink, empty, facts, heading, meter, Pager, panel, runLink, table, time, toneOf,
} from "./parts.js";
import {call} from "./rpc.js";
import {redraw} from "./screen.js";
import {legend, timeline} from "./timeline.js";
import {layOutTimeline} from "./timeline_layout.js";

const ATTEMPTS_PER_PAGE = 10;
const TABLES_PER_PAGE = 15;
const MAX_DIFFERING_TABLES = 20; // that the verification of a table set names

/** The counts that a run has for each of its tables, as rows_read and so on. */
const ROW_COUNTS = ["read", "written", "unchanged", "superseded", "skipped", "rejected", "deleted"];

/** The kinds of difference that a verification counts. */
const DIFFERENCES = ["missing", "extra", "different", "rejected"];

const ATTEMPT_COLUMNS = [
  {title: "Batch", cell: batchCell, className: "wide"},
  {title: "Outcome", cell: attempt => badge(attempt.outcome)},
  {title: "Worker", cell: attempt => h("code", attempt.worker)},
  {title: "Began at", cell: attempt => duration(attempt.start), className: "number"},
  {title: "Took", cell: durationCell, className: "number"},
  {title: "Rows", cell: rowsCell, className: "number"},
];

/** Returns the view, for screen.js, of the run that has this id. */
export function runView(runId) {
  const attemptCache = new AttemptCache();
  const attemptList = new AttemptList();
  const tablePager = new Pager(TABLES_PER_PAGE, redraw);
  let pointedAttempt; // the attempt whose bar in the timeline is under the pointer

  async function load() {
    const run = await call("run.get", {run: runId});
    const [attempts, recent] = await Promise.all([
      attemptCache.update(run),
      call("run.recent", {collection: run.collection, limit: 1}),
    ]);

    // The layout is worked out here and not in draw(), which also runs whenever the pointer reaches another bar.
    const layout = layOutTimeline(attempts, run.elapsed_ms);
    const latestRun = recent.runs[run.collection]?.[0];
    return {run, attempts, layout, isLatest: latestRun?.run === runId};
  }

  function pointAt(attempt) {
    if (attempt === pointedAttempt) return;
    pointedAttempt = attempt;
    redraw();
  }

  function timelinePanel(run, attempts, layout) {
    const content = attempts.length > 0 ? timeline(layout, pointedAttempt, pointAt) : explainNoAttempts(run);
    return panel("Timeline", legend(attempts),
      content,
      run.batches > MAX_BATCHES && h("p.note", `Only the first ${count(MAX_BATCHES)} batches are shown.`));
  }

  function draw({run, attempts, layout, isLatest}) {
    return [
      heading({
        parentLink: collectionLink(run.collection),
        title: `Run ${runId}`,
        badges: badge(run.state),
        buttons: chooseButton(run, isLatest),
      }),
      h("div.callouts", runCallouts(run)),
      progressFacts(run),
      !goesByTable(run) && timelinePanel(run, attempts, layout),
      run.tables.length > 0 && rowCountsPanel(run.tables, tablePager),
      attempts.length > 0 && attemptList.draw(attempts),
    ];
  }

  return {title: `Run ${runId}`, load, draw};
}

/** Returns Cancel, Retry or nothing. Only a collection's latest run can be retried. */
function chooseButton(run, isLatest) {
  if (isUnderWay(run)) return cancelButton(run.run);
  if (canRetry(run) && isLatest) return retryButton(run.run, "primary");
  return null;
}

/** Whether the run is one of a table set that has no batches, because it starts a run of each table. */
function goesByTable(run) {
  return run.tables_covered !== null && Boolean(run.verification || run.range);
}

/** Says what a verification has found. For a table set, only the tables that differ are named. */
function verificationCallouts(run) {
  const tables = run.verification?.tables;
  if (!tables) return null;
  if (!goesByTable(run)) return tables.map(verificationCallout);

  const differing = tables.filter(findings => DIFFERENCES.some(kind => findings[kind] > 0));
  const tone = differing.length === 0 && run.state === "succeeded" ? "good" : "bad";
  return [
    callout(tone, `Compared ${plural(tables.length, "table")}.`, `${count(differing.length)} with differences.`),
    differing.slice(0, MAX_DIFFERING_TABLES).map(verificationCallout),
  ];
}

/** Says what a verification has found for one table. */
function verificationCallout(findings) {
  const kindsFound = DIFFERENCES.filter(kind => findings[kind] > 0);
  if (kindsFound.length === 0) return callout("good", `${findings.table} equals its source.`);

  const summary = kindsFound.map(kind => `${count(findings[kind])} ${kind}`).join(", ");
  return callout("bad", `${findings.table} differs from its source.`, summary);
}

function runCallouts(run) {
  const isStopping = isUnderWay(run) && run.cancel_requested;
  return [
    run.error && callout("bad", "It failed.", run.error),
    isStopping && callout("idle", "It is stopping.", "If it has published, it succeeds."),
    run.throttled_until && callout("warn", "It is throttled.", ["It goes on ", time(run.throttled_until), "."]),
    run.waits_for && callout("active", "It waits for", collectionLink(run.waits_for)),
    run.set_run && callout("idle", "It is a part of", runLink(run.set_run)),
    verificationCallouts(run),
    run.notices.map(notice => callout("idle", "Notice.", notice)),
    run.next_runs.map(nextRunId => callout("idle", "It was followed by", runLink(nextRunId))),
  ];
}

function kindOfRun(run) {
  if (run.verification) return "Verify";
  if (run.range?.replay) return "Replay";
  if (run.range) return "Range";
  if (run.full_read) return "Full";
  return "Regular";
}

/** Says how many tables the run of a table set is about. */
function describeTables(run) {
  const covered = count(run.tables_covered);
  if (goesByTable(run) && isUnderWay(run)) return `${count(run.tables_done ?? 0)} of ${covered}`;
  if (run.tables_unchanged) return `${covered}, with ${count(run.tables_unchanged)} unchanged`;
  return covered;
}

function progressFacts(run) {
  // rows_read has only the rows of finished batches.
  const rowsSoFar = run.rows_read + (run.rows_in_flight ?? 0);

  const values = {};
  if (run.tables_covered !== null) values["Tables"] = describeTables(run);
  if (!goesByTable(run)) {
    values["Batches"] = [
      `${count(run.batches_done)} of ${count(run.batches)}`,
      meter("Batches done", run.batches_done, run.batches, toneOf(run.state)),
    ];
  }
  values["Rows read"] = count(rowsSoFar);
  values["Started"] = time(run.created_at);

  const elapsedLabel = isUnderWay(run) ? "So far" : "Took";
  values[elapsedLabel] = duration(run.elapsed_ms);

  if (isUnderWay(run) && run.step) {
    values["Step"] = capitalize(run.step);
  } else {
    values["Kind"] = kindOfRun(run);
  }
  return facts(values);
}

/** Says why a run's timeline is empty. */
function explainNoAttempts(run) {
  if (isUnderWay(run)) return empty("No batch has started", "They appear here once a worker has planned the run.");
  if (run.batches_done > 0) return empty("Its batches are gone", "They are kept for a collection's last 20 runs.");
  return empty("No batch was read", "The run ended before any was handed out.");
}

/** Shows what became of the rows in each table. */
function rowCountsPanel(tables, pager) {
  const nameColumn = {title: "Table", cell: counts => h("code", counts.target_table), className: "wide"};
  const countColumns = ROW_COUNTS.map(name => ({
    title: capitalize(name),
    cell: counts => count(counts[`rows_${name}`]),
    className: "number",
  }));

  return panel("Rows", null,
    table([nameColumn, ...countColumns], pager.slice(tables), counts => counts.target_table),
    pager.draw(tables));
}

/** Whether an attempt has failed or was held up. */
function isSetback({outcome}) {
  return outcome !== "done" && outcome !== "reading";
}

/** The panel that lists a run's attempts, with the state of its pager and its checkbox. */
class AttemptList {
  #pager = new Pager(ATTEMPTS_PER_PAGE, redraw);
  #showsOnlySetbacks = false;

  draw(attempts) {
    const checkbox = h("label.small",
      h("input", {type: "checkbox", onchange: event => this.#showOnlySetbacks(event.target.checked)}),
      "Only setbacks");

    const listed = this.#showsOnlySetbacks ? attempts.filter(isSetback) : attempts;
    let content = empty("No setbacks", "Nothing failed or was held up.");
    if (listed.length > 0) {
      content = table(ATTEMPT_COLUMNS, this.#pager.slice(listed), ({batch, attempt}) => `${batch} ${attempt}`);
    }

    return panel("Attempts", checkbox, content, this.#pager.draw(listed));
  }

  #showOnlySetbacks(isChecked) {
    this.#showsOnlySetbacks = isChecked;
    this.#pager.rewind();
    redraw();
  }
}

function batchCell({batch, attempt, error}) {
  return [
    h("strong", `Batch ${count(batch)}`),
    attempt > 1 && h("span.muted", ` attempt ${attempt}`),
    error && h("p.error", error),
  ];
}

/** Shows how long an attempt took. The end of an interrupted one is only a guess, and is not shown. */
function durationCell({start, end, outcome}) {
  if (outcome === "interrupted") return "–";
  return duration(end - start);
}

function rowsCell({rows}) {
  if (rows === null) return "–";
  return count(rows);
}

// One run: how far it is, its timeline, and what became of its rows.

import {cancelButton, canRetry, retryButton} from "./actions.js";
import {Attempts, MAX_BATCHES} from "./attempts.js";
import {h} from "./dom.js";
import {capital, count, duration} from "./format.js";
import {isUnderWay} from "./health.js";
import {
  badge, callout, collectionLink, empty, facts, heading, meter, Pager, panel, runLink, table, time, tone,
} from "./parts.js";
import {call} from "./rpc.js";
import {redraw} from "./screen.js";
import {layOut, legend, timeline} from "./timeline.js";

const ROW_COUNTS = ["read", "written", "unchanged", "superseded", "skipped", "rejected", "deleted"];
const DIFFERENCES = ["missing", "extra", "different", "rejected"];

const isSetback = ({outcome}) => outcome !== "done" && outcome !== "reading";

export function runView(id) {
  const copy = new Attempts();
  const pager = new Pager(10, redraw);
  let pointed, onlySetbacks = false;

  async function load() {
    const run = await call("run.get", {run: id});
    const [attempts, {runs}] =
      await Promise.all([copy.update(run), call("run.recent", {collection: run.collection, limit: 1})]);
    return {run, attempts, layout: layOut(attempts, run.elapsed_ms), isLatest: runs[run.collection]?.[0].run === id};
  }

  function point(attempt) {
    if (attempt === pointed) return;
    pointed = attempt;
    redraw();
  }

  function toggleSetbacks(event) {
    onlySetbacks = event.target.checked;
    pager.rewind();
    redraw();
  }

  function attemptsPanel(attempts) {
    const listed = onlySetbacks ? attempts.filter(isSetback) : attempts;
    const toggle = h("label.small", h("input", {type: "checkbox", onchange: toggleSetbacks}), "Only setbacks");
    return panel("Attempts", toggle,
      listed.length ? attemptsTable(pager.slice(listed)) : empty("No setbacks", "Nothing failed or was held up."),
      pager.draw(listed));
  }

  const draw = ({run, attempts, layout, isLatest}) => [
    heading(collectionLink(run.collection), `Run ${id}`, badge(run.state),
      isUnderWay(run) ? cancelButton(id) : canRetry(run) && isLatest && retryButton(id, "primary")),
    h("div.callouts", callouts(run)),
    progress(run),
    panel("Timeline", legend(attempts), attempts.length ? timeline(layout, pointed, point) : noAttempts(run),
      run.batches > MAX_BATCHES && h("p.note", `Only the first ${count(MAX_BATCHES)} batches are shown.`)),
    run.tables.length > 0 && tablesPanel(run.tables),
    attempts.length > 0 && attemptsPanel(attempts),
  ];

  return {title: `Run ${id}`, load, draw};
}

function verdict(findings) {
  const found = DIFFERENCES.filter(kind => findings[kind]).map(kind => `${count(findings[kind])} ${kind}`).join(", ");
  return found ? callout("bad", `${findings.table} differs from its source.`, found)
    : callout("good", `${findings.table} equals its source.`);
}

function callouts(run) {
  return [
    run.error && callout("bad", "It failed.", run.error),
    isUnderWay(run) && run.cancel_requested && callout("idle", "It is stopping.", "If it has published, it succeeds."),
    run.throttled_until && callout("warn", "It is throttled.", ["It goes on ", time(run.throttled_until), "."]),
    run.waits_for && callout("active", "It waits for", collectionLink(run.waits_for)),
    run.verification?.tables?.map(verdict),
    run.notices.map(notice => callout("idle", "Notice.", notice)),
    run.next_runs.map(next => callout("idle", "It was followed by", runLink(next))),
  ];
}

function progress(run) {
  const kind = run.verification ? "Verify"
    : run.range?.replay ? "Replay" : run.range ? "Range" : run.full_read ? "Full" : "Regular";
  return facts({
    "Batches": [`${count(run.batches_done)} of ${count(run.batches)}`,
      meter("Batches done", run.batches_done, run.batches, tone(run.state))],
    "Rows read": count(run.rows_read + (run.rows_in_flight ?? 0)),
    "Started": time(run.created_at),
    [isUnderWay(run) ? "So far" : "Took"]: duration(run.elapsed_ms),
    ...isUnderWay(run) && run.step ? {"Step": capital(run.step)} : {"Kind": kind},
  });
}

function noAttempts(run) {
  if (isUnderWay(run)) return empty("No batch has started", "They appear here once a worker has planned the run.");
  if (run.batches_done) return empty("Its batches are gone", "They are kept for a collection's last 20 runs.");
  return empty("No batch was read", "The run ended before any was handed out.");
}

function tablesPanel(tables) {
  return panel("Rows", null, table([
    ["Table", counts => h("code", counts.target_table), "wide"],
    ...ROW_COUNTS.map(name => [capital(name), counts => count(counts[`rows_${name}`]), "number"]),
  ], tables, counts => counts.target_table));
}

function attemptsTable(attempts) {
  return table([
    ["Batch", ({batch, attempt, error}) => [h("strong", `Batch ${count(batch)}`),
      attempt > 1 && h("span.muted", ` attempt ${attempt}`), error && h("p.error", error)], "wide"],
    ["Outcome", ({outcome}) => badge(outcome)],
    ["Worker", ({worker}) => h("code", worker)],
    ["Began at", ({start}) => duration(start), "number"],
    ["Took", ({start, end, outcome}) => outcome === "interrupted" ? "–" : duration(end - start), "number"],
    ["Rows", ({rows}) => rows === null ? "–" : count(rows), "number"],
  ], attempts, ({batch, attempt}) => `${batch} ${attempt}`);
}

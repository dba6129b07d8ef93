// Every collection: is its data fresh, and what is failing?

import {runButton} from "./actions.js";
import {h} from "./dom.js";
import {capital, count, plural} from "./format.js";
import {CONDITIONS, healthBadges, troubledFirst} from "./health.js";
import {callout, collectionLink, empty, Pager, panel, table, time, tone} from "./parts.js";
import {call} from "./rpc.js";
import {runStrip, STRIP_RUNS} from "./run_chart.js";
import {redraw, refresh} from "./screen.js";

const TILES = ["failing", "stale", "running", "paused", "healthy"];

export function overviewView() {
  const filter = {condition: null, text: ""};
  const pager = new Pager(50, showOtherRows);

  function showOtherRows() {
    redraw();
    refresh(); // for their runs
  }

  function narrow(change) {
    Object.assign(filter, change);
    pager.rewind();
    showOtherRows();
  }

  function select(collections) {
    const text = filter.text.trim().toLowerCase();
    const mentions = ({collection, source, target, target_tables}) =>
      [collection, source, target, ...target_tables].some(name => name.toLowerCase().includes(text));
    return troubledFirst(collections.filter(mentions).filter(CONDITIONS[filter.condition] ?? Boolean));
  }

  async function load() {
    const [{collections}, {workers}] = await Promise.all([call("collection.list"), call("worker.list")]);
    const names = pager.slice(select(collections)).map(status => status.collection);
    const {runs} = names.length ? await call("run.recent", {collection: names, limit: STRIP_RUNS}) : {runs: {}};
    return {collections, workers, recent: new Map(Object.entries(runs))};
  }

  function tile(condition, collections) {
    const number = collections.filter(CONDITIONS[condition]).length;
    const isChosen = filter.condition === condition;
    const onclick = () => narrow({condition: isChosen ? null : condition});
    return h("button.tile", {class: number ? tone(condition) : "none", "aria-pressed": isChosen, onclick},
      h("span", capital(condition)), h("strong", count(number)));
  }

  function draw({collections, workers, recent}) {
    if (!collections.length) return welcome();
    const selected = select(collections);
    const search = h("input", {type: "search", placeholder: "Filter by name or table", "aria-label": "Filter",
      oninput: event => narrow({text: event.target.value})});
    return [
      verdict(collections, workers),
      !workers.length && callout("warn", "No worker is connected.", "Runs wait until one joins."),
      h("div.tiles", TILES.map(condition => tile(condition, collections))),
      panel("Collections", search,
        selected.length ? list(pager.slice(selected), recent)
          : empty("No collection matches", "Clear the filter, or press the chosen tile again."),
        pager.draw(selected)),
    ];
  }

  return {title: "Overview", load, draw};
}

function verdict(collections, workers) {
  const [failing, stale, healthy] =
    ["failing", "stale", "healthy"].map(condition => collections.filter(CONDITIONS[condition]).length);
  const are = number => number === 1 ? "is" : "are";
  const some = (number, state) => `${plural(number, "collection")} ${are(number)} ${state}`;
  const [kind, text] =
    failing ? ["bad", some(failing, "failing") + (stale ? `, and ${count(stale)} ${are(stale)} stale` : "")]
    : stale ? ["warn", some(stale, "stale")]
    : healthy < collections.length ? ["idle", some(collections.length - healthy, "not synced yet")]
    : ["good", "Nothing is failing or stale"];
  const sources = new Set(collections.map(status => status.source));
  return h("div.verdict", {class: kind}, h("h1", text),
    h("p.muted", `${plural(collections.length, "collection")} from ${plural(sources.size, "connection")} · `,
      h("a", {href: "#/workers"}, plural(workers.length, "worker"))));
}

function list(statuses, recent) {
  const identity = status => [
    h("strong", collectionLink(status.collection)),
    h("span.route.muted.small", `${status.source} → ${status.target_tables.join(", ") || status.target}`),
    status.last_error && h("p.error.brief", {title: status.last_error}, status.last_error),
  ];
  return table([
    ["Collection", identity, "wide"],
    ["State", healthBadges],
    ["Complete to", status => time(status.complete_to, "Never")],
    ["Next run", status => time(status.next_run_at)],
    ["Recent runs", status => runStrip(recent.get(status.collection) ?? [])],
    ["Action", status => runButton(status), "action"],
  ], statuses, status => status.collection);
}

function welcome() {
  return h("div.panel", empty("No collections yet",
    ["Write a ", h("code", "tidemark.yaml"), " with ", h("code", "tidemark init"), ", and send it here with ",
      h("code", "tidemark apply"), "."],
    "Its collections will appear on this page by themselves."));
}

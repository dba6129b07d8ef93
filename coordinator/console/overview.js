// The view of every collection, which answers two questions: is the data fresh, and what is failing?

import {runButton} from "./actions.js";
import {h} from "./dom.js";
import {capitalize, count, plural} from "./format.js";
import {CONDITIONS, healthBadges, troubledFirst} from "./health.js";
import {callout, collectionLink, empty, lag, nextRun, Pager, panel, table, time, toneOf} from "./parts.js";
import {call} from "./rpc.js";
import {runStrip, STRIP_RUNS} from "./run_chart.js";
import {redraw, refresh} from "./screen.js";

const COLLECTIONS_PER_PAGE = 50;

/** The conditions that have a tile, which counts the collections in that condition and filters the list by it. */
const TILE_CONDITIONS = ["failing", "stale", "running", "paused", "healthy"];

/** Returns the view, for screen.js. */
export function overviewView() {
  const filter = {condition: null, text: ""};
  const pager = new Pager(COLLECTIONS_PER_PAGE, showOtherRows);

  /** Shows other collections at once, and then fetches their recent runs, which load() gets only for one page. */
  function showOtherRows() {
    redraw();
    refresh();
  }

  function changeFilter(change) {
    Object.assign(filter, change);
    pager.rewind();
    showOtherRows();
  }

  async function load() {
    const [{collections}, {workers}, {slots}] = await Promise.all([
      call("collection.list", {brief: true}),
      call("worker.list"),
      call("replication_slot.list"),
    ]);
    const onPage = pager.slice(applyFilter(collections, filter));
    const recentRuns = await fetchRecentRuns(onPage);
    return {collections, workers, slots, recentRuns};
  }

  function collectionsPanel(collections, recentRuns) {
    const searchBox = h("input", {
      type: "search",
      placeholder: "Filter by name or table",
      "aria-label": "Filter",
      oninput: event => changeFilter({text: event.target.value}),
    });

    const matching = applyFilter(collections, filter);
    let content = empty("No collection matches", "Clear the filter, or press the chosen tile again.");
    if (matching.length > 0) content = collectionsTable(pager.slice(matching), recentRuns);

    return panel("Collections", searchBox, content, pager.draw(matching));
  }

  function draw({collections, workers, slots, recentRuns}) {
    if (collections.length === 0) return [slotCallouts(slots), welcome()];

    return [
      verdict(collections, workers),
      workers.length === 0 && callout("warn", "No worker is connected.", "Runs wait until one joins."),
      slotCallouts(slots),
      h("div.tiles", TILE_CONDITIONS.map(condition => tile(condition, collections, filter, changeFilter))),
      collectionsPanel(collections, recentRuns),
    ];
  }

  return {title: "Overview", load, draw};
}

/** Describes a warning for each replication slot that has one. A slot may outlive its collection. */
function slotCallouts(slots) {
  const troubled = slots.filter(slot => slot.warning);
  return troubled.map(slot => callout("warn", "A replication slot needs attention.", slot.warning));
}

/** Returns the statuses that pass the filter, with those in trouble first. */
function applyFilter(statuses, filter) {
  const text = filter.text.trim().toLowerCase();
  let matching = statuses.filter(status => mentions(status, text));
  if (filter.condition) matching = matching.filter(CONDITIONS[filter.condition]);
  return troubledFirst(matching);
}

/** Whether the name of a collection, its connections or its tables contains `text`, which is in lower case. */
function mentions(status, text) {
  const names = [status.collection, status.source, status.target, ...status.target_tables];
  return names.some(name => name.toLowerCase().includes(text));
}

/** Returns a Map from each collection's name to its latest runs. */
async function fetchRecentRuns(statuses) {
  if (statuses.length === 0) return new Map();

  const names = statuses.map(status => status.collection);
  const {runs} = await call("run.recent", {collection: names, limit: STRIP_RUNS});
  return new Map(Object.entries(runs));
}

function countInCondition(statuses, condition) {
  return statuses.filter(CONDITIONS[condition]).length;
}

/** Describes the tile for one condition. Pressing it filters by that condition, and pressing it again undoes that. */
function tile(condition, statuses, filter, changeFilter) {
  const number = countInCondition(statuses, condition);
  const tone = number > 0 ? toneOf(condition) : "none";

  const isChosen = filter.condition === condition;
  const onclick = () => changeFilter({condition: isChosen ? null : condition});

  return h("button.tile", {class: tone, "aria-pressed": isChosen, onclick},
    h("span", capitalize(condition)),
    h("strong", count(number)));
}

function isOrAre(number) {
  return number === 1 ? "is" : "are";
}

/** Writes "1 collection is stale" or "2 collections are stale". */
function collectionsAre(number, state) {
  return `${plural(number, "collection")} ${isOrAre(number)} ${state}`;
}

/** Returns {tone, text} for the worst that can be said of the collections. */
function chooseHeadline(statuses) {
  const failing = countInCondition(statuses, "failing");
  const stale = countInCondition(statuses, "stale");

  if (failing > 0) {
    let text = collectionsAre(failing, "failing");
    if (stale > 0) text += `, and ${count(stale)} ${isOrAre(stale)} stale`;
    return {tone: "bad", text};
  }
  if (stale > 0) return {tone: "warn", text: collectionsAre(stale, "stale")};

  // Nothing is failing or stale, so a collection that is not healthy has never had a successful run.
  const unsynced = statuses.length - countInCondition(statuses, "healthy");
  if (unsynced > 0) return {tone: "idle", text: collectionsAre(unsynced, "not synced yet")};

  return {tone: "good", text: "Nothing is failing or stale"};
}

/** Describes the headline at the top of the page, with the size of the installation under it. */
function verdict(statuses, workers) {
  const headline = chooseHeadline(statuses);
  const sources = new Set(statuses.map(status => status.source));

  return h("div.verdict", {class: headline.tone},
    h("h1", headline.text),
    h("p.muted",
      `${plural(statuses.length, "collection")} from ${plural(sources.size, "connection")} · `,
      h("a", {href: "#/workers"}, plural(workers.length, "worker"))));
}

/** Shows a collection's name, where its rows come from and go to, and its last error. */
function collectionCell(status) {
  // A collection that writes back may have no table, and its target is then named instead.
  let destination = status.target_tables.join(", ") || status.target;
  if (status.tables) destination = `${plural(status.tables, "table")} in ${status.target}`;

  return [
    h("strong", collectionLink(status.collection)),
    h("span.route.muted.small", `${status.source} → ${destination}`),
    status.last_error && h("p.error.brief", {title: status.last_error}, status.last_error),
  ];
}

function collectionsTable(statuses, recentRuns) {
  const columns = [
    {title: "Collection", cell: collectionCell, className: "wide"},
    {title: "State", cell: healthBadges},
    {title: "Complete to", cell: status => time(status.complete_to, "Never")},
    {title: "Lag", cell: lag},
    {title: "Next run", cell: nextRun},
    {title: "Recent runs", cell: status => runStrip(recentRuns.get(status.collection) ?? [])},
    {title: "Action", cell: status => runButton(status), className: "action"},
  ];
  return table(columns, statuses, status => status.collection);
}

/** Describes the whole page for an installation that has no collections. */
function welcome() {
  const howToBegin = [
    "Write a ", h("code", "tidemark.yaml"), " with ", h("code", "tidemark init"),
    ", and send it here with ", h("code", "tidemark apply"), ".",
  ];
  return h("div.panel",
    empty("No collections yet", howToBegin, "Its collections will appear on this page by themselves."));
}

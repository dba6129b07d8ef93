// The pieces that every view is made of. Each function that makes one returns a description, as h() in dom.js does.

import {h} from "./dom.js";
import {capitalize, count, dateAndTime, duration, percent, relativeTime, SECOND_MS} from "./format.js";

/** A tone is a CSS class that gives a colour. Here is the tone of each state of a collection, run, batch or worker. */
const TONES = {
  healthy: "good",
  succeeded: "good",
  done: "good",
  retried: "good",
  serving: "good",

  running: "active",
  queued: "active",
  reading: "active",

  stale: "warn",
  throttled: "warn",
  draining: "warn",

  failing: "bad",
  failed: "bad",
};

/** Returns the tone of a state. Any state that has none is "idle", which is grey. */
export function toneOf(state) {
  return TONES[state] ?? "idle";
}

/** A state's name, in its colour. */
export function badge(state) {
  return h("span.badge", {class: toneOf(state)}, capitalize(state));
}

/** A coloured box with a message that begins in bold. */
export function callout(tone, title, text) {
  return h("p.callout", {class: tone}, h("strong", title), " ", text);
}

/** An ISO 8601 time, as "5 min ago", with the full time as its tooltip. Shows `otherwise` if there is no time. */
export function time(isoTime, otherwise = "–") {
  if (!isoTime) return h("span.muted", otherwise);
  return h("time", {datetime: isoTime, title: dateAndTime(isoTime)}, relativeTime(isoTime));
}

/** How far a collection's target may be behind its source. */
export function lag(status) {
  if (status.lag_seconds === null) return h("span.muted", "–");
  if (status.lag_seconds === 0) return "None";
  return duration(status.lag_seconds * SECOND_MS);
}

/** When a collection next runs. A continuous schedule has no such time. */
export function nextRun(status) {
  if (status.schedule === "continuous" && !status.paused) return "Continuous";
  return time(status.next_run_at);
}

export function runAddress(runId) {
  return `#/run=${runId}`;
}

export function runLink(runId) {
  return h("a", {href: runAddress(runId)}, `Run ${runId}`);
}

export function collectionLink(name) {
  return h("a", {href: `#/collection=${encodeURIComponent(name)}`}, name);
}

/** The top of a page. `parentLink` follows "Overview" in the breadcrumbs. All but `title` may be left out. */
export function heading({parentLink, title, badges, buttons}) {
  return h("div.heading",
    h("div",
      h("nav.trail", {"aria-label": "Breadcrumb"}, h("a", {href: "#/"}, "Overview"), parentLink),
      h("div.title", h("h1", title), badges)),
    h("div.buttons", buttons));
}

/** A section of a page. `aside` stands beside its title, and may be null. */
export function panel(title, aside, ...content) {
  return h("section.panel", {"aria-label": title},
    h("header", h("h2", title), aside),
    content);
}

/** What stands in the place of content that is missing: a title, and a paragraph for each piece of advice. */
export function empty(title, ...advice) {
  return h("div.empty",
    h("strong", title),
    advice.map(paragraph => h("p", paragraph)));
}

/** A row of values under their labels. `valuesByLabel` is an object. */
export function facts(valuesByLabel) {
  const items = Object.entries(valuesByLabel).map(([label, value]) => h("div", h("dt", label), h("dd", value)));
  return h("dl.facts.panel", items);
}

/** A bar that shows `value` as a share of `maximum`. `label` is for screen readers. */
export function meter(label, value, maximum, tone = "active") {
  const share = maximum ? value / maximum : 0;
  const attributes = {
    class: tone,
    role: "meter",
    "aria-label": label,
    "aria-valuenow": value,
    "aria-valuemax": maximum,
  };
  return h("div.meter", attributes,
    h("span", {style: {width: percent(share)}}));
}

/**
 * A table with a row for each of `items`. Each column is {title, cell, className}, where cell(item) gives the content
 * of a cell, and className may be left out. keyOf(item) identifies an item, so that its row outlives reordering.
 */
export function table(columns, items, keyOf) {
  const headerCells = columns.map(column => h("th", {class: column.className, scope: "col"}, column.title));

  // On a narrow screen the header is hidden, and the style sheet shows each cell's data-label in its place.
  const rows = items.map(item => {
    const cells = columns.map(column =>
      h("td", {class: column.className, "data-label": column.title}, column.cell(item)));
    return h("tr", {key: keyOf(item)}, cells);
  });

  return h("table",
    h("thead", h("tr", headerCells)),
    h("tbody", rows));
}

/** Shows a long list a page at a time, so that the size of the document does not grow with it. */
export class Pager {
  #page = 0;
  #pageSize;
  #onTurn;

  /** `onTurn` is called after the reader has turned the page, and must have the view drawn again. */
  constructor(pageSize, onTurn) {
    this.#pageSize = pageSize;
    this.#onTurn = onTurn;
  }

  /** Goes back to the first page. */
  rewind() {
    this.#page = 0;
  }

  /** Returns the items of the present page. If the list has shrunk past that page, goes back to its last one. */
  slice(items) {
    this.#page = Math.min(this.#page, this.#lastPage(items));

    const start = this.#page * this.#pageSize;
    return items.slice(start, start + this.#pageSize);
  }

  /** Describes the position and the two buttons, or nothing if all the items fit on one page. Call slice() first. */
  draw(items) {
    if (items.length <= this.#pageSize) return null;

    const start = this.#page * this.#pageSize;
    const end = Math.min(start + this.#pageSize, items.length);
    return h("div.pager",
      h("span.muted", `${count(start + 1)}–${count(end)} of ${count(items.length)}`),
      this.#button("Previous", this.#page - 1, items),
      this.#button("Next", this.#page + 1, items));
  }

  /** Describes a button that turns to `page`. */
  #button(label, page, items) {
    // The attribute `disabled` would take the focus away from a button that has just reached the end of the list.
    const exists = page >= 0 && page <= this.#lastPage(items);
    if (!exists) return h("button", {"aria-disabled": true, onclick: null}, label);

    const turn = () => {
      this.#page = page;
      this.#onTurn();
    };
    return h("button", {"aria-disabled": false, onclick: turn}, label);
  }

  #lastPage(items) {
    const pageCount = Math.ceil(items.length / this.#pageSize);
    return Math.max(0, pageCount - 1);
  }
}

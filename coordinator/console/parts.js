// The pieces that every view is made of.

import {h} from "./dom.js";
import {capital, count, moment, percent, relative} from "./format.js";

/** The colour of each state of a collection, run, attempt or worker. Any other is grey. */
const TONES = {
  healthy: "good", succeeded: "good", done: "good", retried: "good", serving: "good",
  running: "active", queued: "active", reading: "active",
  stale: "warn", throttled: "warn", draining: "warn",
  failing: "bad", failed: "bad",
};

export const tone = state => TONES[state] ?? "idle";
export const badge = state => h("span.badge", {class: tone(state)}, capital(state));
export const callout = (kind, title, text) => h("p.callout", {class: kind}, h("strong", title), " ", text);
export const time = (at, otherwise = "–") =>
  at ? h("time", {datetime: at, title: moment(at)}, relative(at)) : h("span.muted", otherwise);

export const runAddress = run => `#/run=${run}`;
export const runLink = run => h("a", {href: runAddress(run)}, `Run ${run}`);
export const collectionLink = name => h("a", {href: `#/collection=${encodeURIComponent(name)}`}, name);

export function heading(trail, title, badges, buttons) {
  return h("div.heading",
    h("div",
      h("nav.trail", {"aria-label": "Breadcrumb"}, h("a", {href: "#/"}, "Overview"), trail),
      h("div.title", h("h1", title), badges)),
    h("div.buttons", buttons));
}

export function panel(title, aside, ...content) {
  return h("section.panel", {"aria-label": title}, h("header", h("h2", title), aside), content);
}

export function empty(title, ...advice) {
  return h("div.empty", h("strong", title), advice.map(line => h("p", line)));
}

/** `pairs` is a map from a label to what stands under it. */
export function facts(pairs) {
  return h("dl.facts.panel", Object.entries(pairs).map(([label, value]) => h("div", h("dt", label), h("dd", value))));
}

export function meter(label, value, most, kind = "active") {
  return h("div.meter",
    {class: kind, role: "meter", "aria-label": label, "aria-valuenow": value, "aria-valuemax": most},
    h("span", {style: {width: percent(most ? value / most : 0)}}));
}

/** Each column is [title, function from an item to its cell, class]. */
export function table(columns, items, keyOf) {
  const row = item => h("tr", {key: keyOf(item)},
    columns.map(([title, cell, kind]) => h("td", {class: kind, "data-label": title}, cell(item))));
  return h("table",
    h("thead", h("tr", columns.map(([title, , kind]) => h("th", {class: kind, scope: "col"}, title)))),
    h("tbody", items.map(row)));
}

/** Shows a long list a page at a time, so that the size of the document does not grow with it. */
export class Pager {
  #page = 0;

  constructor(size, onTurn) {
    Object.assign(this, {size, onTurn});
  }

  rewind() {
    this.#page = 0;
  }

  slice(items) {
    this.#page = Math.min(this.#page, this.#lastPage(items));
    return items.slice(this.#page * this.size, (this.#page + 1) * this.size);
  }

  draw(items) {
    const button = (label, page) => {
      const exists = page >= 0 && page <= this.#lastPage(items);
      const turn = () => {
        this.#page = page;
        this.onTurn();
      };
      return h("button", {"aria-disabled": !exists, onclick: exists ? turn : null}, label); // it can keep the focus
    };
    const first = this.#page * this.size;
    const last = Math.min(first + this.size, items.length);
    return items.length > this.size && h("div.pager",
      h("span.muted", `${count(first + 1)}–${count(last)} of ${count(items.length)}`),
      button("Previous", this.#page - 1), button("Next", this.#page + 1));
  }

  #lastPage(items) {
    return Math.max(0, Math.ceil(items.length / this.size) - 1);
  }
}

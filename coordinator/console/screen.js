// Keeps one view on the screen, and up to date.
//
// A view is {title, load, draw}. load() fetches what draw() is then given. A view with no load() is drawn at once.

import {h, render} from "./dom.js";
import {sentence} from "./format.js";
import {empty} from "./parts.js";
import {Away, Refused} from "./rpc.js";

const MIN_PAUSE_MS = 1000;
const MAX_PAUSE_MS = 10_000;
const PAUSE_PER_LOAD = 10; // the longer an answer takes, the less often a coordinator is asked for it

const main = document.querySelector("main");
let shown; // {view, data, failure, loading, again, timer}

export function show(view) {
  clearTimeout(shown?.timer);
  shown = {view};
  document.title = `${view.title} · Tidemark`;
  main.replaceChildren();
  main.focus({preventScroll: true});
  scrollTo(0, 0);
  redraw();
  refresh();
}

export function redraw() {
  const {view, data, failure} = shown;
  const isAway = failure instanceof Away;
  main.classList.toggle("outdated", isAway);
  render(document.querySelector("#trouble"),
    isAway && h("p", h("strong", failure.message), " Trying again.", data && " What you see may be out of date."));
  if (failure && !isAway) {
    render(main, empty("This cannot be shown", sentence(failure.message), h("a", {href: "#/"}, "Go to the overview")));
  } else {
    render(main, data || !view.load ? view.draw(data) : h("p.loading", "Loading…"));
  }
}

/** Loads the view now, or as soon as the load under way has ended, and from then on at intervals. */
export async function refresh() {
  const mine = shown;
  clearTimeout(mine.timer);
  mine.again = mine.loading;
  if (!mine.view.load || mine.loading) return;

  const began = performance.now();
  const isFirst = !mine.data; // which may take far longer than those that follow
  mine.loading = true;
  try {
    mine.data = await mine.view.load();
    mine.failure = null;
  } catch (failure) {
    mine.failure = failure;
  }
  mine.loading = false;

  if (mine !== shown) return;
  if (mine.failure instanceof Refused) return dispatchEvent(new Event("refused"));
  const took = isFirst ? 0 : performance.now() - began;
  const pause = Math.min(Math.max(MIN_PAUSE_MS, took * PAUSE_PER_LOAD), MAX_PAUSE_MS);
  mine.timer = setTimeout(() => document.hidden || refresh(), mine.again ? 0 : pause);
  redraw();
}

document.addEventListener("visibilitychange", () => document.hidden || refresh());

// Keeps one view on the screen, and up to date.
//
// A view is {title, load, draw}. load() fetches data, and draw(data) describes the page from it, with h() from dom.js.
// The view is loaded again and again for as long as it is shown. A view that has no load() is drawn at once.

import {h, render} from "./dom.js";
import {sentence} from "./format.js";
import {empty} from "./parts.js";
import {TokenRefused, Unavailable} from "./rpc.js";

// The pause between two loads is a multiple of how long the last one took, so a busy coordinator is asked less often.
const PAUSE_PER_LOAD_TIME = 10;
const MIN_PAUSE_MS = 1000;
const MAX_PAUSE_MS = 10_000;

const main = document.querySelector("main");

/** The view that is on the screen, and the state of its loading. show() lists the members. */
let shown;

/** Puts `view` on the screen in place of the last one, and starts to load it. */
export function show(view) {
  clearTimeout(shown?.timer);
  shown = {
    view,
    data: null, // from the last load that succeeded
    failure: null, // of the last load, if it failed
    isLoading: false,
    wantsAnotherLoad: false, // refresh() was called during the load that is under way
    timer: undefined, // for the next load
  };

  document.title = `${view.title} · Tidemark`;
  main.replaceChildren();
  main.focus({preventScroll: true});
  scrollTo(0, 0);

  redraw();
  refresh();
}

/** Draws the view again from the data that it has. A view calls this when its own state changes, such as its page. */
export function redraw() {
  // While the coordinator is unavailable, the old data stays on the screen, under a warning.
  const isUnavailable = shown.failure instanceof Unavailable;
  main.classList.toggle("outdated", isUnavailable);
  render(document.querySelector("#trouble"), isUnavailable && unavailableWarning(shown));

  render(main, mainContent(shown));
}

function unavailableWarning({failure, data}) {
  return h("p",
    h("strong", failure.message),
    " Trying again.",
    data && " What you see may be out of date.");
}

function mainContent({view, data, failure}) {
  if (failure && !(failure instanceof Unavailable)) {
    return empty("This cannot be shown", sentence(failure.message), h("a", {href: "#/"}, "Go to the overview"));
  }

  if (view.load && !data) return h("p.loading", "Loading…");
  return view.draw(data);
}

/** Loads the view now, or as soon as the load that is under way has ended, and from then on at intervals. */
export async function refresh() {
  // `shown` may be replaced while this function waits, so it works on the state that it began with.
  const state = shown;
  clearTimeout(state.timer);
  if (!state.view.load) return;

  if (state.isLoading) {
    state.wantsAnotherLoad = true;
    return;
  }

  const isFirstLoad = !state.data;
  const startMs = performance.now();
  await loadInto(state);
  if (state !== shown) return;

  // main.js answers this event by showing the sign-in form.
  if (state.failure instanceof TokenRefused) {
    dispatchEvent(new Event("refused"));
    return;
  }

  // The first load may take far longer than those that follow, so it says nothing about how busy the coordinator is.
  const loadTimeMs = isFirstLoad ? 0 : performance.now() - startMs;
  state.timer = setTimeout(refreshIfVisible, choosePauseMs(state, loadTimeMs));
  redraw();
}

/** Calls the view's load(), and stores its data or its failure. A failure leaves the old data in place. */
async function loadInto(state) {
  state.isLoading = true;
  state.wantsAnotherLoad = false;
  try {
    state.data = await state.view.load();
    state.failure = null;
  } catch (failure) {
    state.failure = failure;
  }
  state.isLoading = false;
}

function choosePauseMs(state, loadTimeMs) {
  if (state.wantsAnotherLoad) return 0;

  const pauseMs = Math.max(loadTimeMs * PAUSE_PER_LOAD_TIME, MIN_PAUSE_MS);
  return Math.min(pauseMs, MAX_PAUSE_MS);
}

/** A hidden tab loads nothing. It starts again when it becomes visible. */
function refreshIfVisible() {
  if (!document.hidden) refresh();
}

document.addEventListener("visibilitychange", refreshIfVisible);

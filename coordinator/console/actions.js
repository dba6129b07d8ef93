// The buttons that change something, and the notice that says how it went.

import {h, render} from "./dom.js";
import {sentence} from "./format.js";
import {isUnderWay} from "./health.js";
import {runLink} from "./parts.js";
import {call, Refused} from "./rpc.js";
import {refresh} from "./screen.js";

const NOTICE_MS = 8000;
let noticeTimer;

/** A failure stays until it is dismissed. */
function announce(kind, message) {
  const notice = document.querySelector("#notice");
  const dismiss = () => render(notice);
  render(notice, h("div.callout", {class: kind}, h("span", message), h("button.quiet", {onclick: dismiss}, "Dismiss")));
  clearTimeout(noticeTimer);
  if (kind !== "bad") noticeTimer = setTimeout(dismiss, NOTICE_MS);
}

function action(label, method, params, describe, kind) {
  async function onclick(event) {
    if (event.detail > 1) return; // by the second click of two, Run may have become Cancel
    try {
      announce("good", describe(await call(method, params)));
    } catch (failure) {
      if (!(failure instanceof Refused)) announce("bad", sentence(failure.message));
    }
    refresh();
  }
  return h("button", {class: kind, onclick, title: `${label}: ${params.collection ?? `run ${params.run}`}`}, label);
}

const started = ({run}) => [runLink(run), " has started."];

export const cancelButton = run => action("Cancel", "run.cancel", {run}, () => [runLink(run), " was asked to stop."]);

export const retryButton = (run, kind) =>
  action("Retry", "run.retry", {run}, () => [runLink(run), " goes on from its finished batches."], kind);

export const replayButton = collection => action("Replay", "dead_letter.replay", {collection}, started);

/** Run, or Cancel while there is a run. A backfill is started only by its feed. */
export function runButton(status, kind) {
  if (isUnderWay(status)) return cancelButton(status.run_id);
  return !status.backfill_of && action("Run", "run.start", {collection: status.collection}, started, kind);
}

export function pauseButton({collection, paused}) {
  return paused ? action("Resume", "collection.resume", {collection}, () => `${collection} is resumed.`)
    : action("Pause", "collection.pause", {collection}, () => `The schedules of ${collection} are paused.`);
}

export const canRetry = ({state}) => state === "failed" || state === "cancelled";

// The buttons that change something, and the notice that says how it went.

import {h, render} from "./dom.js";
import {sentence} from "./format.js";
import {isUnderWay} from "./health.js";
import {runLink} from "./parts.js";
import {call, TokenRefused} from "./rpc.js";
import {refresh} from "./screen.js";

const NOTICE_MS = 8000;

let noticeTimer;

/** Shows a notice in place of the last one. A "good" one goes away by itself, and a "bad" one must be dismissed. */
function showNotice(tone, message) {
  const notice = document.querySelector("#notice");
  const dismiss = () => render(notice);
  render(notice,
    h("div.callout", {class: tone},
      h("span", message),
      h("button.quiet", {onclick: dismiss}, "Dismiss")));

  clearTimeout(noticeTimer);
  if (tone !== "bad") noticeTimer = setTimeout(dismiss, NOTICE_MS);
}

/**
 * Describes a button that calls the RPC `method` with `params`, shows the outcome, and then refreshes the view.
 * `describeResult` turns the method's result into the content of the notice.
 */
function actionButton({label, method, params, describeResult, className}) {
  async function onclick(event) {
    // The second click of a double click is ignored, because by then Run may have become Cancel.
    if (event.detail > 1) return;

    try {
      const result = await call(method, params);
      showNotice("good", describeResult(result));
    } catch (failure) {
      // A refused token needs no notice, because the refresh meets the same refusal and shows the sign-in form.
      if (!(failure instanceof TokenRefused)) showNotice("bad", sentence(failure.message));
    }
    refresh();
  }

  const subject = params.collection ?? `run ${params.run}`;
  return h("button", {class: className, onclick, title: `${label}: ${subject}`}, label);
}

function describeStartedRun({run}) {
  return [runLink(run), " has started."];
}

export function cancelButton(runId) {
  return actionButton({
    label: "Cancel",
    method: "run.cancel",
    params: {run: runId},
    describeResult: () => [runLink(runId), " was asked to stop."],
  });
}

/** Whether a run, or the latest run in a collection's status, has ended in a way that can be retried. */
export function canRetry({state}) {
  return state === "failed" || state === "cancelled";
}

export function retryButton(runId, className) {
  return actionButton({
    label: "Retry",
    method: "run.retry",
    params: {run: runId},
    describeResult: () => [runLink(runId), " goes on from its finished batches."],
    className,
  });
}

/** Describes the button that tries a collection's dead letters again. */
export function replayButton(collection) {
  return actionButton({
    label: "Replay",
    method: "dead_letter.replay",
    params: {collection},
    describeResult: describeStartedRun,
  });
}

/** Describes a collection's Run button, or Cancel while it runs. A backfill has no Run: only its feed starts it. */
export function runButton(status, className) {
  if (isUnderWay(status)) return cancelButton(status.run_id);
  if (status.backfill_of || status.gone_at) return null;

  return actionButton({
    label: "Run",
    method: "run.start",
    params: {collection: status.collection},
    describeResult: describeStartedRun,
    className,
  });
}

/** Describes the button that pauses a collection's schedules, or resumes them if they are paused. */
export function pauseButton({collection, paused}) {
  if (paused) {
    return actionButton({
      label: "Resume",
      method: "collection.resume",
      params: {collection},
      describeResult: () => `${collection} is resumed.`,
    });
  }

  return actionButton({
    label: "Pause",
    method: "collection.pause",
    params: {collection},
    describeResult: () => `The schedules of ${collection} are paused.`,
  });
}

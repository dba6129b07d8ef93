// Judges a collection's health from its status, which is its row of the view tidemark.status.

import {badge} from "./parts.js";

/** Whether a run, or the latest run in a collection's status, has yet to end. */
export function isUnderWay({state}) {
  return state === "queued" || state === "running";
}

/** The conditions that a collection can be in, each with its test. Several may hold at once. The gravest come first. */
export const CONDITIONS = {
  failing: status => status.last_error !== null,
  stale: status => status.stale,
  throttled: status => status.throttled_until !== null,
  running: isUnderWay,
  paused: status => status.paused,
  healthy: status => status.last_success_at !== null && status.last_error === null && !status.stale,
};

/** Describes a badge for each condition that holds. "Healthy" is shown only if there is nothing else to say. */
export function healthBadges(status) {
  if (status.gone_at) return badge("gone");

  const conditions = Object.keys(CONDITIONS).filter(name => CONDITIONS[name](status));
  if (conditions.length === 0) return badge("not synced");
  if (conditions.length === 1) return badge(conditions[0]);

  return conditions.filter(name => name !== "healthy").map(badge);
}

function troubleRank(status) {
  if (CONDITIONS.failing(status)) return 0;
  if (CONDITIONS.stale(status)) return 1;
  return 2;
}

/**
 * Returns the statuses with the failing ones first, then the stale ones, and otherwise in the order given. No other
 * condition counts, so that a run that starts or ends well moves no row from under the pointer.
 */
export function troubledFirst(statuses) {
  return [...statuses].sort((one, other) => troubleRank(one) - troubleRank(other));
}

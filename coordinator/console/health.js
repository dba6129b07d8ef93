// What a row of tidemark.status says about its collection.

import {badge} from "./parts.js";

export const isUnderWay = ({state}) => state === "queued" || state === "running";

/** Several may hold at once. The gravest come first. */
export const CONDITIONS = {
  failing: status => status.last_error !== null,
  stale: status => status.stale,
  throttled: status => status.throttled_until !== null,
  running: isUnderWay,
  paused: status => status.paused,
  healthy: status => status.last_success_at !== null && status.last_error === null && !status.stale,
};

export function healthBadges(status) {
  const held = Object.keys(CONDITIONS).filter(name => CONDITIONS[name](status));
  if (held.length > 1) return held.filter(name => name !== "healthy").map(badge);
  return badge(held[0] ?? "not synced");
}

/** By name, but for those in trouble. A run that starts or ends well moves no row from under the pointer. */
export function troubledFirst(statuses) {
  const rank = status => CONDITIONS.failing(status) ? 0 : CONDITIONS.stale(status) ? 1 : 2;
  return [...statuses].sort((one, other) => rank(one) - rank(other));
}

// Writes numbers and times as people read them.

import {now} from "./rpc.js";

export const SECOND_MS = 1000;
export const MINUTE_MS = 60 * SECOND_MS;
export const HOUR_MS = 60 * MINUTE_MS;
const DAY_MS = 24 * HOUR_MS;

/** The largest unit comes first. */
const TIME_UNITS = [
  {name: "d", ms: DAY_MS},
  {name: "h", ms: HOUR_MS},
  {name: "min", ms: MINUTE_MS},
  {name: "s", ms: SECOND_MS},
];

const NUMBER_FORMAT = new Intl.NumberFormat("en");
const DATE_TIME_FORMAT = new Intl.DateTimeFormat(undefined, {dateStyle: "medium", timeStyle: "long"});

/** Writes a number with commas, as "12,345". */
export function count(number) {
  return NUMBER_FORMAT.format(number);
}

/** Writes a number of things, as "1 row" or "2 rows". */
export function plural(number, noun) {
  if (number === 1) return `1 ${noun}`;
  return `${count(number)} ${noun}s`;
}

/** Writes a size in PostgreSQL's units, as "512 bytes" or "1.5 GB". */
export function bytes(number) {
  const units = ["kB", "MB", "GB", "TB"];
  if (number < 1024) return plural(number, "byte");

  const power = Math.min(Math.floor(Math.log2(number) / 10), units.length);
  return `${(number / 1024 ** power).toFixed(1)} ${units[power - 1]}`;
}

/** Writes a share between 0 and 1 as a CSS percentage. */
export function percent(share) {
  return `${(100 * share).toFixed(3)}%`;
}

export function capitalize(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** Turns an error's message into a sentence, which begins with a capital and ends with a full stop or a "?". */
export function sentence(text) {
  const lacksEnding = /[^.?]$/.test(text);
  if (lacksEnding) return `${capitalize(text)}.`;
  return capitalize(text);
}

/** Writes an ISO 8601 time in full, in the reader's own language and time zone. */
export function dateAndTime(time) {
  return DATE_TIME_FORMAT.format(new Date(time));
}

/** Writes a duration as "340 ms", "4.2 s" or "3 min 20 s". */
export function duration(ms) {
  if (ms < SECOND_MS) return `${Math.round(ms)} ms`;
  if (ms < MINUTE_MS) {
    const tenthsOfSeconds = Math.floor(ms / 100);
    return `${tenthsOfSeconds / 10} s`;
  }

  // From a minute on, it is the largest unit that fits, and what is left over in the next smaller unit.
  const index = TIME_UNITS.findIndex(unit => ms >= unit.ms);
  const unit = TIME_UNITS[index];
  const smallerUnit = TIME_UNITS[index + 1];
  const whole = Math.floor(ms / unit.ms);
  const rest = Math.floor((ms % unit.ms) / smallerUnit.ms);

  if (rest === 0) return `${whole} ${unit.name}`;
  return `${whole} ${unit.name} ${rest} ${smallerUnit.name}`;
}

/** Writes how far an ISO 8601 time is from now, as "5 min ago" or "in 2 h". */
export function relativeTime(time) {
  const aheadMs = Date.parse(time) - now();
  const distanceMs = Math.abs(aheadMs);

  const unit = TIME_UNITS.find(candidate => distanceMs >= candidate.ms);
  if (!unit) return "just now";

  const distance = `${count(Math.floor(distanceMs / unit.ms))} ${unit.name}`;
  if (aheadMs > 0) return `in ${distance}`;
  return `${distance} ago`;
}

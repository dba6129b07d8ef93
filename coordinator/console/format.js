// Numbers and times, as people read them.

import {now} from "./rpc.js";

const UNITS = [["d", 86_400_000], ["h", 3_600_000], ["min", 60_000], ["s", 1000]];
const NUMBER = new Intl.NumberFormat("en");
const MOMENT = new Intl.DateTimeFormat(undefined, {dateStyle: "medium", timeStyle: "long"});

export const count = number => NUMBER.format(number);
export const plural = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;
export const moment = time => MOMENT.format(new Date(time));
export const capital = text => text.charAt(0).toUpperCase() + text.slice(1);
export const sentence = text => capital(text).replace(/[^.?]$/, "$&.");
export const percent = share => `${(100 * share).toFixed(3)}%`;

/** As "340 ms", "4.2 s" or "3 min 20 s". */
export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${Math.floor(ms / 100) / 10} s`;
  const largest = UNITS.findIndex(([, size]) => ms >= size);
  const [[name, size], [nextName, nextSize]] = UNITS.slice(largest);
  const rest = Math.floor(ms % size / nextSize);
  return `${Math.floor(ms / size)} ${name}${rest ? ` ${rest} ${nextName}` : ""}`;
}

/** As "5 min ago" or "in 2 h". */
export function relative(time) {
  const ahead = Date.parse(time) - now();
  const [name, size] = UNITS.find(([, size]) => Math.abs(ahead) >= size) ?? [];
  if (!name) return "just now";
  const span = `${count(Math.floor(Math.abs(ahead) / size))} ${name}`;
  return ahead > 0 ? `in ${span}` : `${span} ago`;
}

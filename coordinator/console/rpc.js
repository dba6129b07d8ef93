// Calls to the coordinator, which are the console's only source of data.

import {token} from "./session.js";

const TIMEOUT_MS = 30_000; // longer than a coordinator waits for a worker
const DATABASE_AWAY = -32001;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** The token is wrong. */
export class Refused extends Error {}
/** There is no answer, for now. */
export class Away extends Error {}

let skewMs = 0;

/** The time by the coordinator's clock, since the browser's may be wrong. */
export const now = () => Date.now() + skewMs;

export async function call(method, params = {}) {
  const {result, error} = parseExactly(await post(JSON.stringify({jsonrpc: "2.0", id: 1, method, params})));
  if (error?.code === DATABASE_AWAY) throw new Away(`The coordinator cannot answer: ${error.message}.`);
  if (error) throw new Error(error.message);
  return result;
}

async function post(body) {
  const away = () => {
    throw new Away("The coordinator does not answer.");
  };
  const request = {method: "POST", headers: authorization(), body, signal: AbortSignal.timeout(TIMEOUT_MS)};
  const response = await fetch("rpc", request).catch(away);
  if (response.status === 401) throw new Refused();
  if (!response.ok) away();
  const skew = Date.parse(response.headers.get("Date")) - Date.now();
  skewMs = Math.abs(skew) > 5000 ? skew : 0; // the header is too coarse to correct less
  return response.text().catch(away);
}

function authorization() {
  try {
    return new Headers({Authorization: `Bearer ${token()}`});
  } catch {
    throw new Refused(); // it has characters that no header can carry
  }
}

/** An integer that a double would round arrives as a string of its digits. */
function parseExactly(json) {
  const quoteIfLong = literal => /^-?\d{16,}$/.test(literal) ? `"${literal}"` : literal;
  return JSON.parse(/\d{16}/.test(json) ? json.replace(STRING_OR_NUMBER, quoteIfLong) : json);
}

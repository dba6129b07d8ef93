// JSON-RPC calls to the coordinator, which are the console's only source of data.

import {token} from "./session.js";

const TIMEOUT_MS = 30_000; // longer than a coordinator waits for a worker
const HTTP_UNAUTHORIZED = 401;
const RPC_DATABASE_UNAVAILABLE = -32001;

/** The header Date gives only whole seconds, and arrives late, so it cannot correct a clock by less than this. */
const MIN_CLOCK_SKEW_MS = 5000;

/** The coordinator does not accept the token. */
export class TokenRefused extends Error {}

/** The coordinator or its database cannot be reached, which may pass. */
export class Unavailable extends Error {}

/** How far the coordinator's clock is ahead of the browser's. */
let clockSkewMs = 0;

/** Returns the time in milliseconds by the coordinator's clock, since the browser's may be wrong. */
export function now() {
  return Date.now() + clockSkewMs;
}

/** Calls a method, and returns its result. Throws TokenRefused, Unavailable, or an Error with the method's message. */
export async function call(method, params = {}) {
  const request = JSON.stringify({jsonrpc: "2.0", id: 1, method, params});
  const reply = await post(request);
  const {result, error} = parseExactly(reply);

  if (!error) return result;
  if (error.code === RPC_DATABASE_UNAVAILABLE) {
    throw new Unavailable(`The coordinator cannot answer: ${error.message}.`);
  }
  throw new Error(error.message);
}

function throwNoAnswer() {
  throw new Unavailable("The coordinator does not answer.");
}

/** Sends a request's text, and returns the reply's. */
async function post(body) {
  const options = {method: "POST", headers: authorizationHeaders(), body, signal: AbortSignal.timeout(TIMEOUT_MS)};
  const response = await fetch("rpc", options).catch(throwNoAnswer);
  if (response.status === HTTP_UNAUTHORIZED) throw new TokenRefused();
  if (!response.ok) throwNoAnswer();

  measureClockSkew(response);
  return response.text().catch(throwNoAnswer);
}

function authorizationHeaders() {
  try {
    return new Headers({Authorization: `Bearer ${token()}`});
  } catch {
    // The token has characters that no header can carry, so it cannot be the right one.
    throw new TokenRefused();
  }
}

function measureClockSkew(response) {
  const skewMs = Date.parse(response.headers.get("Date")) - Date.now();
  clockSkewMs = Math.abs(skewMs) > MIN_CLOCK_SKEW_MS ? skewMs : 0;
}

/**
 * Parses JSON, but gives an integer of 16 digits or more as a string of its digits, because a double might round it. So
 * {"id": 9007199254740993} is parsed as if it were {"id": "9007199254740993"}.
 */
function parseExactly(json) {
  const mayHaveLongInteger = /\d{16}/.test(json);
  if (!mayHaveLongInteger) return JSON.parse(json);

  // Strings are matched too, and left as they are, so that digits inside a string are not taken for a number.
  const stringOrNumber = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
  return JSON.parse(json.replace(stringOrNumber, quoteIfLongInteger));
}

function quoteIfLongInteger(literal) {
  if (/^-?\d{16,}$/.test(literal)) return `"${literal}"`;
  return literal;
}

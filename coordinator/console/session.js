// Keeps the RPC token for as long as the tab is open.

const STORAGE_KEY = "tidemark.token";

/** Returns the token, or null if nobody has signed in. */
export function token() {
  return sessionStorage.getItem(STORAGE_KEY);
}

/** Stores a token, without checking it. */
export function signIn(givenToken) {
  sessionStorage.setItem(STORAGE_KEY, givenToken);
}

export function signOut() {
  sessionStorage.removeItem(STORAGE_KEY);
}

/** Signs in if the address ends in #token=…, as the link that `tidemark up` prints does. */
export function signInFromLink() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const givenToken = parameters.get("token");
  if (givenToken === null) return;

  // The token must not stay in the address bar, or in the tab's history.
  history.replaceState(null, "", "#/");
  signIn(givenToken);
}

// The token, which is kept for as long as the tab is open.

const KEY = "tidemark.token";

export const token = () => sessionStorage.getItem(KEY);
export const signIn = given => sessionStorage.setItem(KEY, given);
export const signOut = () => sessionStorage.removeItem(KEY);

/** Takes the token from a link such as `tidemark up` prints, and leaves none in the address bar. */
export function signInFromLink() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given === null) return;
  history.replaceState(null, "", "#/");
  signIn(given);
}

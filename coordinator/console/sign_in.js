// The form that asks for the token. It only stores the token, and the view that follows finds out whether it is right.

import {h} from "./dom.js";
import {signIn} from "./session.js";

/**
 * Returns the view, for screen.js. `onSignedIn` is called once a token has been given. With `wasRefused`, the form says
 * that the coordinator has refused the last token.
 */
export function signInView(onSignedIn, wasRefused) {
  function submit(event) {
    // The browser would otherwise send the form itself, and load the page again.
    event.preventDefault();

    const input = event.target.elements.token;
    signIn(input.value.trim());
    onSignedIn();
  }

  function draw() {
    return h("form.panel.sign-in", {onsubmit: submit},
      h("h1", "Sign in"),
      h("p.muted", "Open the link that ", h("code", "tidemark up"), " prints, or give the token here."),
      h("label", {for: "token"}, "Token"),
      h("input", {id: "token", type: "password", required: "", autocomplete: "off"}),
      wasRefused && h("p.callout.bad", {role: "alert"}, "The coordinator refused that token."),
      h("button.primary", "Sign in"),
      h("p.muted.small",
        "It is the coordinator's ", h("code", "TIDEMARK_TOKEN"),
        ", or else it is in the file ", h("code", ".tidemark/TIDEMARK_TOKEN"),
        ". This tab keeps it until it is closed."));
  }

  return {title: "Sign in", draw};
}

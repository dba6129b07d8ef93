// The form that asks for the token. The view that follows finds out whether it is right.

import {h} from "./dom.js";
import {signIn} from "./session.js";

export function signInView(proceed, wasRefused) {
  function submit(event) {
    event.preventDefault();
    signIn(event.target.elements.token.value.trim());
    proceed();
  }

  const draw = () => h("form.panel.sign-in", {onsubmit: submit},
    h("h1", "Sign in"),
    h("p.muted", "Open the link that ", h("code", "tidemark up"), " prints, or give the token here."),
    h("label", {for: "token"}, "Token"),
    h("input", {id: "token", type: "password", required: "", autocomplete: "off"}),
    wasRefused && h("p.callout.bad", {role: "alert"}, "The coordinator refused that token."),
    h("button.primary", "Sign in"),
    h("p.muted.small", "It is the coordinator's ", h("code", "TIDEMARK_TOKEN"), ", or else it is in the file ",
      h("code", ".tidemark/TIDEMARK_TOKEN"), ". This tab keeps it until it is closed."));

  return {title: "Sign in", draw};
}

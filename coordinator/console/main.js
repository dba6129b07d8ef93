// The console's entry point. Chooses the view from the address, and draws the bar above it.
//
//   #/                    the overview
//   #/collection=orders   one collection
//   #/run=12              one run
//   #/workers             the workers

import {collectionView} from "./collection.js";
import {h, render} from "./dom.js";
import {overviewView} from "./overview.js";
import {runView} from "./run.js";
import {show} from "./screen.js";
import {signInFromLink, signOut, token} from "./session.js";
import {signInView} from "./sign_in.js";
import {workersView} from "./workers.js";

/** Returns the view that the address asks for. Any address that is not known leads to the overview. */
function chooseView() {
  const query = location.hash.replace(/^#\/?/, "");
  const [firstParameter] = new URLSearchParams(query);
  const [name, value] = firstParameter ?? [];

  if (name === "collection") return collectionView(value);
  if (name === "run") return runView(Number(value));
  if (name === "workers") return workersView();
  return overviewView();
}

function tab(href, title, view) {
  const current = view.title === title ? "page" : null;
  return h("a", {href, "aria-current": current}, title);
}

function drawBar(view) {
  const brand = h("a.brand", {href: "#/"},
    h("img", {src: "console/icon.svg", alt: ""}),
    h("span", "Tidemark"));

  const signedInParts = [
    h("nav", tab("#/", "Overview", view), tab("#/workers", "Workers", view)),
    h("button.quiet", {onclick: () => askForToken({wasRefused: false})}, "Sign out"),
  ];

  render(document.querySelector("#bar"), brand, token() && signedInParts);
}

function openView(view) {
  drawBar(view);
  show(view);
}

/** Forgets any token, and shows the sign-in form. The address stays, so signing in leads back to the same view. */
function askForToken({wasRefused}) {
  signOut();
  openView(signInView(navigate, wasRefused));
  document.querySelector("#token").focus();
}

/** Shows what the address asks for, or the sign-in form if there is no token. */
function navigate() {
  signInFromLink();

  if (token()) {
    openView(chooseView());
  } else {
    askForToken({wasRefused: false});
  }
}

addEventListener("hashchange", navigate);

// screen.js sends this event when the coordinator refuses the token.
addEventListener("refused", () => askForToken({wasRefused: true}));

navigate();

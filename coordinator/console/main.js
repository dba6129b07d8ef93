// Chooses the view from the address, and draws the bar above it.

import {collectionView} from "./collection.js";
import {h, render} from "./dom.js";
import {overviewView} from "./overview.js";
import {runView} from "./run.js";
import {show} from "./screen.js";
import {signInFromLink, signOut, token} from "./session.js";
import {signInView} from "./sign_in.js";
import {workersView} from "./workers.js";

function chooseView() {
  const [[name, value] = []] = new URLSearchParams(location.hash.replace(/^#\/?/, ""));
  if (name === "collection") return collectionView(value);
  if (name === "run") return runView(Number(value));
  return name === "workers" ? workersView() : overviewView();
}

function drawBar(view) {
  const tab = (href, title) => h("a", {href, "aria-current": view.title === title ? "page" : null}, title);
  render(document.querySelector("#bar"),
    h("a.brand", {href: "#/"}, h("img", {src: "console/icon.svg", alt: ""}), h("span", "Tidemark")),
    token() && [
      h("nav", tab("#/", "Overview"), tab("#/workers", "Workers")),
      h("button.quiet", {onclick: () => leave(false)}, "Sign out"),
    ]);
}

function open(view) {
  drawBar(view);
  show(view);
}

function leave(wasRefused) {
  signOut();
  open(signInView(navigate, wasRefused));
  document.querySelector("#token").focus();
}

function navigate() {
  signInFromLink();
  if (token()) open(chooseView());
  else leave(false);
}

addEventListener("hashchange", navigate);
addEventListener("refused", () => leave(true));
navigate();

// A collection's dead letters. A worker must fetch them from the target, so they are asked for only when a run may
// have changed them, and the rest of the view does not wait.

import {replayButton} from "./actions.js";
import {h} from "./dom.js";
import {sentence} from "./format.js";
import {empty, Pager, panel, runLink} from "./parts.js";
import {call} from "./rpc.js";
import {redraw} from "./screen.js";

const MOST = 100;

export class Letters {
  #collection;
  #pager = new Pager(5, redraw);
  #askedAfter; // the success that the latest request followed
  #letters;
  #obstacle;

  constructor(collection) {
    this.#collection = collection;
  }

  follow({last_success_at}, workers) {
    if (this.#askedAfter === last_success_at) return;
    if (!last_success_at) this.#letters = [];
    else if (!workers.length) this.#obstacle = "They are in the target, and no worker is connected to read them";
    else this.#fetch(last_success_at);
  }

  async #fetch(success) {
    this.#askedAfter = success;
    const answer = await call("dead_letter.list", {collection: this.#collection, limit: MOST})
      .catch(failure => ({obstacle: failure.message}));
    if (this.#askedAfter !== success) return;
    this.#letters = answer.letters;
    this.#obstacle = answer.obstacle;
    redraw();
  }

  draw() {
    return panel("Dead letters", this.#letters?.length > 0 && replayButton(this.#collection), this.#content());
  }

  #content() {
    const letters = this.#letters;
    if (this.#obstacle) {
      return empty("They cannot be listed", sentence(this.#obstacle),
        this.#askedAfter && h("button", {onclick: () => this.#fetch(this.#askedAfter)}, "Try again"));
    }
    if (!letters) return h("p.loading", "Loading…");
    if (!letters.length) {
      return empty("No dead letters",
        ["Rows that cannot be stored are kept here, up to ", h("code", "max_rejected"), "."]);
    }
    return [
      h("ul.letters", this.#pager.slice(letters).map(letter)),
      letters.length === MOST && h("p.note", `These are the newest ${MOST}. All are in tidemark_load.dead_letter.`),
      this.#pager.draw(letters),
    ];
  }
}

/** The record arrives as text and is never parsed, so each number keeps its digits. */
function letter({id, reason, place, table, run_id, record}) {
  return h("li", {key: id},
    h("p.error", reason),
    h("p.muted.small", runLink(run_id), ` · ${place} · for ${table}`),
    h("pre", {tabindex: 0}, record));
}

// The panel that lists a collection's dead letters, which are the rows that could not be stored.
//
// A worker must fetch them from the target, which may be slow. So they are asked for only when a run may have changed
// them, and the rest of the view does not wait for the answer.

import {replayButton} from "./actions.js";
import {h} from "./dom.js";
import {sentence} from "./format.js";
import {empty, Pager, panel, runLink} from "./parts.js";
import {call} from "./rpc.js";
import {redraw} from "./screen.js";

const MAX_LISTED = 100;
const DEAD_LETTERS_PER_PAGE = 5;

export class DeadLetters {
  #collection;
  #pager = new Pager(DEAD_LETTERS_PER_PAGE, redraw);
  #requestedFor; // the collection's last_success_at when the latest request was made
  #deadLetters; // undefined until they have been fetched
  #problem; // why they cannot be listed, if they cannot

  constructor(collection) {
    this.#collection = collection;
  }

  /** Starts to fetch the dead letters, if a run has succeeded since they were last asked for. */
  fetchIfOutdated(status, workers) {
    const lastSuccessAt = status.last_success_at;
    if (this.#requestedFor === lastSuccessAt) return;

    if (!lastSuccessAt) {
      // Only a run that succeeds stores dead letters.
      this.#deadLetters = [];
    } else if (workers.length === 0) {
      this.#problem = "They are in the target, and no worker is connected to read them";
    } else {
      this.#fetch(lastSuccessAt);
    }
  }

  async #fetch(lastSuccessAt) {
    this.#requestedFor = lastSuccessAt;

    let deadLetters;
    let problem;
    try {
      const result = await call("dead_letter.list", {collection: this.#collection, limit: MAX_LISTED});
      deadLetters = result.letters;
    } catch (failure) {
      problem = failure.message;
    }

    // If another run has succeeded meanwhile, a newer request is on its way, and this answer is out of date.
    if (this.#requestedFor !== lastSuccessAt) return;

    this.#deadLetters = deadLetters;
    this.#problem = problem;
    redraw();
  }

  /** Describes the panel. */
  draw() {
    const hasAny = this.#deadLetters?.length > 0;
    return panel("Dead letters", hasAny && replayButton(this.#collection), this.#drawContent());
  }

  #drawContent() {
    if (this.#problem) return this.#drawProblem();

    const deadLetters = this.#deadLetters;
    if (!deadLetters) return h("p.loading", "Loading…");
    if (deadLetters.length === 0) {
      return empty("No dead letters",
        ["Rows that cannot be stored are kept here, up to ", h("code", "max_rejected"), "."]);
    }

    const mayHaveMore = deadLetters.length === MAX_LISTED;
    return [
      h("ul.letters", this.#pager.slice(deadLetters).map(deadLetterItem)),
      mayHaveMore && h("p.note", `These are the newest ${MAX_LISTED}. All are in tidemark_load.dead_letter.`),
      this.#pager.draw(deadLetters),
    ];
  }

  #drawProblem() {
    // If no request has been made, as for lack of a worker, the next refresh tries by itself.
    const tryAgain = () => this.#fetch(this.#requestedFor);
    return empty("They cannot be listed",
      sentence(this.#problem),
      this.#requestedFor && h("button", {onclick: tryAgain}, "Try again"));
  }
}

/** Describes one dead letter. Its record arrives as text and is never parsed, so each number keeps its digits. */
function deadLetterItem({id, reason, place, table, run_id, record}) {
  return h("li", {key: id},
    h("p.error", reason),
    h("p.muted.small", runLink(run_id), ` · ${place} · for ${table}`),
    h("pre", {tabindex: 0}, record));
}

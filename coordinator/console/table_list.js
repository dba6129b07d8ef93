// The panel that lists the tables of a table set, a page at a time.

import {h} from "./dom.js";
import {healthBadges} from "./health.js";
import {collectionLink, empty, Pager, panel, table, time} from "./parts.js";
import {redraw} from "./screen.js";

const TABLES_PER_PAGE = 15;

/** Whether a table has an error that is not simply that of its set's last run, which the page shows already. */
function hasOwnError(status, setStatus) {
  return status.last_error !== null && status.last_error !== setStatus.last_error;
}

function attentionRank(status, setStatus) {
  if (hasOwnError(status, setStatus)) return 0;
  if (status.gone_at || status.paused) return 1;
  return 2;
}

function nameCell(status, setStatus) {
  return [
    h("strong", collectionLink(status.collection)),
    h("span.route.muted.small", status.target_tables.join(", ")),
    hasOwnError(status, setStatus) && h("p.error.brief", {title: status.last_error}, status.last_error),
  ];
}

/** The panel, with the state of its pager and its filter. */
export class TableList {
  #pager = new Pager(TABLES_PER_PAGE, redraw);
  #text = "";

  /** `statuses` are those of the tables. The ones that need attention come first. */
  draw(statuses, setStatus) {
    const searchBox = h("input", {
      type: "search",
      placeholder: "Filter by name",
      "aria-label": "Filter",
      oninput: event => this.#filterBy(event.target.value),
    });

    const matching = statuses
      .filter(status => status.collection.toLowerCase().includes(this.#text))
      .sort((one, other) => attentionRank(one, setStatus) - attentionRank(other, setStatus));
    if (matching.length === 0) return panel("Tables", searchBox, empty("No table matches", "Clear the filter."));

    const columns = [
      {title: "Table", cell: status => nameCell(status, setStatus), className: "wide"},
      {title: "State", cell: healthBadges},
      {title: "Complete to", cell: status => time(status.complete_to, "Never")},
      {title: "Last new data", cell: status => time(status.last_data_at, "Never")},
    ];
    return panel("Tables", searchBox,
      table(columns, this.#pager.slice(matching), status => status.collection),
      this.#pager.draw(matching));
  }

  #filterBy(text) {
    this.#text = text.trim().toLowerCase();
    this.#pager.rewind();
    redraw();
  }
}

// The panel that shows a collection's checkpoint, and the earlier ones.

import {h} from "./dom.js";
import {empty, panel, runLink, table, time} from "./parts.js";

const COLUMNS = [
  {title: "Position", cell: positionCell, className: "wide"},
  {title: "Moved by", cell: movedByCell},
  {title: "When", cell: checkpoint => time(checkpoint.committed_at)},
];

/** `checkpoints` is the result of checkpoint.history, newest first. */
export function checkpointsPanel(checkpoints, pager) {
  if (checkpoints.length === 0) {
    return panel("Checkpoints", null,
      empty("No checkpoint", "An incremental collection gets one from its first successful run."));
  }

  return panel("Checkpoints", null,
    table(COLUMNS, pager.slice(checkpoints), checkpoint => checkpoint.committed_at),
    pager.draw(checkpoints));
}

function movedByCell({run_id}) {
  if (!run_id) return "An operator";
  return runLink(run_id);
}

/** Shows a checkpoint's value. If it has a watermark, the connector's other bookkeeping is folded away under that. */
function positionCell({value}) {
  if (!value) return "Reset, so that the next run reads everything";

  const {watermark, ...bookkeeping} = value;
  if (!watermark) return fields(bookkeeping);
  if (Object.keys(bookkeeping).length === 0) return fields(watermark);

  return h("details",
    h("summary", fields(watermark)),
    fields(bookkeeping));
}

/** Shows each value in an object after its name. Those in a nested object get dotted names, such as "page.offset". */
function fields(object, prefix = "") {
  return Object.entries(object).map(([name, value]) => {
    const isNested = value !== null && typeof value === "object";
    if (isNested) return fields(value, `${prefix}${name}.`);

    return h("span.field", h("span.muted", prefix + name), " ", h("code", String(value)));
  });
}

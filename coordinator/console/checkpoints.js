// A collection's checkpoint, and where it has been.

import {h} from "./dom.js";
import {empty, panel, runLink, table, time} from "./parts.js";

export function checkpointsPanel(checkpoints, pager) {
  if (!checkpoints.length) {
    return panel("Checkpoints", null,
      empty("No checkpoint", "An incremental collection gets one from its first successful run."));
  }
  return panel("Checkpoints", null, table([
    ["Position", ({value}) => value ? position(value) : "Reset, so that the next run reads everything", "wide"],
    ["Moved by", ({run_id}) => run_id ? runLink(run_id) : "An operator"],
    ["When", ({committed_at}) => time(committed_at)],
  ], pager.slice(checkpoints), checkpoint => checkpoint.committed_at), pager.draw(checkpoints));
}

/** The watermark, where there is one, with the connector's bookkeeping folded away. */
function position({watermark, ...rest}) {
  if (!watermark) return fields(rest);
  return Object.keys(rest).length ? h("details", h("summary", fields(watermark)), fields(rest)) : fields(watermark);
}

function fields(object, prefix = "") {
  return Object.entries(object).map(([name, value]) => value && typeof value === "object"
    ? fields(value, `${prefix}${name}.`)
    : h("span.field", h("span.muted", prefix + name), " ", h("code", String(value))));
}

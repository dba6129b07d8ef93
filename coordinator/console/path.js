// The way that a collection's rows take, from its source to its tables.

import {h} from "./dom.js";
import {collectionLink, panel} from "./parts.js";

const line = (label, value) => h("p.muted.small", label, " ", h("code", value));
const stage = (label, ...content) => h("li", h("span.label", label), content);

export function pathPanel(status, hasCheckpoint) {
  const strategy = status.watermark?.length ? "By watermark" : hasCheckpoint ? "From its checkpoint" : "Everything";
  const route = ({table, steps}) =>
    h("p.small", h("code", table), steps.length > 0 && h("span.muted", ` after ${steps.join(", ")}`));
  return panel("Path", null, h("ol.path",
    stage(`Source · ${status.source_type}`, h("strong", status.source), status.table && line("table", status.table)),
    stage("Reads", h("strong", strategy),
      status.watermark?.length > 0 && line("watermark", status.watermark.join(", ")),
      status.key?.length > 0 && line("key", status.key.join(", "))),
    stage(`Target · ${status.target_type}`, h("strong", status.target), status.into.map(route)),
    status.followers.length > 0 && stage("Then runs", status.followers.map(name => h("p", collectionLink(name))))));
}

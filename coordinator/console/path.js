// The panel that shows the way that a collection's rows take, from its source to its tables.

import {h} from "./dom.js";
import {plural} from "./format.js";
import {collectionLink, panel} from "./parts.js";

/** `status` is the result of collection.get. */
export function pathPanel(status, hasCheckpoint) {
  return panel("Path", null,
    h("ol.path",
      sourceStage(status),
      readStage(status, hasCheckpoint),
      targetStage(status),
      status.followers.length > 0 && followersStage(status.followers)));
}

function stage(label, ...content) {
  return h("li", h("span.label", label), content);
}

/** Shows a setting's name and its value in small print. */
function settingLine(name, value) {
  return h("p.muted.small", name, " ", h("code", value));
}

function sourceStage(status) {
  return stage(`Source · ${status.source_type}`,
    h("strong", status.source),
    status.table && settingLine("table", status.table));
}

/** Says how a run decides what to read. */
function readStage(status, hasCheckpoint) {
  const hasWatermark = status.watermark?.length > 0;
  const hasKey = status.key?.length > 0;

  let strategy = "Everything";
  if (hasWatermark) {
    strategy = "By watermark";
  } else if (hasCheckpoint) {
    strategy = "From its checkpoint";
  }

  return stage("Reads",
    h("strong", strategy),
    hasWatermark && settingLine("watermark", status.watermark.join(", ")),
    hasKey && settingLine("key", status.key.join(", ")));
}

function targetStage(status) {
  return stage(`Target · ${status.target_type}`,
    h("strong", status.target),
    status.tables && h("p.small", plural(status.tables, "table")),
    status.into.map(routeLine));
}

/** Shows one table that the collection writes, and the steps that rows pass through on their way to it. */
function routeLine({table, steps}) {
  return h("p.small",
    h("code", table),
    steps.length > 0 && h("span.muted", ` after ${steps.join(", ")}`));
}

function followersStage(names) {
  return stage("Then runs", names.map(name => h("p", collectionLink(name))));
}

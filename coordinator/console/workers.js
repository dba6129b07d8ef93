// The view of the workers that this coordinator hears from.

import {h} from "./dom.js";
import {count} from "./format.js";
import {badge, empty, facts, heading, meter, panel, table} from "./parts.js";
import {call} from "./rpc.js";

const COLUMNS = [
  {title: "Worker", cell: nameCell, className: "wide"},
  {title: "State", cell: worker => badge(worker.state ?? "joining")},
  {title: "Slots in use", cell: slotsCell},
  {title: "Version", cell: worker => worker.version},
];

/** Returns the view, for screen.js. */
export function workersView() {
  return {title: "Workers", load: () => call("worker.list"), draw};
}

function draw({workers}) {
  const sumOf = member => workers.reduce((sum, worker) => sum + worker[member], 0);

  return [
    heading({title: "Workers"}),
    facts({
      "Workers": count(workers.length),
      "Slots": count(sumOf("slots")),
      "In use": count(sumOf("running")),
    }),
    panel("Connected", null, workerList(workers)),
  ];
}

function workerList(workers) {
  if (workers.length === 0) {
    return empty("No worker is connected",
      ["Runs wait until one joins. Start one with ", h("code", "tidemark worker --coordinator HOST:PORT"), "."]);
  }

  const byName = [...workers].sort((one, other) => one.worker.localeCompare(other.worker));
  return table(COLUMNS, byName, ({worker}) => worker);
}

/** Shows a worker's name, and under it the connectors that it has. */
function nameCell({worker, connectors}) {
  return [h("strong", worker), h("p.muted.small", connectors?.join(", "))];
}

function slotsCell({running, slots}) {
  return [`${running} of ${slots}`, meter("Slots in use", running, slots)];
}

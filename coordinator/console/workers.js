// The workers that this coordinator hears from.

import {h} from "./dom.js";
import {count} from "./format.js";
import {badge, empty, facts, heading, meter, panel, table} from "./parts.js";
import {call} from "./rpc.js";

export const workersView = () => ({title: "Workers", load: () => call("worker.list"), draw});

function draw({workers}) {
  const total = field => workers.reduce((sum, worker) => sum + worker[field], 0);
  return [
    heading(null, "Workers"),
    facts({"Workers": count(workers.length), "Slots": count(total("slots")), "In use": count(total("running"))}),
    panel("Connected", null, workers.length ? list(workers) : empty("No worker is connected",
      ["Runs wait until one joins. Start one with ", h("code", "tidemark worker --coordinator HOST:PORT"), "."])),
  ];
}

function list(workers) {
  return table([
    ["Worker", ({worker, connectors}) => [h("strong", worker), h("p.muted.small", connectors?.join(", "))], "wide"],
    ["State", ({state}) => badge(state ?? "joining")],
    ["Slots in use", ({running, slots}) => [`${running} of ${slots}`, meter("Slots in use", running, slots)]],
    ["Version", ({version}) => version],
  ], [...workers].sort((one, other) => one.worker.localeCompare(other.worker)), ({worker}) => worker);
}

#!/usr/bin/env node
// The connector starter. It makes up numbered items: put your own source in their place.

// Await this, so that a slow reader holds the source back.
function send(kind, value) {
  const hasRoom = process.stdout.write(JSON.stringify({ [kind]: value }) + "\n");
  return hasRoom || new Promise((resolve) => process.stdout.once("drain", resolve));
}

const hooks = {
  describe: () => ({
    protocol: 1,
    version: "0.1.0",
    help: "Numbered items.",
    public_state: true,
    keep_alive_ms: 60000, // a global variable can keep a connection from call to call
    capabilities: ["read", "batches", "checkpoint"],
    connection: [{ name: "items", type: "integer", default: 100, help: "How many there are." }],
    collection: [{ name: "batch_items", type: "integer", default: 25 }],
  }),

  ping: ({ connection }) => ({ detail: `${connection.items} items` }),

  // Splits what is new since the checkpoint, and fixes where the next run will start.
  async batches({ connection, collection, checkpoint }) {
    for (let from = checkpoint?.next ?? 0; from < connection.items; from += collection.batch_items)
      await send("batch", { from, to: Math.min(from + collection.batch_items, connection.items) });
    return { state: { next: connection.items } };
  },

  async read({ batch }) {
    for (let id = batch.from; id < batch.to; id++) await send("row", { id, name: `item ${id}` });
    return {};
  },
};

// An exception costs an attempt, and its message is shown.
async function main() {
  for await (const line of require("readline").createInterface(process.stdin)) {
    const request = JSON.parse(line);
    if ("echo" in request) await send("echo", request.echo);
    else if (request.hook in hooks) await send("done", await hooks[request.hook](request));
    else await send("error", { class: "unsupported" });
  }
}

main();

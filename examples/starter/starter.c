/* The connector starter. It makes up numbered items: put your own source in their place. */
#include <stdio.h>
#include <stdlib.h>
#include <tidemark/connector.h>

static long get_number(TidemarkCall *call, const char *path)
{
    return strtol(call->get(call, path) ? call->get(call, path) : "0", NULL, 10);
}

static bool ping(TidemarkCall *call)
{
    return call->set(call, "detail", "\"%ld items\"", get_number(call, "connection.items"));
}

/* Splits what is new since the checkpoint, and fixes where the next run will start. */
static bool batches(TidemarkCall *call)
{
    long end = get_number(call, "connection.items"), size = get_number(call, "collection.batch_items");
    if (size < 1)
        return call->fail(call, "config", "batch_items must be at least 1");
    for (long from = get_number(call, "checkpoint.next"); from < end; from += size)
        if (!call->send(call, "batch", "{\"from\": %ld, \"to\": %ld}", from, from + size < end ? from + size : end))
            return false;
    return call->set(call, "state.next", "%ld", end);
}

static bool read_batch(TidemarkCall *call)
{
    for (long id = get_number(call, "batch.from"), end = get_number(call, "batch.to"); id < end; id++) {
        char name[64];
        snprintf(name, sizeof name, "item %ld", id);
        if (!call->send(call, "row", "{\"id\": %ld, \"name\": %s}", id, call->quote(call, name)))
            return false;
    }
    return true;
}

const TidemarkConnector tidemark_connector = {
    .abi = TIDEMARK_ABI,
    .description = "{\"protocol\": 1, \"version\": \"0.1.0\", \"help\": \"Numbered items.\", \"public_state\": true,"
                   " \"keep_alive_ms\": 60000," /* a static variable can keep a connection from call to call */
                   " \"capabilities\": [\"read\", \"batches\", \"checkpoint\"],"
                   " \"connection\": [{\"name\": \"items\", \"type\": \"integer\", \"default\": 100}],"
                   " \"collection\": [{\"name\": \"batch_items\", \"type\": \"integer\", \"default\": 25}]}",
    .ping = ping,
    .batches = batches,
    .read = read_batch,
};

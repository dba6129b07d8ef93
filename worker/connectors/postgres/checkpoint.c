#include "worker/connectors/postgres/checkpoint.h"

RewriteHashes postgres_checkpoint_decode_rewrite(const json_t *json)
{
    return (RewriteHashes){.columns = json_text(json, "columns"), .files = json_text(json, "files")};
}

static EnumLabels decode_labels(const json_t *json)
{
    return (EnumLabels){.is_known = json != NULL, .last_id = json_int(json, "last"), .hash = json_text(json, "hash")};
}

static HistoryMark decode_mark(const json_t *json)
{
    return (HistoryMark){.json = json, .started = json_text(json, "started"), .end_xid = json_int(json, "end")};
}

PostgresCheckpoint postgres_checkpoint_from_json(const json_t *json)
{
    const json_t *server = json_get(json, "server");
    return (PostgresCheckpoint){
        .exists = json != NULL,
        .positions = json_get(json, "watermark"),
        .snapshot = json_text(json, "snapshot"),
        .partitions = json_get(json, "partitions"),
        .floors = json_get(json, "open"),
        .derivation = json_text(json, "derivation"),
        .rewrite = postgres_checkpoint_decode_rewrite(json_get(json, "rewrite")),
        .labels = decode_labels(json_get(json, "labels")),
        .attached = json_get(json, "attached"),
        .outline = json_text(json_get(json, "outline"), "hash"),
        .writes = json_int(json_get(json, "outline"), "writes"),
        .log_table = json_get(json, "log_table"),
        .column_names = json_get(json, "column_names"),
        .knows_server = server != NULL,
        .life = server_life_from_json(server),
        .next_xid = json_int(server, "next_xid"),
        .mark = decode_mark(json_get(json, "mark")),
    };
}

void postgres_checkpoint_discard(const PostgresCheckpoint *checkpoint, Plan *plan, const char *notice)
{
    if (!checkpoint->exists || plan->ignores_checkpoint)
        return;

    plan->ignores_checkpoint = true;
    if (notice)
        json_array_append_new(plan->notices, json_string(notice));
}

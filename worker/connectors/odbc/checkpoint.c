#include "worker/connectors/odbc/checkpoint.h"

#include "common/protocol/accumulator.h"

enum { KEPT_HASH_DIGITS = 16 };

json_t *odbc_checkpoint_unread_to_json(const UnreadDigest *unread)
{
    return json_pack("{ss* sI ss*}", "scope", unread->scope, "count", (json_int_t)unread->count, "digest",
                     unread->digest);
}

UnreadDigest odbc_checkpoint_unread_from_json(const json_t *json)
{
    return (UnreadDigest){
        .scope = json_text(json, "scope"),
        .count = json_int(json, "count"),
        .digest = json_text(json, "digest"),
    };
}

OdbcCheckpoint odbc_checkpoint_from_json(const json_t *json)
{
    const json_t *unread = json_get(json, "unread");
    return (OdbcCheckpoint){
        .positions = json_get(json, "watermark"),
        .table_hash = json_text(json, "table"),
        .has_unread = unread != NULL,
        .unread = odbc_checkpoint_unread_from_json(unread),
    };
}

void odbc_checkpoint_put_table_hash(Accumulator *accumulator, const char *hash)
{
    json_object_set_new(accumulator->state, "table", json_string(hash));
}

void odbc_checkpoint_put_unread(Accumulator *accumulator, const UnreadDigest *unread)
{
    /* A new checkpoint is merged over the old one, so only a null can take the place of an old digest. */
    json_t *json = unread ? odbc_checkpoint_unread_to_json(unread) : json_null();
    json_object_set_new(accumulator->state, "unread", json);
}

char *odbc_checkpoint_hash(const char *text)
{
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    return g_strndup(hash, KEPT_HASH_DIGITS);
}

#include "worker/connectors/kafka/compaction.h"

#include "worker/connectors/kafka/message.h"

#include <string.h>

/* The part of a tombstone's retention that is relied on. The rest allows for clocks that differ between workers. */
enum { TRUSTED_PERCENT = 90 };

static const int64_t LONGEST_RETENTION_MS = DAY_MS * 365 * 100;

void compaction_clear(Compaction *compaction)
{
    json_decref(compaction->holes_count_from_ms);
}

bool compaction_has_explicit_rules(const Collection *collection)
{
    list_each (const Route, route, collection->routes)
        if (route->missing == MISSING_DEFAULT && route->mode != MODE_REPLACE)
            return false;
    return true;
}

static bool minds_lost_tombstones(const ConnectorContext *source)
{
    if (source->query || !kafka_message_is_keyed(source))
        return false;

    list_each (const Route, route, source->collection->routes)
        if (route->missing != MISSING_KEEP)
            return true;
    return false;
}

/* Whether a topic may have dropped a message for its age. */
static bool has_expired_any(const KafkaTopic *topic, TopicCleanup cleanup)
{
    if (!cleanup.expires)
        return false;

    for (unsigned i = 0; i < topic->partitions->len; i++)
        if (g_array_index(topic->partitions, PartitionOffsets, i).low > 0)
            return true;
    return false;
}

bool compaction_plan(const ConnectorContext *source, rd_kafka_t *client, const GPtrArray *topics, int64_t read_at_ms,
                     Plan *plan, Compaction *compaction, GError **error)
{
    if (!minds_lost_tombstones(source))
        return true;

    int64_t last_read_at_ms = json_int(source->checkpoint, "read_at");
    bool is_any_surely_compacted = false;
    bool has_any_expired = false;
    compaction->holes_count_from_ms = json_object();
    list_each (const KafkaTopic, topic, topics) {
        TopicCleanup cleanup;
        if (!kafka_topic_find_cleanup(client, topic, &cleanup, error))
            return fail_while(error, "asking %s how %s is cleaned up", source->name, topic->name);

        is_any_surely_compacted |= cleanup.compacts && cleanup.is_known;
        has_any_expired |= has_expired_any(topic, cleanup);
        if (cleanup.compacts) {
            int64_t trusted_ms = CLAMP(cleanup.tombstone_ms, 0, LONGEST_RETENTION_MS) * TRUSTED_PERCENT / 100;
            json_object_set_new(compaction->holes_count_from_ms, topic->name,
                                json_integer(MAX(last_read_at_ms, 1) + trusted_ms));
        }
    }

    compaction->is_table_like = is_any_surely_compacted && !has_any_expired;
    compaction->may_read_all = !has_any_expired || compaction_has_explicit_rules(source->collection);
    plan->traits.keeps_every_key = compaction->is_table_like;

    /* A checkpoint with no time is an operator's, or release 0.1.0's. That is reason to read everything, but not to
     * fail or to guess. */
    bool is_incremental = source->checkpoint && !plan->ignores_checkpoint;
    if (!is_incremental || (!last_read_at_ms && !compaction->is_table_like))
        json_object_clear(compaction->holes_count_from_ms);

    json_object_set_new(plan->accumulator->state, "read_at", json_integer(read_at_ms));
    return true;
}

bool compaction_check_hole(const char *topic, int64_t counts_from_ms, bool may_read_all, GError **error)
{
    if (!counts_from_ms || g_get_real_time() / G_TIME_SPAN_MILLISECOND < counts_from_ms)
        return true;

    if (may_read_all)
        return fail(error, ERROR_EXPIRED, "compaction may have removed tombstones from %s since the last run", topic);
    return fail(error, ERROR_PERMANENT,
                "compaction may have removed tombstones from %s since the last run. Messages have also expired, so a "
                "deleted key cannot be told from an old one. Set into.missing to keep, or to delete for all keys that "
                "Kafka no longer has. To prevent this, run more often than the topic's delete.retention.ms",
                topic);
}

bool compaction_is_by_other_key(const ConnectorContext *source, const rd_kafka_message_t *message, const Row *row)
{
    if (row->operation != ROW_UPSERT || !row->cells || !message->key)
        return false;

    /* Only a key of plain text or JSON spells its values as the row does. */
    if (!g_utf8_validate_len(message->key, message->key_len, NULL) || memchr(message->key, '\\', message->key_len))
        return false;

    const Names *key = collection_source_key(source->collection);
    for (unsigned i = 0; i < row->cells->len; i++) {
        const Cell *cell = &g_array_index(row->cells, Cell, i);
        if (!json_has_text(key, cell->name))
            continue;

        const char *value = row->texts->str + cell->start;
        if (!memmem(message->key, message->key_len, value, strlen(value)))
            return true;
    }
    return false;
}

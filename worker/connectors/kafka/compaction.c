#include "worker/connectors/kafka/compaction.h"

#include "worker/connectors/kafka/message.h"

#include <string.h>

/* The part of a retention that is relied on. The rest allows for clocks that differ between workers. */
enum { TRUSTED_PERCENT = 90 };

static const int64_t LONGEST_RETENTION_MS = DAY_MS * 365 * 100;

void compaction_clear(Compaction *compaction)
{
    json_decref(compaction->holes_count_from_ms);
    json_decref(compaction->events_lost_from_ms);
}

bool compaction_has_explicit_rules(const Collection *collection)
{
    list_each (const Route, route, collection->routes)
        if (route->missing == MISSING_DEFAULT && route->mode != MODE_REPLACE && route->mode != MODE_APPEND)
            return false;
    return true;
}

static bool minds_lost_tombstones(const ConnectorContext *source)
{
    if (source->query || !kafka_message_has_key(source))
        return false;

    list_each (const Route, route, source->collection->routes)
        if (route->missing != MISSING_KEEP && route->mode != MODE_APPEND)
            return true;
    return false;
}

/* Whether any partition of a topic no longer begins at offset 0. */
static bool has_lost_start(const KafkaTopic *topic)
{
    for (unsigned i = 0; i < topic->partitions->len; i++)
        if (g_array_index(topic->partitions, PartitionOffsets, i).low > 0)
            return true;
    return false;
}

/* Returns the time until which a message that was sent after the last run is surely kept, as a new JSON number. */
static json_t *find_end_of_retention(int64_t last_read_at_ms, int64_t retention_ms)
{
    int64_t trusted_ms = CLAMP(retention_ms, 0, LONGEST_RETENTION_MS) * TRUSTED_PERCENT / 100;
    return json_integer(MAX(last_read_at_ms, 1) + trusted_ms);
}

bool compaction_plan(const ConnectorContext *source, rd_kafka_t *client, const GPtrArray *topics, int64_t read_at_ms,
                     Plan *plan, Compaction *compaction, GError **error)
{
    bool minds_tombstones = minds_lost_tombstones(source);
    bool minds_events = !source->query && json_get(source->settings, "envelope");
    if (!minds_tombstones && !minds_events)
        return true;

    json_object_set_new(plan->accumulator->state, "read_at", json_integer(read_at_ms));
    bool is_incremental = source->checkpoint && !plan->ignores_checkpoint;
    int64_t last_read_at_ms = is_incremental ? json_int(source->checkpoint, "read_at") : 0;

    bool is_any_surely_compacted = false;
    bool has_any_expired = false;
    compaction->holes_count_from_ms = json_object();
    compaction->events_lost_from_ms = json_object();
    list_each (const KafkaTopic, topic, topics) {
        TopicCleanup cleanup;
        if (!kafka_topic_find_cleanup(client, topic, &cleanup, error))
            return fail_while(error, "asking %s how %s is cleaned up", source->name, topic->name);

        is_any_surely_compacted |= cleanup.compacts && cleanup.is_known;
        has_any_expired |= cleanup.expires && has_lost_start(topic);
        if (cleanup.compacts && minds_tombstones)
            json_object_set_new(compaction->holes_count_from_ms, topic->name,
                                find_end_of_retention(last_read_at_ms, cleanup.tombstone_ms));
        if (cleanup.compacts && minds_events)
            json_object_set_new(compaction->events_lost_from_ms, topic->name,
                                find_end_of_retention(last_read_at_ms, cleanup.lag_ms));

        /* Some brokers' compaction moves a partition's start, and so leaves no hole there. */
        if (minds_events && !is_incremental && cleanup.compacts && cleanup.is_known && has_lost_start(topic))
            plan->accumulator->may_lack_events = true;
    }
    if (!minds_tombstones)
        return true;

    compaction->is_table_like = is_any_surely_compacted && !has_any_expired;
    compaction->may_read_all = !has_any_expired || compaction_has_explicit_rules(source->collection);
    plan->traits.keeps_every_key = compaction->is_table_like;

    /* A checkpoint with no time is an operator's, or release 0.1.0's. That is reason to read everything, but not to
     * fail or to guess. */
    if (!is_incremental || (!last_read_at_ms && !compaction->is_table_like))
        json_object_clear(compaction->holes_count_from_ms);
    return true;
}

bool compaction_time_has_come(int64_t time_ms)
{
    return time_ms != 0 && g_get_real_time() / G_TIME_SPAN_MILLISECOND >= time_ms;
}

bool compaction_check_hole(const char *topic, int64_t counts_from_ms, bool may_read_all, GError **error)
{
    if (!compaction_time_has_come(counts_from_ms))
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

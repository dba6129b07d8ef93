/* Keeps a row from outliving a tombstone that compaction has removed before any run could read it.
 *
 * A compacted topic keeps a tombstone only for its delete.retention.ms. After that, nothing shows that the key was ever
 * deleted but a hole in the offsets. Transactions and replaced values leave holes too, so a hole counts only once that
 * much time has passed since the last run, which the checkpoint has as `read_at`. With a retention of one day:
 *
 *     Monday      a run reads the offsets up to 9, and among them the key 7
 *     Tuesday     offset 10 is a tombstone for 7
 *     Wednesday   compaction removes the key 7, and then its tombstone
 *     Thursday    a run expects offset 10, and gets 11
 *
 * What Thursday's run does depends on whether a key can leave the topics in any other way:
 *
 *   - If not, the topics are *table-like*. Everything is read, and the rows whose keys did not come are removed, as by
 *     any complete read of such topics.
 *   - If messages also expire, an absent key may only have aged out, and its row must stay. The run cannot tell the two
 *     apart, so it fails, and asks for `into.missing`.
 *
 * With Debezium's envelope, even a replaced message is a loss, since the next one may leave out a value that it has
 * brought. So there a hole also counts once min.compaction.lag.ms has passed, and sets the accumulator's
 * `may_lack_events`; see worker/load/transform/change_events.h. */
#pragma once

#include "worker/connectors/kafka/topic.h"

typedef struct {
    bool is_table_like;
    bool may_read_all; /* a complete read may follow a hole, and remove the absent rows */

    /* The time of day from which a hole in a compacted topic may be a lost tombstone, by the topic's name. */
    json_t *holes_count_from_ms;

    /* Likewise, the time from which a hole may be a lost change event. */
    json_t *events_lost_from_ms;
} Compaction;

void compaction_clear(Compaction *compaction);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Compaction, compaction_clear)

/* Asks how `topics`, which are KafkaTopics, are cleaned, and fills in `*compaction`. Sets the plan's trait
 * `keeps_every_key` and its `read_at`, which is to be a time from before the topics' offsets were listed. Does nothing
 * for a collection that has no envelope, and whose rows no tombstone removes. */
bool compaction_plan(const ConnectorContext *source, rd_kafka_t *client, const GPtrArray *topics, int64_t read_at_ms,
                     Plan *plan, Compaction *compaction, GError **error);

/* Whether a time of Compaction's has come. 0 stands for never. */
bool compaction_time_has_come(int64_t time_ms);

/* For a batch that has found a hole in `topic`. Fails if that may be a lost tombstone: with ERROR_EXPIRED if
 * `may_read_all`, and otherwise with ERROR_PERMANENT. `counts_from_ms` is 0 if no hole in the topic counts. */
bool compaction_check_hole(const char *topic, int64_t counts_from_ms, bool may_read_all, GError **error);

/* Whether `row` shows that the collection's key is not its message's. Compaction then removes rows that no tombstone
 * has deleted, such as all orders but the last where the message's key is the customer. */
bool compaction_is_by_other_key(const ConnectorContext *source, const rd_kafka_message_t *message, const Row *row);

/* Whether every route that does not append says in `into.missing` what becomes of absent rows. */
bool compaction_has_explicit_rules(const Collection *collection);

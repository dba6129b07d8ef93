#include "worker/connectors/kafka/checkpoint.h"

#include "worker/connectors/kafka/fetch.h"

#include <string.h>

enum { HASH_DIGITS = 16 };

/* What a topic has where the checkpoint says that a certain message was. */
typedef enum {
    LAST_UNKNOWN, /* the checkpoint names no message, or that offset has expired */
    LAST_MISSING, /* no message */
    LAST_DIFFERENT,
    LAST_SAME,
} LastMessage;

/* Returns what the names of a topic's members begin with. The caller frees it. */
static char *format_prefix(const ConnectorContext *source, const char *topic)
{
    if (json_get(source->settings, "topics"))
        return g_strconcat(topic, "/", NULL);
    return g_strdup("");
}

/* Returns the name of the member that says `what` about a partition. The caller frees it. */
static char *name_member(const ConnectorContext *source, const char *topic, const char *what, unsigned partition)
{
    g_autofree char *prefix = format_prefix(source, topic);
    return g_strdup_printf("%s%s%u", prefix, what, partition);
}

static char *name_id_member(const ConnectorContext *source, const char *topic)
{
    g_autofree char *prefix = format_prefix(source, topic);
    return g_strconcat(prefix, "id", NULL);
}

/* Returns a partition's offset in the checkpoint, borrowed, or NULL. */
static const json_t *find_offset(const ConnectorContext *source, const KafkaTopic *topic, unsigned partition)
{
    g_autofree char *member = name_member(source, topic->name, "p", partition);
    return json_get(source->checkpoint, member);
}

static bool has_any_offset(const ConnectorContext *source, const KafkaTopic *topic)
{
    for (unsigned i = 0; i < topic->partitions->len; i++)
        if (find_offset(source, topic, i))
            return true;
    return false;
}

int64_t kafka_checkpoint_position(const ConnectorContext *source, const KafkaTopic *topic, unsigned partition)
{
    const json_t *offset = find_offset(source, topic, partition);
    if (offset)
        return json_integer_value(offset);

    /* All that a new partition ever had is due. A topic that is new to the collection is read as on a first run. */
    if (has_any_offset(source, topic))
        return 0;
    return g_array_index(topic->partitions, PartitionOffsets, partition).low;
}

void kafka_checkpoint_set_position(const ConnectorContext *source, json_t *state, const char *topic, unsigned partition,
                                   int64_t offset)
{
    g_autofree char *member = name_member(source, topic, "p", partition);
    json_object_set_new(state, member, json_integer(offset));
}

void kafka_checkpoint_set_id(const ConnectorContext *source, json_t *state, const char *topic, const char *id)
{
    /* A member that is not set keeps its value from the last checkpoint. */
    g_autofree char *member = name_id_member(source, topic);
    if (id)
        json_object_set_new(state, member, json_string(id));
    else if (json_get(source->checkpoint, member))
        json_object_set_new(state, member, json_null());
}

/* Returns "OFFSET:HASH" for a message, newly allocated. */
static char *format_fingerprint(const rd_kafka_message_t *message)
{
    g_autofree char *head = g_strdup_printf("%" G_GINT64_FORMAT " %zu %zu ", rdkafka.message_timestamp(message, NULL),
                                            message->key_len, message->len);
    g_autoptr(GChecksum) hash = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(hash, (const unsigned char *)head, -1);
    g_checksum_update(hash, message->key, (gssize)message->key_len);
    g_checksum_update(hash, message->payload, (gssize)message->len);
    return g_strdup_printf("%" G_GINT64_FORMAT ":%.*s", message->offset, HASH_DIGITS, g_checksum_get_string(hash));
}

void kafka_checkpoint_set_last(const ConnectorContext *source, json_t *state, const char *topic,
                               const rd_kafka_message_t *message)
{
    g_autofree char *member = name_member(source, topic, "last", (unsigned)message->partition);
    g_autofree char *fingerprint = format_fingerprint(message);
    json_object_set_new(state, member, json_string(fingerprint));
}

/* Fails because `topic` is not the one that the checkpoint is about. `evidence` says how that shows. */
static bool fail_made_anew(const ConnectorContext *source, const KafkaTopic *topic, const char *evidence,
                           GError **error)
{
    g_autofree char *prefix = format_prefix(source, topic->name);
    g_autofree char *remedy = NULL;
    if (*prefix)
        remedy = g_strdup_printf("leave out the checkpoint's members that begin with %s", prefix);
    else
        remedy = g_strdup("set the checkpoint to {\"p0\": 0}");

    return fail(error, ERROR_PERMANENT,
                "the topic %s was made anew, or is another cluster's: %s. To keep the rows and read the topic from its "
                "start, %s with tidemark checkpoint set",
                topic->name, evidence, remedy);
}

/* Whether the checkpoint has passed any message of the topic. If not, it makes no difference which topic that was. */
static bool has_read_any(const ConnectorContext *source, const KafkaTopic *topic)
{
    for (unsigned i = 0; i < topic->partitions->len; i++)
        if (json_integer_value(find_offset(source, topic, i)) > 0)
            return true;
    return false;
}

/* Fails if the checkpoint has offsets that the topic has not reached. A topic never loses a partition. */
static bool check_ends(const ConnectorContext *source, const KafkaTopic *topic, GError **error)
{
    for (unsigned i = 0; i < topic->partitions->len; i++) {
        int64_t position = json_integer_value(find_offset(source, topic, i));
        int64_t high = g_array_index(topic->partitions, PartitionOffsets, i).high;
        if (position <= high)
            continue;

        g_autofree char *evidence = g_strdup_printf("partition %u ends at offset %" G_GINT64_FORMAT
                                                    ", before the checkpoint's %" G_GINT64_FORMAT,
                                                    i, high, position);
        return fail_made_anew(source, topic, evidence, error);
    }

    if (has_read_any(source, topic) && find_offset(source, topic, topic->partitions->len))
        return fail_made_anew(source, topic, "it has fewer partitions than the checkpoint", error);
    return true;
}

/* A MessageHandler that stores the message's fingerprint in `context`, which is a char **. */
static bool take_fingerprint(void *context, const rd_kafka_message_t *message, GError **error)
{
    char **fingerprint = context;
    *fingerprint = format_fingerprint(message);
    return true;
}

/* Fetches the last message that was read in a partition again, and sets `*found`. */
static bool find_last_message(const ConnectorContext *source, rd_kafka_t *client, const KafkaTopic *topic,
                              unsigned partition, LastMessage *found, GError **error)
{
    *found = LAST_UNKNOWN;
    g_autofree char *member = name_member(source, topic->name, "last", partition);
    const char *expected = json_text(source->checkpoint, member);
    if (!expected)
        return true;

    /* An operator who has moved the position back to before that message no longer relies on it. */
    int64_t offset = g_ascii_strtoll(expected, NULL, 10);
    int64_t low = g_array_index(topic->partitions, PartitionOffsets, partition).low;
    if (offset < low || offset >= kafka_checkpoint_position(source, topic, partition))
        return true;

    OffsetRange range = {.topic = topic->name, .partition = (int)partition, .from = offset, .to = offset + 1};
    g_autofree char *actual = NULL;
    if (!kafka_fetch(client, range, take_fingerprint, &actual, error))
        return fail_while(error, "reading %s", topic->name);

    if (!actual)
        *found = LAST_MISSING;
    else
        *found = strcmp(actual, expected) == 0 ? LAST_SAME : LAST_DIFFERENT;
    return true;
}

/* For a checkpoint with no id: fails unless the topic still has a message that was read from it, or cannot have. */
static bool check_last_messages(const ConnectorContext *source, rd_kafka_t *client, const KafkaTopic *topic,
                                bool is_table_like, GError **error)
{
    bool is_any_missing = false;
    for (unsigned i = 0; i < topic->partitions->len; i++) {
        LastMessage found;
        if (!find_last_message(source, client, topic, i, &found, error))
            return false;

        if (found == LAST_SAME)
            return true;
        if (found == LAST_DIFFERENT)
            return fail_made_anew(source, topic, "it has another message in the place of the last one read", error);
        if (found == LAST_MISSING)
            is_any_missing = true;
    }
    if (!is_any_missing)
        return true;

    if (is_table_like)
        return fail(error, ERROR_EXPIRED, "the last messages read from %s are gone", topic->name);

    TopicCleanup cleanup;
    if (!kafka_topic_find_cleanup(client, topic, &cleanup, error))
        return false;
    if (!cleanup.compacts)
        return fail_made_anew(source, topic, "it lacks the last message that was read", error);
    return true;
}

static bool check_same_topic(const ConnectorContext *source, rd_kafka_t *client, const KafkaTopic *topic,
                             const char *id, bool is_table_like, GError **error)
{
    if (!has_read_any(source, topic))
        return true;

    g_autofree char *member = name_id_member(source, topic->name);
    const char *known_id = json_text(source->checkpoint, member);
    if (!known_id)
        return check_last_messages(source, client, topic, is_table_like, error);
    if (g_strcmp0(id, known_id) != 0)
        return fail_made_anew(source, topic, "its id has changed", error);
    return true;
}

/* Fails if a partition has dropped offsets that the checkpoint has not passed. */
static bool check_starts(const ConnectorContext *source, const KafkaTopic *topic, bool is_table_like, GError **error)
{
    for (unsigned i = 0; i < topic->partitions->len; i++) {
        int64_t position = kafka_checkpoint_position(source, topic, i);
        int64_t low = g_array_index(topic->partitions, PartitionOffsets, i).low;
        if (position >= low)
            continue;

        /* Kafka's compaction leaves a partition's earliest offset as it is, but that of some other brokers does not. */
        if (is_table_like)
            return fail(error, ERROR_EXPIRED, "%s has been compacted past the checkpoint", topic->name);

        g_autofree char *member = name_member(source, topic->name, "p", i);
        return fail(error, ERROR_PERMANENT,
                    "partition %u no longer has the offsets %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT
                    " of %s, which were never read. To go on without them, set %s to %" G_GINT64_FORMAT
                    " with tidemark checkpoint set",
                    i, position, low - 1, topic->name, member, low);
    }
    return true;
}

bool kafka_checkpoint_check(const ConnectorContext *source, rd_kafka_t *client, const KafkaTopic *topic, const char *id,
                            bool is_table_like, GError **error)
{
    if (!check_ends(source, topic, error))
        return false;
    if (!check_same_topic(source, client, topic, id, is_table_like, error))
        return false;
    return check_starts(source, topic, is_table_like, error);
}

#include "worker/connectors/kafka/topic.h"

#include <string.h>

enum { REASON_BYTES = 512 };

static const int64_t DEFAULT_TOMBSTONE_MS = DAY_MS; /* Kafka's default for delete.retention.ms */

typedef const rd_kafka_metadata_t Metadata;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Metadata, rdkafka.metadata_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rd_kafka_AdminOptions_t, rdkafka.AdminOptions_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rd_kafka_ConfigResource_t, rdkafka.ConfigResource_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rd_kafka_TopicCollection_t, rdkafka.TopicCollection_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rd_kafka_event_t, rdkafka.event_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rd_kafka_queue_t, rdkafka.queue_destroy)

static void topic_free(KafkaTopic *topic)
{
    g_free(topic->name);
    g_array_unref(topic->partitions);
    g_free(topic);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KafkaTopic, topic_free)

/* Returns a new KafkaTopic with the right number of partitions, whose offsets are not yet filled in. */
static KafkaTopic *look_up_topic(rd_kafka_t *client, const char *name, GError **error)
{
    g_autoptr(rd_kafka_topic_t) handle = kafka_client_open_topic(client, name, error);
    if (!handle)
        return NULL;

    /* A request that succeeds may still carry an error about the topic. */
    g_autoptr(Metadata) metadata = NULL;
    rd_kafka_resp_err_t code = rdkafka.metadata(client, false, handle, &metadata, kafka_client_timeout_ms());
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR)
        code = metadata->topic_cnt > 0 ? metadata->topics[0].err : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
        kafka_client_fail(code, error);
        return NULL;
    }

    const rd_kafka_metadata_topic_t *found = &metadata->topics[0];
    KafkaTopic *topic = g_new(KafkaTopic, 1);
    *topic = (KafkaTopic){
        .name = g_strdup(name),
        .leader = -1,
        .partitions = g_array_new(false, true, sizeof(PartitionOffsets)),
    };
    g_array_set_size(topic->partitions, (unsigned)found->partition_cnt);
    for (int i = 0; i < found->partition_cnt && topic->leader < 0; i++)
        topic->leader = found->partitions[i].leader;
    return topic;
}

static KafkaTopic *describe_topic(rd_kafka_t *client, const char *name, GError **error)
{
    g_autoptr(KafkaTopic) topic = look_up_topic(client, name, error);
    if (!topic)
        return NULL;

    for (unsigned i = 0; i < topic->partitions->len; i++) {
        PartitionOffsets *offsets = &g_array_index(topic->partitions, PartitionOffsets, i);
        rd_kafka_resp_err_t code = rdkafka.query_watermark_offsets(client, name, (int32_t)i, &offsets->low,
                                                                   &offsets->high, kafka_client_timeout_ms());
        if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
            kafka_client_fail(code, error);
            return NULL;
        }
    }
    return g_steal_pointer(&topic);
}

/* No topic can have any of these characters in its name. */
static bool is_pattern(const char *entry)
{
    return strpbrk(entry, "*?!") != NULL;
}

/* Whether the entries of `topics` choose the topic `name`. */
static bool is_chosen(const Names *entries, const char *name)
{
    bool is_matched = false;
    json_each (item, entries) {
        const char *entry = json_string_value(item);
        if (entry[0] == '!' && g_pattern_match_simple(entry + 1, name))
            return false;

        /* Kafka's own topics, such as __consumer_offsets, match only an entry that begins as they do. */
        bool may_match = !g_str_has_prefix(name, "__") || g_str_has_prefix(entry, "__");
        if (may_match && g_pattern_match_simple(entry, name))
            is_matched = true;
    }
    return is_matched;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Returns a new, sorted array with the names that the entries of `topics` choose. An entry that is no pattern is listed
 * whether or not its topic exists, so that a mistake in it is noticed. */
static GPtrArray *match_names(rd_kafka_t *client, const Names *entries, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    bool has_patterns = false;
    json_each (item, entries) {
        const char *entry = json_string_value(item);
        if (is_pattern(entry))
            has_patterns = true;
        else if (is_chosen(entries, entry))
            g_ptr_array_add(names, g_strdup(entry));
    }

    if (has_patterns) {
        g_autoptr(Metadata) metadata = NULL;
        rd_kafka_resp_err_t code = rdkafka.metadata(client, true, NULL, &metadata, kafka_client_timeout_ms());
        if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
            kafka_client_fail(code, error);
            return NULL;
        }

        for (int i = 0; i < metadata->topic_cnt; i++) {
            const char *name = metadata->topics[i].topic;
            if (is_chosen(entries, name) && !json_has_text(entries, name))
                g_ptr_array_add(names, g_strdup(name));
        }
    }

    if (names->len == 0) {
        g_autofree char *listed = json_join(entries, ", ");
        error_set(error, ERROR_PERMANENT, "no topic matches %s. Check `topics`, and that the user may read them",
                  listed);
        return NULL;
    }

    g_ptr_array_sort(names, compare_names);
    return g_steal_pointer(&names);
}

static GPtrArray *list_names(rd_kafka_t *client, const json_t *settings, GError **error)
{
    if (json_get(settings, "topics"))
        return match_names(client, json_get(settings, "topics"), error);

    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(names, g_strdup(json_text(settings, "topic")));
    return names;
}

GPtrArray *kafka_topics_list(const ConnectorContext *source, GError **error)
{
    rd_kafka_t *client = kafka_client_connect(source->connection, RD_KAFKA_CONSUMER, error);
    if (!client)
        return NULL;

    g_autoptr(GPtrArray) names = list_names(client, source->settings, error);
    if (!names) {
        error_add_context(error, "asking %s about its topics", source->name);
        return NULL;
    }

    g_autoptr(GPtrArray) topics = g_ptr_array_new_with_free_func((GDestroyNotify)topic_free);
    list_each (const char, name, names) {
        KafkaTopic *topic = describe_topic(client, name, error);
        if (!topic) {
            error_add_context(error, "asking %s about %s", source->name, name);
            return NULL;
        }
        g_ptr_array_add(topics, topic);
    }
    return g_steal_pointer(&topics);
}

unsigned kafka_topics_count_partitions(const GPtrArray *topics)
{
    unsigned count = 0;
    list_each (const KafkaTopic, topic, topics)
        count += topic->partitions->len;
    return count;
}

/* Returns the new options for an administrative request about `topic`. By default such a request goes to the cluster's
 * controller, which may be down while the topic can be read. */
static rd_kafka_AdminOptions_t *ask_leader_of(rd_kafka_t *client, const KafkaTopic *topic)
{
    char reason[REASON_BYTES];
    rd_kafka_AdminOptions_t *options = rdkafka.AdminOptions_new(client, RD_KAFKA_ADMIN_OP_ANY);
    rdkafka.AdminOptions_set_request_timeout(options, kafka_client_timeout_ms(), reason, sizeof reason);
    if (topic->leader >= 0)
        rdkafka.AdminOptions_set_broker(options, topic->leader, reason, sizeof reason);
    return options;
}

/* Waits for the answer to an administrative request, and returns its error code. The caller frees `*answer`. */
static rd_kafka_resp_err_t await_answer(rd_kafka_queue_t *answers, rd_kafka_event_t **answer)
{
    *answer = rdkafka.queue_poll(answers, kafka_client_timeout_ms() + (int)SECOND_MS);
    if (!*answer)
        return RD_KAFKA_RESP_ERR__TIMED_OUT;
    return rdkafka.event_error(*answer);
}

bool kafka_topic_find_id(rd_kafka_t *client, const char *name, char **id, GError **error)
{
    g_autoptr(KafkaTopic) topic = look_up_topic(client, name, error);
    if (!topic)
        return false;

    g_autoptr(rd_kafka_queue_t) answers = rdkafka.queue_new(client);
    g_autoptr(rd_kafka_AdminOptions_t) options = ask_leader_of(client, topic);
    g_autoptr(rd_kafka_TopicCollection_t) asked = rdkafka.TopicCollection_of_topic_names(&name, 1);
    rdkafka.DescribeTopics(client, asked, options, answers);

    g_autoptr(rd_kafka_event_t) answer = NULL;
    rd_kafka_resp_err_t code = await_answer(answers, &answer);
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
        return kafka_client_fail(code, error);

    size_t count = 0;
    const rd_kafka_TopicDescription_t **described =
        rdkafka.DescribeTopics_result_topics(rdkafka.event_DescribeTopics_result(answer), &count);
    if (count == 0)
        return kafka_client_fail(RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART, error);
    code = rdkafka.error_code(rdkafka.TopicDescription_error(described[0]));
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
        return kafka_client_fail(code, error);

    /* A broker with no ids leaves all bits zero. */
    const rd_kafka_Uuid_t *uuid = rdkafka.TopicDescription_topic_id(described[0]);
    uint64_t high = (uint64_t)rdkafka.Uuid_most_significant_bits(uuid);
    uint64_t low = (uint64_t)rdkafka.Uuid_least_significant_bits(uuid);
    *id = NULL;
    if (high || low)
        *id = g_strdup_printf("%016" G_GINT64_MODIFIER "x%016" G_GINT64_MODIFIER "x", high, low);
    return true;
}

static void decode_cleanup(const rd_kafka_ConfigResource_t *resource, TopicCleanup *cleanup)
{
    /* A broker that answers, and names no policy, has Kafka's default. */
    *cleanup = (TopicCleanup){.is_known = true, .expires = true, .tombstone_ms = DEFAULT_TOMBSTONE_MS};

    size_t count = 0;
    const rd_kafka_ConfigEntry_t **entries = rdkafka.ConfigResource_configs(resource, &count);
    for (size_t i = 0; i < count; i++) {
        const char *name = rdkafka.ConfigEntry_name(entries[i]);
        const char *value = rdkafka.ConfigEntry_value(entries[i]);
        if (!value)
            continue;

        if (strcmp(name, "cleanup.policy") == 0) {
            cleanup->compacts = strstr(value, "compact") != NULL;
            cleanup->expires = strstr(value, "delete") != NULL;
        } else if (strcmp(name, "delete.retention.ms") == 0) {
            cleanup->tombstone_ms = g_ascii_strtoll(value, NULL, 10);
        } else if (strcmp(name, "min.compaction.lag.ms") == 0) {
            cleanup->lag_ms = g_ascii_strtoll(value, NULL, 10);
        }
    }
}

/* Whether an error code says that the broker will never tell this user a topic's configuration. */
static bool is_withheld(rd_kafka_resp_err_t code)
{
    return code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
           code == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED || code == RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE ||
           code == RD_KAFKA_RESP_ERR_UNSUPPORTED_VERSION || code == RD_KAFKA_RESP_ERR_INVALID_REQUEST;
}

bool kafka_topic_find_cleanup(rd_kafka_t *client, const KafkaTopic *topic, TopicCleanup *cleanup, GError **error)
{
    g_autoptr(rd_kafka_queue_t) answers = rdkafka.queue_new(client);
    g_autoptr(rd_kafka_AdminOptions_t) options = ask_leader_of(client, topic);
    g_autoptr(rd_kafka_ConfigResource_t) asked = rdkafka.ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic->name);
    rdkafka.DescribeConfigs(client, &asked, 1, options, answers);

    g_autoptr(rd_kafka_event_t) answer = NULL;
    rd_kafka_resp_err_t code = await_answer(answers, &answer);
    const rd_kafka_ConfigResource_t **resources = NULL;
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
        size_t count = 0;
        resources = rdkafka.DescribeConfigs_result_resources(rdkafka.event_DescribeConfigs_result(answer), &count);
        code = count > 0 ? rdkafka.ConfigResource_error(resources[0]) : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    }

    if (is_withheld(code)) {
        *cleanup = (TopicCleanup){.compacts = true, .expires = true, .tombstone_ms = DEFAULT_TOMBSTONE_MS};
        return true;
    }
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
        return kafka_client_fail(code, error);

    decode_cleanup(resources[0], cleanup);
    return true;
}

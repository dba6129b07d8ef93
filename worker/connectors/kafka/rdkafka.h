/* Loads librdkafka, the Kafka client, and lists the functions of it that are used.
 *
 * Debian 12's librdkafka 2.0.2 cannot log in to Kafka 4 by SCRAM, ignores some timeouts, and knows no topic's id. So
 * the program loads the version that deploy/librdkafka.txt pins. The library's interface only ever grows, so Debian's
 * header still describes it, but for the few later functions that are declared here.
 *
 * Call rd_kafka_flush() as rdkafka.flush(), and so on. */
#pragma once

#include <librdkafka/rdkafka.h>

#include "common/base/error.h"

#if RD_KAFKA_VERSION < 0x020300ff
typedef struct rd_kafka_TopicCollection_s rd_kafka_TopicCollection_t;
typedef struct rd_kafka_TopicDescription_s rd_kafka_TopicDescription_t;
typedef struct rd_kafka_Uuid_s rd_kafka_Uuid_t;

rd_kafka_TopicCollection_t *rd_kafka_TopicCollection_of_topic_names(const char **topics, size_t count);
void rd_kafka_TopicCollection_destroy(rd_kafka_TopicCollection_t *topics);
void rd_kafka_DescribeTopics(rd_kafka_t *client, const rd_kafka_TopicCollection_t *topics,
                             const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *answers);
const rd_kafka_event_t *rd_kafka_event_DescribeTopics_result(rd_kafka_event_t *event);
const rd_kafka_TopicDescription_t **rd_kafka_DescribeTopics_result_topics(const rd_kafka_event_t *result,
                                                                          size_t *count);
const rd_kafka_error_t *rd_kafka_TopicDescription_error(const rd_kafka_TopicDescription_t *description);
const rd_kafka_Uuid_t *rd_kafka_TopicDescription_topic_id(const rd_kafka_TopicDescription_t *description);
int64_t rd_kafka_Uuid_most_significant_bits(const rd_kafka_Uuid_t *uuid);
int64_t rd_kafka_Uuid_least_significant_bits(const rd_kafka_Uuid_t *uuid);
#endif

/* Applies the macro `each` to the name of every function, less its prefix rd_kafka_. */
/* clang-format off */
#define RDKAFKA_FUNCTIONS(each) \
    each(AdminOptions_destroy) each(AdminOptions_new) each(AdminOptions_set_broker) \
    each(AdminOptions_set_request_timeout) each(conf_destroy) each(conf_new) each(conf_set) each(conf_set_dr_msg_cb) \
    each(conf_set_error_cb) each(ConfigEntry_name) each(ConfigEntry_value) each(ConfigResource_configs) \
    each(ConfigResource_destroy) each(ConfigResource_error) each(ConfigResource_new) each(consume) \
    each(consume_start) each(consume_stop) each(DescribeConfigs) each(DescribeConfigs_result_resources) \
    each(DescribeTopics) each(DescribeTopics_result_topics) each(destroy) each(err2str) each(error_code) \
    each(event_DescribeConfigs_result) each(event_DescribeTopics_result) each(event_destroy) each(event_error) \
    each(fatal_error) each(flush) each(header_add) each(header_cnt) each(header_get_all) each(headers_destroy) \
    each(headers_new) each(last_error) each(message_destroy) each(message_headers) each(message_timestamp) \
    each(metadata) each(metadata_destroy) each(new) each(poll) each(producev) each(purge) \
    each(query_watermark_offsets) each(queue_destroy) each(queue_new) each(queue_poll) each(topic_destroy) \
    each(topic_name) each(topic_new) each(TopicCollection_destroy) each(TopicCollection_of_topic_names) \
    each(TopicDescription_error) each(TopicDescription_topic_id) each(type) each(Uuid_least_significant_bits) \
    each(Uuid_most_significant_bits)
/* clang-format on */

typedef struct {
#define RDKAFKA_MEMBER(name) typeof(rd_kafka_##name) *name;
    RDKAFKA_FUNCTIONS(RDKAFKA_MEMBER)
} RdKafka;

/* Its members are NULL until rdkafka_load() has succeeded. */
extern RdKafka rdkafka;

/* Loads the library, unless that has been done. Fails with ERROR_PERMANENT if it is not installed. */
bool rdkafka_load(GError **error);

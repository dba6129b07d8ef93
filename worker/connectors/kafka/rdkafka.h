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
    each(conf_destroy) each(conf_new) each(conf_set) each(conf_set_dr_msg_cb) each(conf_set_error_cb) each(consume) \
    each(consume_start) each(consume_stop) each(destroy) each(err2str) each(fatal_error) each(flush) \
    each(header_add) each(header_cnt) each(header_get_all) each(headers_destroy) each(headers_new) each(last_error) \
    each(message_destroy) each(message_headers) each(message_timestamp) each(metadata) each(metadata_destroy) \
    each(new) each(poll) each(producev) each(purge) each(query_watermark_offsets) each(topic_destroy) \
    each(topic_new) each(type)
/* clang-format on */

typedef struct {
#define RDKAFKA_MEMBER(name) typeof(rd_kafka_##name) *name;
    RDKAFKA_FUNCTIONS(RDKAFKA_MEMBER)
} RdKafka;

/* Its members are NULL until rdkafka_load() has succeeded. */
extern RdKafka rdkafka;

/* Loads the library, unless that has been done. Fails with ERROR_PERMANENT if it is not installed. */
bool rdkafka_load(GError **error);

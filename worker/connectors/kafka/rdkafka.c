#include "worker/connectors/kafka/rdkafka.h"

#include "common/base/library.h"

#define FUNCTION(name) {"rd_kafka_" #name, offsetof(RdKafka, name)},

static const LibraryFunction FUNCTIONS[] = {RDKAFKA_FUNCTIONS(FUNCTION)};

static const Library LIBRDKAFKA = {
    .name = "librdkafka 2.16",
    .user = "Kafka",
    .path = "librdkafka/librdkafka.so",
    .functions = FUNCTIONS,
    .function_count = G_N_ELEMENTS(FUNCTIONS),
};

RdKafka rdkafka;

bool rdkafka_load(GError **error)
{
    static bool is_loaded;
    if (!is_loaded)
        is_loaded = library_load(&LIBRDKAFKA, &rdkafka, error) != NULL;
    return is_loaded;
}

/* The first line is an Avro schema, and the rest is a value of it. */
#include "tests/fuzz/fuzz.h"
#include "worker/format/avro/avro_decoder.h"
#include "worker/format/datum/datum_json.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *newline = memchr(data, '\n', size);
    if (!newline)
        return 0;

    g_autoptr(GError) error = NULL;
    g_autoptr(AvroSchema) schema = avro_schema_new();
    const AvroType *type = avro_schema_parse(schema, (const char *)data, (size_t)(newline - data), &error);
    g_assert(!type == error_is(error, ERROR_DATA));
    if (!type)
        return 0;

    g_autoptr(DatumTree) tree = datum_tree_new();
    bool is_decoded = avro_decode(tree, type, newline + 1, (size_t)(data + size - newline - 1), &error);
    g_assert(!is_decoded == error_is(error, ERROR_DATA));
    if (!is_decoded)
        return 0;

    /* Whatever is decoded must make valid JSON, though that may be past a limit. */
    g_autoptr(GString) json = g_string_new(NULL);
    datum_append_json(json, datum_tree_at(tree, 0));
    datum_tree_clear(tree);
    if (!datum_json_parse(tree, json->str, json->len, &error))
        g_assert(strcmp(error->message, "is not valid JSON") != 0);
    return 0;
}

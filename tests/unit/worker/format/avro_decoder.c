/* Avro that no library would write, and the parts of the specification that Python's lacks. */
#include "worker/format/avro/avro_decoder.h"

#include "tests/unit/unit.h"

#include <sodium.h>

/* Returns the JSON of a value, or the message of the error. The schema is written with ' for ". */
static char *decode(const char *schema_text, const char *hex)
{
    g_autofree char *text = g_strdelimit(g_strdup(schema_text), "'", '"');
    g_autoptr(GError) error = NULL;
    g_autoptr(AvroSchema) schema = avro_schema_new();
    const AvroType *type = avro_schema_parse(schema, text, strlen(text), &error);
    if (!type)
        return g_strdup(error->message);

    uint8_t bytes[100];
    size_t size;
    ck_assert_int_eq(sodium_hex2bin(bytes, sizeof bytes, hex, strlen(hex), " ", &size, NULL), 0);
    g_autoptr(DatumTree) tree = datum_tree_new();
    if (!avro_decode(tree, type, bytes, size, &error))
        return g_strdup(error->message);

    const Datum *value = datum_tree_at(tree, 0);
    GString *json = g_string_new(value->is_unfit ? "unfit " : "");
    datum_append_json(json, value);
    return g_string_free(json, false);
}

#define MISMATCH "does not match its Avro schema: "

static const struct {
    const char *schema;
    const char *hex;
    const char *expected;
} VALUES[] = {
    {"{'type': 'array', 'items': 'int'}", "03 04 02 04  02 06  00", "[1,2,3]"},
    {"{'type': 'bytes', 'logicalType': 'big-decimal'}", "06 02fb 03", "-500"},
    {"{'type': 'bytes', 'logicalType': 'decimal', 'precision': 30, 'scale': 1}", "12 800000000000000000",
     "-236118324143482260684.8"},
    {"{'type': 'bytes', 'logicalType': 'decimal', 'precision': 1, 'scale': 2}", "02 05", "\"\\\\x05\""},
    {"{'type': 'fixed', 'name': 'U', 'size': 16, 'logicalType': 'uuid'}", "000102030405060708090a0b0c0d0e0f",
     "\"00010203-0405-0607-0809-0a0b0c0d0e0f\""},
    {"{'type': 'fixed', 'name': 'U', 'size': 1, 'logicalType': 'uuid'}", "07", "\"\\\\x07\""},
    {"{'type': 'string', 'logicalType': 'uuid'}", "02 78", "unfit \"x\""},
    {"{'type': 'int', 'logicalType': 'date'}", "feffffff0f", "unfit \"2147483647\""},
    {"{'type': 'long', 'logicalType': 'timestamp-millis'}", "feffffffffffffffff01",
     "unfit \"292278994-08-17T07:12:55.807Z\""},
    {"['int', {'type': 'record', 'name': 'R', 'namespace': 'a', 'fields': [{'name': 'r', 'type': ['int', 'R']}]}]",
     "02 02 00 0e", "{\"r\":{\"a.R\":{\"r\":{\"int\":7}}}}"},
    {"{'type': 'record', 'name': 'R', 'fields': [{'name': 'b', 'type': 'bytes', 'default': '\\u0000'}]}", "00",
     "{\"b\":\"\\\\x\"}"},

    {"'int'", "8080808010", MISMATCH "an int has more than 32 bits"},
    {"'long'", "ffffffffffffffffff02", MISMATCH "an integer has more than 64 bits"},
    {"'string'", "01", MISMATCH "a length is negative"},
    {"'string'", "feffffffffffffffff01", MISMATCH "it ends too early"},
    {"'boolean'", "02", MISMATCH "a boolean is neither 0 nor 1"},
    {"'boolean'", "01 00", MISMATCH "it has bytes left over"},
    {"['null', 'int']", "04", MISMATCH "a union or an enum has no such choice"},
    {"{'type': 'array', 'items': 'null'}", "feffffffffffffffff01", "has more than 2000000 values"},
    {"{'type': 'record', 'name': 'R', 'fields': [{'name': 'r', 'type': 'R'}]}", "",
     "is nested more than 200 levels deep"},

    {"{'type': 'record', 'name': 'a.R', 'fields': [{'name': 's', 'type': 'S'}]}", "",
     "the type \"a.S\" is not defined"},
    {"{'type': 'fixed', 'name': 'F', 'size': 1.5}", "", "the fixed type F has no valid size"},
    {"[['int']]", "", "a union is directly inside another"},
};

TEST_EACH(a_value_is_decoded_exactly_or_refused, VALUES)
{
    assert_made(decode(row->schema, row->hex), row->expected);
}

#include "worker/connectors/kafka/connect_json.h"

#include "common/base/json.h"
#include "worker/format/datum/logical_type.h"

#include <sodium.h>
#include <string.h>

/* A JSON Schema may refer to itself, so its types have no end. Those past either limit stay as JSON has them. */
enum { MAX_SCHEMA_DEPTH = 32, MAX_SCHEMA_TYPES = 100 * 1000 };

/* The types of Connect, and of JSON Schema, by the kind that their values get if they have no logical type. */
static const struct {
    const char *name;
    JsonKind kind;
} PLAIN_TYPES[] = {
    {"int8", KIND_INTEGER},  {"int16", KIND_INTEGER},   {"int32", KIND_INTEGER}, {"int64", KIND_INTEGER},
    {"float", KIND_REAL},    {"float32", KIND_REAL},    {"double", KIND_DOUBLE}, {"float64", KIND_DOUBLE},
    {"string", KIND_STRING}, {"boolean", KIND_BOOLEAN}, {"bytes", KIND_BYTES},   {"struct", KIND_NESTED},
    {"object", KIND_NESTED}, {"array", KIND_NESTED},    {"map", KIND_NESTED},
};

struct ConnectType {
    JsonKind plain_kind;        /* from PLAIN_TYPES, or KIND_NULL if the type is not known */
    const LogicalType *logical; /* or NULL */
    int64_t scale;              /* of a decimal */
    GHashTable *fields;         /* of a struct: a ConnectType by name; or NULL */
    ConnectType *items;         /* of an array or a map; or NULL */
};

void connect_type_free(ConnectType *type)
{
    g_clear_pointer(&type->fields, g_hash_table_unref);
    g_clear_pointer(&type->items, connect_type_free);
    g_free(type);
}

static WrittenAs find_written_as(JsonKind plain_kind)
{
    if (plain_kind == KIND_INTEGER)
        return WRITTEN_INTEGER;
    if (plain_kind == KIND_BYTES)
        return WRITTEN_BYTES;
    return plain_kind == KIND_STRING ? WRITTEN_STRING : WRITTEN_RECORD;
}

/* Each argument may be NULL. */
static ConnectType *type_new(const char *plain_name, const char *logical_name, const json_t *parameters)
{
    ConnectType *type = g_new0(ConnectType, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(PLAIN_TYPES); i++)
        if (g_strcmp0(PLAIN_TYPES[i].name, plain_name) == 0)
            type->plain_kind = PLAIN_TYPES[i].kind;

    /* Connect's logical types all have a dot in their names, unlike Avro's. */
    if (logical_name && strchr(logical_name, '.'))
        type->logical = logical_type_find(logical_name, find_written_as(type->plain_kind));
    type->scale = g_ascii_strtoll(json_text(parameters, "scale") ?: "0", NULL, 10);
    return type;
}

static void add_field(ConnectType *type, const char *name, ConnectType *field)
{
    if (!type->fields)
        type->fields = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)connect_type_free);
    g_hash_table_insert(type->fields, g_strdup(name), field);
}

/* A default may be an integer that is too large for jansson, or have a NUL. */
static json_t *parse_schema(const char *text)
{
    return json_loads(text, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
}

static ConnectType *read_connect_schema(const json_t *schema)
{
    ConnectType *type = type_new(json_text(schema, "type"), json_text(schema, "name"), json_get(schema, "parameters"));
    json_each (field, json_get(schema, "fields"))
        add_field(type, json_text(field, "field") ?: "", read_connect_schema(field));

    /* A map is an object only if its keys are strings. Any other is an array of pairs. */
    const json_t *items = json_get(schema, "items");
    if (json_text_is(json_get(schema, "keys"), "type", "string"))
        items = json_get(schema, "values");
    if (items)
        type->items = read_connect_schema(items);
    return type;
}

ConnectType *connect_type_from_schema(const char *text)
{
    json_auto_t *schema = parse_schema(text);
    return read_connect_schema(schema);
}

typedef struct {
    const json_t *root;
    unsigned type_count;
} JsonSchemaReader;

/* Returns the schema that an optional value or a reference stands for. Any other is returned as it is. */
static const json_t *unwrap_json_schema(const JsonSchemaReader *reader, const json_t *schema)
{
    const json_t *choices = json_get(schema, "oneOf");
    if (json_array_size(choices) == 2 && json_text_is(json_array_get(choices, 0), "type", "null"))
        schema = json_array_get(choices, 1);

    const char *reference = json_text(schema, "$ref");
    if (reference && g_str_has_prefix(reference, "#/definitions/"))
        return json_get(json_get(reader->root, "definitions"), strrchr(reference, '/') + 1);
    return schema;
}

static ConnectType *read_json_schema(JsonSchemaReader *reader, const json_t *wrapped, unsigned depth)
{
    if (depth > MAX_SCHEMA_DEPTH || ++reader->type_count > MAX_SCHEMA_TYPES)
        return type_new(NULL, NULL, NULL);

    const json_t *schema = unwrap_json_schema(reader, wrapped);
    const char *plain_name = json_text(schema, "connect.type") ?: json_text(schema, "type");
    ConnectType *type = type_new(plain_name, json_text(schema, "title"), json_get(schema, "connect.parameters"));
    json_each_member (name, property, json_get(schema, "properties"))
        add_field(type, name, read_json_schema(reader, property, depth + 1));

    const json_t *items = json_get(schema, "items") ?: json_get(schema, "additionalProperties");
    if (json_is_object(items))
        type->items = read_json_schema(reader, items, depth + 1);
    return type;
}

ConnectType *connect_type_from_json_schema(const char *text)
{
    json_auto_t *schema = parse_schema(text);
    return read_json_schema(&(JsonSchemaReader){.root = schema}, schema, 0);
}

/* The kind that the values of a type get. `type` may be NULL. */
static JsonKind kind_of_type(const ConnectType *type)
{
    if (!type || type->plain_kind == KIND_NULL)
        return KIND_NULL;
    if (type->logical)
        return logical_type_kind(type->logical);
    return type->plain_kind == KIND_NESTED ? KIND_NESTED : type->plain_kind | KIND_SPELLED;
}

/* Adds the bytes or the decimal that a string has in base64. Returns false if it is not base64. */
static bool add_base64(const ConnectType *type, const Datum *string, DatumTree *tree)
{
    g_autofree uint8_t *bytes = g_malloc(string->text_size + 1);
    size_t size;
    if (sodium_base642bin(bytes, string->text_size, datum_text(string), string->text_size, NULL, &size, NULL,
                          sodium_base64_VARIANT_ORIGINAL) != 0)
        return false;

    logical_type_add_bytes(tree, type->logical, type->scale, bytes, size);
    return true;
}

/* Whether a scalar's text is the right one for its type, whose values need no conversion. */
static bool is_plain_value(const ConnectType *type, const Datum *scalar)
{
    bool is_number = scalar->kind & (KIND_INTEGER | KIND_DECIMAL);
    if (type->plain_kind & (KIND_REAL | KIND_DOUBLE))
        return is_number || datum_text_is(scalar, "NaN") || datum_text_is(scalar, "Infinity") ||
               datum_text_is(scalar, "-Infinity");

    /* With decimal.format=NUMERIC, a decimal is a plain number. */
    if (type->plain_kind == KIND_BYTES)
        return is_number && type->logical;
    return type->plain_kind == KIND_BOOLEAN && scalar->kind == KIND_BOOLEAN;
}

/* Adds a scalar of a known type. Returns false if it is not of that type. */
static bool add_typed_scalar(const ConnectType *type, const Datum *scalar, DatumTree *tree)
{
    const char *text = datum_text(scalar);
    if (type->plain_kind == KIND_INTEGER && scalar->kind == KIND_INTEGER)
        logical_type_add_integer(tree, type->logical, g_ascii_strtoll(text, NULL, 10));
    else if (type->plain_kind == KIND_STRING && scalar->kind == KIND_STRING)
        logical_type_add_string(tree, type->logical, text, scalar->text_size);
    else if (type->plain_kind == KIND_BYTES && scalar->kind == KIND_STRING)
        return add_base64(type, scalar, tree);
    else if (is_plain_value(type, scalar))
        datum_tree_add(tree, kind_of_type(type), text, scalar->text_size);
    else
        return false;
    return true;
}

static const ConnectType *find_member_type(const ConnectType *type, const Datum *member)
{
    if (!type)
        return NULL;
    if (type->fields)
        return g_hash_table_lookup(type->fields, datum_name(member));
    return type->items;
}

static bool add_container(const ConnectType *type, const Datum *container, DatumTree *tree, GError **error)
{
    unsigned index = datum_tree_open(tree, container->shape);
    datum_each(member, container)
    {
        datum_tree_name(tree, datum_name(member), member->name_size);
        if (!connect_type_apply(find_member_type(type, member), member, tree, error))
            return false;
    }

    datum_tree_close(tree, index);
    if (type)
        logical_type_finish_record(tree, type->logical, index);
    return true;
}

bool connect_type_apply(const ConnectType *type, const Datum *value, DatumTree *tree, GError **error)
{
    if (!datum_tree_check_limits(tree, 0, error))
        return false;

    bool is_typed = kind_of_type(type) != KIND_NULL;
    if (value->shape == DATUM_NULL) {
        datum_tree_add_null(tree, kind_of_type(type));
        return true;
    }
    if (value->shape == DATUM_SCALAR && !is_typed) {
        datum_tree_add(tree, value->kind, datum_text(value), value->text_size);
        return true;
    }

    if (value->shape != DATUM_SCALAR && (!is_typed || type->plain_kind == KIND_NESTED))
        return add_container(type, value, tree, error);
    if (value->shape == DATUM_SCALAR && add_typed_scalar(type, value, tree))
        return true;
    return fail(error, ERROR_DATA, "has a value in field \"%.100s\" that is not of the type in its schema",
                datum_name(value));
}

#include "worker/format/avro/avro_schema.h"

#include "common/base/json.h"

#include <string.h>

enum { UUID_BYTES = 16, DURATION_BYTES = 12 };

static const struct {
    const char *name;
    JsonKind kind;
} FORMS[] = {
    [AVRO_NULL] = {"null", KIND_NULL},
    [AVRO_BOOLEAN] = {"boolean", KIND_BOOLEAN | KIND_SPELLED},
    [AVRO_INT] = {"int", KIND_INTEGER | KIND_SPELLED},
    [AVRO_LONG] = {"long", KIND_INTEGER | KIND_SPELLED},
    [AVRO_FLOAT] = {"float", KIND_REAL | KIND_SPELLED},
    [AVRO_DOUBLE] = {"double", KIND_DOUBLE | KIND_SPELLED},
    [AVRO_BYTES] = {"bytes", KIND_BYTES | KIND_SPELLED},
    [AVRO_STRING] = {"string", KIND_STRING | KIND_SPELLED},
    [AVRO_RECORD] = {"record", KIND_NESTED},
    [AVRO_ENUM] = {"enum", KIND_STRING | KIND_SPELLED},
    [AVRO_ARRAY] = {"array", KIND_NESTED},
    [AVRO_MAP] = {"map", KIND_NESTED},
    [AVRO_FIXED] = {"fixed", KIND_BYTES | KIND_SPELLED},
    [AVRO_UNION] = {"union", KIND_NESTED},
};

struct AvroSchema {
    GPtrArray *types;    /* owns every AvroType */
    GHashTable *by_name; /* the named ones, by their full names */
    GStringChunk *names;
};

/* Where in a schema's text the parser is. */
typedef struct {
    AvroSchema *schema;
    const char *namespace; /* of the named type around it; empty for none */
    unsigned depth;
} Scope;

static const AvroType *parse_type(Scope scope, const json_t *json, GError **error);

static void type_free(void *data)
{
    AvroType *type = data;
    g_array_unref(type->members);
    g_free(type);
}

AvroSchema *avro_schema_new(void)
{
    AvroSchema *schema = g_new(AvroSchema, 1);
    *schema = (AvroSchema){
        .types = g_ptr_array_new_with_free_func(type_free),
        .by_name = g_hash_table_new(g_str_hash, g_str_equal),
        .names = g_string_chunk_new(1024),
    };
    return schema;
}

void avro_schema_free(AvroSchema *schema)
{
    g_ptr_array_unref(schema->types);
    g_hash_table_unref(schema->by_name);
    g_string_chunk_free(schema->names);
    g_free(schema);
}

static AvroType *add_type(AvroSchema *schema, AvroForm form)
{
    AvroType *type = g_new(AvroType, 1);
    *type = (AvroType){
        .form = form,
        .name = FORMS[form].name,
        .kind = FORMS[form].kind,
        .members = g_array_new(false, false, sizeof(AvroMember)),
    };
    g_ptr_array_add(schema->types, type);
    return type;
}

static void add_member(AvroSchema *schema, AvroType *parent, const char *name, const AvroType *type)
{
    AvroMember member = {
        .name = g_string_chunk_insert_const(schema->names, name),
        .name_size = strlen(name),
        .type = type,
    };
    g_array_append_val(parent->members, member);
}

/* Sets `*form` to the one called `name`. Returns false if there is none up to `last`. */
static bool find_form(const char *name, AvroForm last, AvroForm *form)
{
    for (*form = AVRO_NULL; *form <= last; (*form)++)
        if (strcmp(FORMS[*form].name, name) == 0)
            return true;
    return false;
}

/* Returns a name with its namespace in front, newly allocated. A name with a dot in it has its namespace already. */
static char *qualify(const char *namespace, const char *name)
{
    if (name[0] == '.')
        return g_strdup(name + 1);
    if (strchr(name, '.') || !*namespace)
        return g_strdup(name);
    return g_strconcat(namespace, ".", name, NULL);
}

/* Returns the type that a bare name stands for: a primitive, or a type that has been defined. */
static const AvroType *parse_name(Scope scope, const char *name, GError **error)
{
    AvroForm form;
    if (find_form(name, AVRO_STRING, &form))
        return add_type(scope.schema, form);

    g_autofree char *full_name = qualify(scope.namespace, name);
    const AvroType *type = g_hash_table_lookup(scope.schema->by_name, full_name);
    if (!type)
        type = g_hash_table_lookup(scope.schema->by_name, name);
    if (!type)
        error_set(error, ERROR_DATA, "the type \"%s\" is not defined", full_name);
    return type;
}

/* Gives a record, an enum or a fixed its name, and makes its namespace that of `scope`. */
static bool define_name(Scope *scope, AvroType *type, const json_t *json, GError **error)
{
    const char *name = json_text(json, "name");
    if (!name)
        return fail(error, ERROR_DATA, "a type of the kind %s has no name", type->name);

    AvroSchema *schema = scope->schema;
    g_autofree char *full_name = qualify(json_text(json, "namespace") ?: scope->namespace, name);
    char *kept_name = g_string_chunk_insert_const(schema->names, full_name);
    type->name = kept_name;
    g_hash_table_insert(schema->by_name, kept_name, type);

    const char *last_dot = strrchr(full_name, '.') ?: full_name;
    scope->namespace = g_string_chunk_insert_len(schema->names, full_name, last_dot - full_name);
    return true;
}

/* Reads a whole number from 0 up, which the text of a schema gives as a JSON real. Returns -1 for anything else. */
static int64_t read_count(const json_t *json)
{
    double number = json_number_value(json);
    if (!json_is_number(json) || number < 0 || number > INT32_MAX || number != (double)(int64_t)number)
        return -1;
    return (int64_t)number;
}

static bool parse_fields(Scope scope, AvroType *record, const json_t *fields, GError **error)
{
    if (!json_is_array(fields))
        return fail(error, ERROR_DATA, "the record %s has no list of fields", record->name);

    json_auto_t *seen = json_object();
    json_each (field, fields) {
        const char *name = json_text(field, "name");
        if (!name || json_get(seen, name))
            return fail(error, ERROR_DATA, "field %zu of the record %s has no name of its own", field_index + 1,
                        record->name);
        json_object_set_new(seen, name, json_true());

        const AvroType *type = parse_type(scope, json_get(field, "type"), error);
        if (!type)
            return false;
        add_member(scope.schema, record, name, type);
    }
    return true;
}

static bool parse_symbols(Scope scope, AvroType *enumeration, const json_t *symbols, GError **error)
{
    json_each (symbol, symbols) {
        if (!json_is_string(symbol))
            return fail(error, ERROR_DATA, "the enum %s has a symbol that is no string", enumeration->name);
        add_member(scope.schema, enumeration, json_string_value(symbol), NULL);
    }
    return true;
}

static const AvroType *parse_union(Scope scope, const json_t *branches, GError **error)
{
    AvroType *type = add_type(scope.schema, AVRO_UNION);
    type->kind = KIND_NULL;

    unsigned value_branches = 0;
    json_each (json, branches) {
        const AvroType *branch = parse_type(scope, json, error);
        if (!branch)
            return NULL;
        if (branch->form == AVRO_UNION) {
            error_set(error, ERROR_DATA, "a union is directly inside another");
            return NULL;
        }

        add_member(scope.schema, type, branch->name, branch);
        if (branch->form != AVRO_NULL) {
            value_branches++;
            type->kind = branch->kind;
        }
    }

    type->wraps_values = value_branches > 1;
    if (type->wraps_values)
        type->kind = KIND_NESTED;
    return type;
}

/* Returns the logical type `name` if it can annotate `type`, and otherwise NULL. */
static const LogicalType *find_logical_type(const AvroType *type, const char *name)
{
    switch (type->form) {
    case AVRO_INT:
    case AVRO_LONG:
        return logical_type_find(name, WRITTEN_INTEGER);
    case AVRO_STRING:
        return logical_type_find(name, WRITTEN_STRING);
    case AVRO_RECORD:
        return logical_type_find(name, WRITTEN_RECORD);
    case AVRO_BYTES:
    case AVRO_FIXED:
        break;
    default:
        return NULL;
    }

    const LogicalType *logical = logical_type_find(name, WRITTEN_BYTES);
    if (!logical || logical->kind == KIND_DECIMAL)
        return logical;
    size_t wanted_size = logical->kind == KIND_UUID ? UUID_BYTES : DURATION_BYTES;
    return type->size == wanted_size ? logical : NULL;
}

/* Sets a decimal's scale. Returns false if the schema gives none that is valid. */
static bool read_scale(AvroType *type, const json_t *json)
{
    /* Only Kafka Connect's scale may be negative. */
    const char *connect_scale = json_text(json_get(json, "connect.parameters"), "scale");
    if (connect_scale)
        return g_ascii_string_to_signed(connect_scale, 10, INT32_MIN, INT32_MAX, &type->scale, NULL);

    if (json_get(json, "scale"))
        type->scale = read_count(json_get(json, "scale"));
    int64_t precision = read_count(json_get(json, "precision"));
    return precision > 0 && type->scale >= 0 && type->scale <= precision;
}

/* Gives a type its logical type. The specification has one that is unknown or invalid ignored. */
static void annotate(AvroType *type, const json_t *json)
{
    const char *name = json_text(json, "logicalType");
    const LogicalType *logical = find_logical_type(type, json_text(json, "connect.name"));
    if (!logical)
        logical = find_logical_type(type, name);

    type->is_big_decimal = type->form == AVRO_BYTES && g_strcmp0(name, "big-decimal") == 0;
    if (type->is_big_decimal)
        logical = find_logical_type(type, "decimal");

    bool needs_scale = logical && logical->kind == KIND_DECIMAL && type->form != AVRO_RECORD && !type->is_big_decimal;
    if (!logical || (needs_scale && !read_scale(type, json)))
        return;

    type->logical = logical;
    type->kind = logical_type_kind(logical);
}

/* Reads what a record, an enum, an array or a map holds. */
static bool parse_contents(Scope scope, AvroType *type, const json_t *json, GError **error)
{
    switch (type->form) {
    case AVRO_RECORD:
        return parse_fields(scope, type, json_get(json, "fields"), error);
    case AVRO_ENUM:
        return parse_symbols(scope, type, json_get(json, "symbols"), error);
    case AVRO_ARRAY:
        type->items = parse_type(scope, json_get(json, "items"), error);
        return type->items != NULL;
    case AVRO_MAP:
        type->items = parse_type(scope, json_get(json, "values"), error);
        return type->items != NULL;
    default:
        return true;
    }
}

/* Parses a type that is written as an object, and has the given form. */
static const AvroType *parse_definition(Scope scope, AvroForm form, const json_t *json, GError **error)
{
    AvroType *type = add_type(scope.schema, form);
    bool is_named = form == AVRO_RECORD || form == AVRO_ENUM || form == AVRO_FIXED;
    if (is_named && !define_name(&scope, type, json, error))
        return NULL;

    if (form == AVRO_FIXED) {
        int64_t size = read_count(json_get(json, "size"));
        if (size < 0) {
            error_set(error, ERROR_DATA, "the fixed type %s has no valid size", type->name);
            return NULL;
        }
        type->size = (size_t)size;
    }

    annotate(type, json);
    if (!parse_contents(scope, type, json, error))
        return NULL;
    return type;
}

static const AvroType *parse_type(Scope scope, const json_t *json, GError **error)
{
    if (++scope.depth > DATUM_MAX_DEPTH) {
        error_set(error, ERROR_DATA, "its types are nested more than %d levels deep", DATUM_MAX_DEPTH);
        return NULL;
    }

    if (json_is_string(json))
        return parse_name(scope, json_string_value(json), error);
    if (json_is_array(json))
        return parse_union(scope, json, error);
    if (!json_is_object(json)) {
        error_set(error, ERROR_DATA, "a type is missing, or is neither a name, a list nor an object");
        return NULL;
    }

    /* An error, which only a protocol declares, is a record by another word. */
    if (json_text_is(json, "type", "error"))
        return parse_definition(scope, AVRO_RECORD, json, error);

    AvroForm form;
    if (find_form(json_text(json, "type") ?: "", AVRO_FIXED, &form))
        return parse_definition(scope, form, json, error);
    return parse_type(scope, json_get(json, "type"), error);
}

const AvroType *avro_schema_parse(AvroSchema *schema, const char *text, size_t size, GError **error)
{
    /* A default may be an integer that is too large for jansson, or bytes that are written with \u0000. */
    json_error_t problem;
    json_auto_t *json = json_loadb(text, size, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &problem);
    if (!json) {
        error_set(error, ERROR_DATA, "it is not valid JSON, at byte %d", problem.position);
        return NULL;
    }
    return parse_type((Scope){.schema = schema, .namespace = ""}, json, error);
}

#include "worker/connectors/kafka/debezium.h"

#include "worker/format/datum/datum_json.h"
#include "worker/format/datum/datum_row.h"
#include "worker/format/json/json_escape.h"

#include <string.h>

#define PLACEHOLDER "__debezium_unavailable_value"

/* The placeholder, as it comes in each type of scalar. */
static const char *const PLACEHOLDER_SPELLINGS[] = {
    PLACEHOLDER,
    "\\x5f5f646562657a69756d5f756e617661696c61626c655f76616c7565", /* bytes */
    "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==",                    /* bytes, in JSON that has no schema */
    "b68a35a7-17ad-35b3-af2a-ae46edb4545a",                        /* a uuid, which is made from its MD5 */
    "{\"" PLACEHOLDER "\":\"" PLACEHOLDER "\"}",                   /* an hstore that is written as JSON */
};

bool debezium_is_event(const Datum *value)
{
    const Datum *source = datum_get(value, "source");
    return datum_get(value, "op") && source && source->shape == DATUM_OBJECT &&
           (datum_get(value, "after") || datum_get(value, "before"));
}

/* Whether an array has a number or a time for each byte of the placeholder. */
static bool spells_placeholder_bytes(const Datum *array)
{
    if (array->span != 1 + strlen(PLACEHOLDER))
        return false;

    const char *byte = PLACEHOLDER;
    datum_each(element, array)
    {
        bool is_number = element->kind & (KIND_INTEGER | KIND_DECIMAL | KIND_REAL | KIND_DOUBLE);
        double value = is_number ? g_ascii_strtod(datum_text(element), NULL) : (double)element->time_units;
        if (value != *byte++)
            return false;
    }
    return true;
}

static bool is_placeholder(const Datum *value)
{
    if (value->shape == DATUM_SCALAR) {
        for (size_t i = 0; i < G_N_ELEMENTS(PLACEHOLDER_SPELLINGS); i++)
            if (value->text_size >= strlen(PLACEHOLDER) && datum_text_is(value, PLACEHOLDER_SPELLINGS[i]))
                return true;
        return false;
    }

    /* An array or a map has it as its only element, and a geometry as its bytes. */
    const Datum *geometry = datum_get(value, "wkb");
    if (geometry)
        return is_placeholder(geometry);
    if (value->span == 2)
        return is_placeholder(value + 1);
    return value->shape == DATUM_ARRAY && spells_placeholder_bytes(value);
}

/* Whether the collection's key is that of the message, but for fields that the setting `add` gives. */
static bool has_key_of_message(const MessageRows *rows)
{
    size_t own_count = 0;
    json_each (field, rows->key)
        own_count += !json_get(rows->add, json_string_value(field));

    /* The message's key may itself be an added field, and tells rows apart as well as its members do. */
    json_each (field, rows->key)
        if (metadata_kind_from_name(json_text(rows->add, json_string_value(field))) == METADATA_KEY)
            return own_count == 0;

    size_t member_count = 0;
    datum_each(member, rows->message_key)
    {
        if (!json_has_text(rows->key, datum_name(member)))
            return false;
        member_count++;
    }
    return member_count == own_count;
}

static bool has_key_fields(const MessageRows *rows)
{
    return rows->message_key && rows->message_key->shape == DATUM_OBJECT;
}

bool debezium_check_key(const MessageRows *rows, GError **error)
{
    if (!has_key_fields(rows) || has_key_of_message(rows))
        return true;

    json_auto_t *names = json_array();
    datum_each(member, rows->message_key) json_array_append_new(names, json_string(datum_name(member)));
    g_autofree char *list = json_join(names, ", ");
    return fail_setting(error, "key",
                        "must be the key of Debezium's messages, by which they delete rows. Set key: [%s]", list);
}

/* When a row's key changes, the delete and the create each have the other's key in a header. Returns the key in the
 * header `name` as JSON text, or NULL if there is none. */
static GString *read_key_header(const MessageRows *rows, const char *name)
{
    KafkaBytes header = metadata_find_header(rows->message, name);
    if (!header.data)
        return NULL;

    g_autoptr(DatumTree) tree = datum_tree_new();
    if (!datum_json_parse(tree, header.data, header.size, NULL))
        return NULL;

    const Datum *key = datum_tree_at(tree, 0);
    if (datum_get(key, "schema") && datum_get(key, "payload"))
        key = datum_get(key, "payload");
    return message_rows_format_key(rows, key);
}

/* Adds a field whose value is the JSON text `json`. */
static bool add_mark(MessageRows *rows, const char *name, const GString *json, GError **error)
{
    if (!datum_row_is_storable_json(json))
        json_records_set_parse_error(rows->records, "has a key with a character that PostgreSQL cannot store");
    if (!json_records_begin_field(rows->records, name, strlen(name), error))
        return false;

    json_records_set_value(rows->records, KIND_NESTED, json->str, json->len);
    return true;
}

/* Adds ROW_UNCHANGED for the placeholders in `after`. `moved_from` is the row's old key as JSON, or NULL. */
static bool mark_unchanged_fields(MessageRows *rows, const Datum *after, const GString *moved_from, GError **error)
{
    g_autoptr(GString) mark = g_string_new("{\"fields\":[");
    const char *separator = "";
    datum_each(field, after)
    {
        if (!is_placeholder(field))
            continue;
        g_string_append(mark, separator);
        json_escape_append_string(mark, datum_name(field), field->name_size);
        separator = ",";
    }
    g_string_append_c(mark, ']');

    g_autoptr(GString) header_key = read_key_header(rows, "__debezium.oldkey");
    const GString *old_key = moved_from ?: header_key;
    if (old_key)
        g_string_append_printf(mark, ",\"old_key\":%s", old_key->str);
    g_string_append_c(mark, '}');
    return add_mark(rows, ROW_UNCHANGED, mark, error);
}

/* Adds the fields of the message's key that the row lacks, such as the name of a shard or an excluded column. */
static bool add_key_fields(MessageRows *rows, GError **error)
{
    if (!has_key_fields(rows))
        return true;

    datum_each(field, rows->message_key)
    {
        if (json_records_has_field(rows->records, datum_name(field)))
            continue;
        if (!message_rows_add_field(rows, datum_name(field), field->name_size, field, error))
            return false;
    }
    return true;
}

static bool emit_row(MessageRows *rows, const Datum *after, const GString *moved_from, GError **error)
{
    bool has_placeholders = false;
    datum_each(field, after)
    {
        const char *name = datum_name(field);
        if (name[0] == '@' && g_strv_contains(SETTING_CHOICES(ROW_TOMBSTONE, ROW_TRUNCATE, ROW_UNCHANGED), name))
            json_records_set_parse_error(rows->records, "has a field called \"%s\", which is a reserved name", name);

        /* In JSON with no schema, a placeholder's own kind need not be that of the value. */
        Datum value = *field;
        if (is_placeholder(field)) {
            has_placeholders = true;
            value.shape = DATUM_NULL;
            if (!(field->kind & KIND_SPELLED))
                value.kind = KIND_NULL;
        }
        if (!message_rows_add_field(rows, name, field->name_size, value.shape == DATUM_NULL ? &value : field, error))
            return false;
    }

    if (!add_key_fields(rows, error))
        return false;
    if (has_placeholders && !mark_unchanged_fields(rows, after, moved_from, error))
        return false;
    return message_rows_end(rows, error);
}

/* Whether the object `image`, which may be NULL, has a value for each field of the key that `add` does not give. */
static bool has_whole_key(const MessageRows *rows, const Datum *image)
{
    json_each (field, rows->key)
        if (!json_get(rows->add, json_string_value(field)) && !datum_get(image, json_string_value(field)))
            return false;
    return true;
}

/* Emits an update or a delete whose message has no key, so that only `before` tells which row it is about. `after` is
 * NULL for a delete. */
static bool emit_by_old_row(MessageRows *rows, const Datum *before, const Datum *after, GError **error)
{
    if (!has_whole_key(rows, before))
        return message_rows_reject(rows,
                                   "has no key, and no old row to take one from. Give the source's table a primary "
                                   "key, or REPLICA IDENTITY FULL",
                                   error);
    if (!after)
        return message_rows_emit_delete(rows, before, NULL, error);

    g_autoptr(GString) old_key = message_rows_format_key(rows, before);
    g_autoptr(GString) new_key = message_rows_format_key(rows, after);
    if (g_string_equal(old_key, new_key))
        return emit_row(rows, after, NULL, error);

    if (!message_rows_emit_delete(rows, before, new_key, error))
        return false;
    return emit_row(rows, after, old_key, error);
}

static bool emit_delete(MessageRows *rows, const Datum *before, GError **error)
{
    g_autoptr(GString) new_key = read_key_header(rows, "__debezium.newkey");
    return message_rows_emit_delete(rows, before, new_key, error);
}

static bool emit_truncate(MessageRows *rows, bool is_ordered, GError **error)
{
    if (!is_ordered)
        return fail(error, ERROR_PERMANENT,
                    "%s%" G_GINT64_FORMAT " truncates the table, but nothing tells which events of the other "
                    "partitions came before it. Have Debezium take a new snapshot into a new topic, and load that into "
                    "an empty table. A topic with one partition has no such limit",
                    rows->label, (int64_t)rows->message->offset);

    g_autoptr(GString) mark = g_string_new("{}");
    if (!add_mark(rows, ROW_TRUNCATE, mark, error))
        return false;
    return message_rows_end(rows, error);
}

bool debezium_emit_event(MessageRows *rows, const Datum *value, bool is_ordered, GError **error)
{
    const Datum *operation = datum_get(value, "op");
    const Datum *before = datum_get(value, "before");
    const Datum *after = datum_get(value, "after");
    bool has_key = rows->message_key && rows->message_key->shape != DATUM_NULL;

    if (datum_text_is(operation, "m"))
        return true;
    if (datum_text_is(operation, "t"))
        return emit_truncate(rows, is_ordered, error);
    if (datum_text_is(operation, "d"))
        return has_key ? emit_delete(rows, before, error) : emit_by_old_row(rows, before, NULL, error);

    bool is_update = datum_text_is(operation, "u");
    if (!is_update && !datum_text_is(operation, "c") && !datum_text_is(operation, "r"))
        return message_rows_reject(rows,
                                   "is no change event of Debezium's, since it has no known \"op\". If the topic has "
                                   "plain rows, remove the setting envelope",
                                   error);
    if (!after || after->shape != DATUM_OBJECT)
        return message_rows_reject(rows, "has no row in \"after\", as an event of a relational database does", error);

    if (is_update && !has_key)
        return emit_by_old_row(rows, before, after, error);
    return emit_row(rows, after, NULL, error);
}

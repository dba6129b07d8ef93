#include "worker/connectors/kafka/debezium.h"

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

/* Returns the id by which the delete and the create of a changed key find each other, newly allocated. Both have the
 * same place in the database's log, which is in `source`. Their headers have each other's keys too, but not in the
 * types that the messages have. */
static char *format_move(const Datum *event)
{
    g_autoptr(GString) place = g_string_new(NULL);
    const Datum *source = datum_get(event, "source");
    if (source)
        datum_append_json(place, source);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, place->str, (gssize)place->len);
}

/* Returns format_move() if the message has the header `name`, which makes it half of a change of key. Else NULL. */
static char *find_move(const MessageRows *rows, const Datum *event, const char *name)
{
    if (!metadata_find_header(rows->message, name).data)
        return NULL;
    return format_move(event);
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

/* Whether a field's null may stand for an array or a number that has not changed; see debezium.h. */
static bool is_doubtful_null(const Datum *event, const Datum *field, bool is_moved)
{
    bool may_lack_placeholder = field->kind == KIND_NULL || field->kind & (KIND_NESTED | KIND_DECIMAL);
    if (field->shape != DATUM_NULL || !may_lack_placeholder)
        return false;
    if (!datum_text_is(datum_get(datum_get(event, "source"), "connector"), "postgresql"))
        return false;

    /* An update that has the old row leaves nothing out. */
    return is_moved || (datum_text_is(datum_get(event, "op"), "u") && !datum_get(event, "before"));
}

/* Appends a field's name to the elements of a JSON array. */
static void append_name(GString *list, const Datum *field)
{
    if (list->len > 0)
        g_string_append_c(list, ',');
    json_escape_append_string(list, datum_name(field), field->name_size);
}

/* Adds ROW_UNCHANGED for the fields that the event's row does not tell. `move` is from format_move(), or NULL. */
static bool mark_unchanged_fields(MessageRows *rows, const Datum *event, const char *move, GError **error)
{
    g_autoptr(GString) fields = g_string_new(NULL);
    g_autoptr(GString) nulls = g_string_new(NULL);
    const Datum *after = datum_get(event, "after");
    datum_each(field, after)
    {
        bool is_doubtful = is_doubtful_null(event, field, move != NULL);
        if (is_doubtful)
            append_name(nulls, field);
        if (is_doubtful || is_placeholder(field))
            append_name(fields, field);
    }

    g_autoptr(GString) mark = g_string_new(NULL);
    g_string_printf(mark, "{\"fields\":[%s],\"nulls\":[%s]", fields->str, nulls->str);
    if (move)
        g_string_append_printf(mark, ",\"move\":\"%s\"", move);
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

/* Emits the new row of an event. `move` is from format_move() if the row had another key before, and otherwise NULL. */
static bool emit_row(MessageRows *rows, const Datum *event, const char *move, GError **error)
{
    bool lacks_values = false;
    const Datum *after = datum_get(event, "after");
    datum_each(field, after)
    {
        const char *name = datum_name(field);
        if (name[0] == '@' && g_strv_contains(SETTING_CHOICES(ROW_TOMBSTONE, ROW_TRUNCATE, ROW_UNCHANGED), name))
            json_records_set_parse_error(rows->records, "has a field called \"%s\", which is a reserved name", name);

        lacks_values |= is_doubtful_null(event, field, move != NULL);

        /* In JSON with no schema, a placeholder's own kind need not be that of the value. */
        Datum value = *field;
        if (is_placeholder(field)) {
            lacks_values = true;
            value.shape = DATUM_NULL;
            if (!(field->kind & KIND_SPELLED))
                value.kind = KIND_NULL;
        }
        if (!message_rows_add_field(rows, name, field->name_size, value.shape == DATUM_NULL ? &value : field, error))
            return false;
    }

    if (!add_key_fields(rows, error))
        return false;
    if (lacks_values && !mark_unchanged_fields(rows, event, move, error))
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

/* Emits an update or a delete whose message has no key, so that only `before` tells which row it is about. */
static bool emit_by_old_row(MessageRows *rows, const Datum *event, GError **error)
{
    const Datum *before = datum_get(event, "before");
    if (!has_whole_key(rows, before))
        return message_rows_reject(rows,
                                   "has no key, and no old row to take one from. Give the source's table a primary "
                                   "key, or REPLICA IDENTITY FULL",
                                   error);
    if (datum_text_is(datum_get(event, "op"), "d"))
        return message_rows_emit_delete(rows, before, NULL, error);

    g_autoptr(GString) old_key = message_rows_format_key(rows, before);
    g_autoptr(GString) new_key = message_rows_format_key(rows, datum_get(event, "after"));
    if (g_string_equal(old_key, new_key))
        return emit_row(rows, event, NULL, error);

    g_autofree char *move = format_move(event);
    if (!message_rows_emit_delete(rows, before, move, error))
        return false;
    return emit_row(rows, event, move, error);
}

static bool emit_delete(MessageRows *rows, const Datum *event, GError **error)
{
    g_autofree char *move = find_move(rows, event, "__debezium.newkey");
    return message_rows_emit_delete(rows, datum_get(event, "before"), move, error);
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
    const Datum *after = datum_get(value, "after");
    bool has_key = rows->message_key && rows->message_key->shape != DATUM_NULL;

    if (datum_text_is(operation, "m"))
        return true;
    if (datum_text_is(operation, "t"))
        return emit_truncate(rows, is_ordered, error);
    if (datum_text_is(operation, "d"))
        return has_key ? emit_delete(rows, value, error) : emit_by_old_row(rows, value, error);

    bool is_update = datum_text_is(operation, "u");
    if (!is_update && !datum_text_is(operation, "c") && !datum_text_is(operation, "r"))
        return message_rows_reject(rows,
                                   "is no change event of Debezium's, since it has no known \"op\". If the topic has "
                                   "plain rows, remove the setting envelope",
                                   error);
    if (!after || after->shape != DATUM_OBJECT)
        return message_rows_reject(rows, "has no row in \"after\", as an event of a relational database does", error);

    if (is_update && !has_key)
        return emit_by_old_row(rows, value, error);

    g_autofree char *move = find_move(rows, value, "__debezium.oldkey");
    return emit_row(rows, value, move, error);
}

#include "worker/format/datum/datum_row.h"

#include "worker/format/inferred_type.h"
#include "worker/format/json/json_escape.h"
#include "worker/format/utf8.h"

static bool is_storable_text(const char *text, size_t size)
{
    return !memchr(text, '\0', size) && utf8_is_valid(text, size);
}

bool datum_row_is_storable_json(const GString *json)
{
    return is_storable_text(json->str, json->len) && !json_escape_find_bad(json->str, json->str + json->len);
}

/* Gives the open field the value in `text`, which has bad characters, if the batch repairs those. */
static void repair_or_reject(JsonRecords *records, JsonKind kind, GString *text)
{
    Batch *batch = json_records_batch(records);
    if (!batch->repairs) {
        json_records_set_parse_error(records,
                                     "has a NUL character or text that is not UTF-8 in field \"%s\", which PostgreSQL "
                                     "cannot store. To have it replaced, set bad_characters: replace",
                                     json_records_field_name(records));
        return;
    }

    batch->accumulator->repairs += utf8_repair(text);
    if (kind == KIND_NESTED)
        json_escape_repair(text, true, &batch->accumulator->repairs);
    json_records_set_value(records, kind, text->str, text->len);
}

static void set_scalar(JsonRecords *records, const Datum *scalar, GString *scratch)
{
    const char *text = datum_text(scalar);
    if (scalar->is_unfit) {
        json_records_set_parse_error(records, "has a value in field \"%s\" that the type %s cannot hold",
                                     json_records_field_name(records), field_type_of((int)scalar->kind));
        return;
    }
    if (!(scalar->kind & KIND_STRING) || is_storable_text(text, scalar->text_size)) {
        json_records_set_value(records, scalar->kind, text, scalar->text_size);
        return;
    }

    g_string_truncate(scratch, 0);
    g_string_append_len(scratch, text, scalar->text_size);
    repair_or_reject(records, scalar->kind, scratch);
}

static void set_nested(JsonRecords *records, const Datum *nested, GString *scratch)
{
    g_string_truncate(scratch, 0);
    datum_append_json(scratch, nested);

    if (datum_row_is_storable_json(scratch))
        json_records_set_value(records, KIND_NESTED, scratch->str, scratch->len);
    else
        repair_or_reject(records, KIND_NESTED, scratch);
}

bool datum_row_add_field(JsonRecords *records, const char *name, size_t name_size, const Datum *datum, GString *scratch,
                         GError **error)
{
    if (!json_records_begin_field(records, name, name_size, error))
        return false;
    if (json_records_has_parse_error(records))
        return true;

    if (datum->shape == DATUM_NULL)
        json_records_set_typed_null(records, datum->kind);
    else if (datum->shape == DATUM_SCALAR)
        set_scalar(records, datum, scratch);
    else
        set_nested(records, datum, scratch);
    return true;
}

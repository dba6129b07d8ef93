#include "worker/format/csv/csv_dialect.h"

CsvDialect *csv_dialect_new(char delimiter)
{
    CsvDialect *dialect = g_new0(CsvDialect, 1);
    dialect->delimiter = delimiter;
    dialect->names = g_ptr_array_new_with_free_func(g_free);
    return dialect;
}

void csv_dialect_free(CsvDialect *dialect)
{
    g_ptr_array_unref(dialect->names);
    g_free(dialect->notations);
    g_free(dialect);
}

void csv_dialect_add_names(CsvDialect *dialect, const json_t *names)
{
    json_each (name, names)
        g_ptr_array_add(dialect->names, g_strdup(json_string_value(name)));
}

json_t *csv_dialect_to_json(const CsvDialect *dialect)
{
    json_t *names = json_array();
    json_t *notations = json_array();
    for (unsigned i = 0; i < dialect->names->len; i++) {
        json_array_append_new(names, json_string(dialect->names->pdata[i]));
        json_array_append_new(notations, json_integer(dialect->notations[i]));
    }

    json_t *json = json_object();
    json_object_set_new(json, "delimiter", json_stringn(&dialect->delimiter, 1));
    json_object_set_new(json, "names", names);
    json_object_set_new(json, "header", json_integer(dialect->header_line));
    json_object_set_new(json, "title", json_integer(dialect->title_count));
    json_object_set_new(json, "padded", json_boolean(dialect->is_padded));
    json_object_set_new(json, "readings", notations);
    return json;
}

CsvDialect *csv_dialect_from_json(const json_t *json)
{
    CsvDialect *dialect = csv_dialect_new(json_text(json, "delimiter")[0]);
    csv_dialect_add_names(dialect, json_get(json, "names"));
    dialect->header_line = json_int(json, "header");
    dialect->title_count = json_int(json, "title");
    dialect->is_padded = json_flag(json, "padded");

    const json_t *notations = json_get(json, "readings");
    dialect->notations = g_new(Notation, dialect->names->len);
    for (unsigned i = 0; i < dialect->names->len; i++)
        dialect->notations[i] = (Notation)json_integer_value(json_array_get(notations, i));

    return dialect;
}

CsvParser *csv_dialect_new_parser(const CsvDialect *dialect, int64_t first_line, CsvRecordHandler handler,
                                  void *context)
{
    CsvParser *parser = csv_parser_new(dialect->delimiter, first_line, handler, context);
    if (dialect->is_padded)
        csv_parser_drop_padding(parser);
    return parser;
}

#include "worker/query/query_fields.h"

#include <string.h>

#include "common/db/sql.h"
#include "worker/query/query_fields.sql.h"

static void free_field(void *data)
{
    QueryField *field = data;
    g_free(field->name);
    g_free(field->sql);
    g_free(field->type);
    g_free(field);
}

/* Adds a field to the list. Takes over `sql`. */
static void add_field(GPtrArray *fields, const char *name, char *sql, const char *type)
{
    QueryField *field = g_new(QueryField, 1);
    field->name = g_strdup(name);
    field->sql = sql;
    field->type = g_strdup(type);
    g_ptr_array_add(fields, field);
}

const QueryField *query_fields_find(const GPtrArray *fields, const char *name)
{
    list_each (const QueryField, field, fields)
        if (strcmp(field->name, name) == 0)
            return field;
    return NULL;
}

/* Returns a type's name without its modifier, newly allocated: numeric for numeric(5,2). Since a bare `char` means
 * char(1), the answer for char(3) is bpchar, which has any length. */
static char *remove_modifier(const char *type)
{
    g_autoptr(GRegex) modifier = g_regex_new("(^char(acter)?\\s*)?\\(.*\\)", G_REGEX_CASELESS, 0, NULL);
    g_autofree char *base = g_regex_replace_literal(modifier, type, -1, 0, "", 0, NULL);
    if (base[0] == '\0')
        return g_strdup("bpchar");
    return g_steal_pointer(&base);
}

/* Returns SQL for the SQL `text` as a `type`, which fails where that would round or cut it. Newly allocated. */
static char *write_exact_cast(const char *text, const char *type)
{
    g_autofree char *base = remove_modifier(type);
    if (strcmp(base, type) == 0)
        return g_strdup_printf("%s::%s", text, type);
    return sql_template(SQL_EXACT_CAST, "text", text, "type", type, "base", base);
}

const char *query_fields_built_in_type(const SourceColumn *column)
{
    json_each (candidate, column->types) {
        /* A type that is not built in is named with its schema, and so has a dot before any modifier. */
        const char *type = json_string_value(candidate);
        bool has_schema = strcspn(type, ".") < strcspn(type, "(");
        if (!has_schema)
            return type;
    }
    return "text";
}

GPtrArray *query_fields_of_columns(const Query *query, const Stream *stream)
{
    GPtrArray *fields = g_ptr_array_new_with_free_func(free_field);
    list_each (const SourceColumn, column, stream->columns) {
        g_autofree char *quoted_name = sql_quote_ident(column->name);
        const char *declared_type = json_text(query->declared_types, column->name);
        if (declared_type) {
            g_autofree char *text = g_strconcat(quoted_name, "::text", NULL);
            add_field(fields, column->name, write_exact_cast(text, declared_type), declared_type);
        } else {
            const char *type = query_fields_built_in_type(column);
            add_field(fields, column->name, g_strdup_printf("%s::%s", quoted_name, type), type);
        }
    }
    return fields;
}

const char *query_fields_declared_type(const Query *query, const Stream *stream, const char *name)
{
    const char *type = json_text(query->declared_types, name);
    if (type)
        return type;

    const DeclaredField *declared = stream_find_declared(stream, name);
    if (declared)
        return declared->type;
    return NULL;
}

/* Returns SQL for the field `name` of a record as a `type` or, if that is NULL, as jsonb. Newly allocated. */
static char *write_record_field(const char *name, const char *type)
{
    g_autofree char *literal = sql_quote_literal(name);
    if (!type || strcmp(type, "jsonb") == 0)
        return g_strdup_printf("nullif(record->%s, 'null')", literal);
    if (strcmp(type, "text") == 0)
        return g_strdup_printf("(record->>%s)", literal);

    /* In a field that is not text, an empty string stands for null. */
    g_autofree char *text = g_strdup_printf("nullif(record->>%s, '')", literal);
    return write_exact_cast(text, type);
}

GPtrArray *query_fields_of_records(const Query *query, const Stream *stream, const json_t *inferred_types)
{
    json_auto_t *names = json_array();
    json_each_member (name, type, inferred_types)
        json_array_append_new(names, json_string(name));
    json_each (name, query->named_fields)
        if (!json_get(inferred_types, json_string_value(name)))
            json_array_append(names, name);

    GPtrArray *fields = g_ptr_array_new_with_free_func(free_field);
    json_each (entry, names) {
        const char *name = json_string_value(entry);
        const char *type = query_fields_declared_type(query, stream, name);
        if (!type)
            type = json_text(inferred_types, name);
        add_field(fields, name, write_record_field(name, type), type);
    }
    return fields;
}

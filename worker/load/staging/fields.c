#include "worker/load/staging/fields.h"

#include "common/config/mask.h"
#include "common/db/sql.h"
#include "worker/load/staging/fields.sql.h"
#include "worker/load/staging/misfit.h"
#include "worker/load/staging/staging.h"

char *field_default_sql(const json_t *declaration)
{
    /* A string stands for its content, and an array or an object for its JSON. */
    const json_t *default_value = json_get(declaration, "default");
    g_autofree char *text = json_scalar_text(default_value);
    if (!text)
        text = json_format(default_value);

    g_autofree char *literal = sql_quote_literal(text);
    return g_strconcat(literal, "::text", NULL);
}

/* Adds the column for a field, as columns_add() does, under the name that the settings of `collection` give it. With a
 * NULL `collection` the field keeps its name. Fails if another field has taken the name. */
static Column *add_field(GPtrArray *columns, const Collection *collection, const char *field, const Column *like,
                         char *value, GError **error)
{
    g_autofree char *name = collection_column_name(collection, field);
    const Column *namesake = columns_find(columns, name);
    if (namesake) {
        g_free(value);
        error_set(error, ERROR_DATA, "the fields \"%s\" and \"%s\" would both be the column \"%s\"", namesake->field,
                  field, name);
        return NULL;
    }

    Column *column = columns_add(columns, name, like, value);
    column->field = g_strdup(field);
    return column;
}

/* Gives a column the type of `declared`. If that is another type, its values will have to be cast from their text. */
static void set_declared_type(Column *column, const Column *declared)
{
    if (strcmp(column->type, declared->type) != 0)
        g_clear_pointer(&column->value, g_free);

    column_set_type(column, declared);
    column->is_declared = true;
    column->is_inferred = false;
}

GPtrArray *fields_of_staging(const TableLoad *load, GError **error)
{
    const Collection *collection = load->collection;
    g_autoptr(GPtrArray) staged_columns = columns_of_table(load->db, load->staging->table, error);
    if (!staged_columns)
        return NULL;
    g_autoptr(GPtrArray) declared_types =
        columns_of_declaration(load->db, collection->declared_columns, "columns", error);
    if (!declared_types)
        return NULL;

    g_autoptr(GPtrArray) columns = columns_new();
    columns_each (staged, staged_columns) {
        Column *column = add_field(columns, collection, staged->name, staged, g_strdup(staged->value), error);
        if (!column)
            return NULL;
        if (misfits_occur_in_field(load, staged->name))
            misfits_include_in_column(column, staged->name);
    }

    json_each_member (field, declaration, collection->declared_columns) {
        /* A default for a field that the source lacks makes a column with the same value in every row. */
        Column *column;
        if (json_get(declaration, "default") && !columns_find(staged_columns, field))
            column = add_field(columns, collection, field, NULL, field_default_sql(declaration), error);
        else
            column = columns_require(columns, field, "columns", error);
        if (!column)
            return NULL;

        const Column *declared_type = columns_find(declared_types, field);
        if (declared_type)
            set_declared_type(column, declared_type);
    }
    return g_steal_pointer(&columns);
}

static bool has_untyped_rows(const TableLoad *load)
{
    const ReadOutcome *outcome = load->session->outcome;
    return outcome && outcome->merged->has_untyped_rows;
}

/* Gives the column of a JSON field the SQL that reads it. A record is either spread over typed columns, or whole in
 * STAGING_RECORD; see layout.h. */
static void set_field_sql(Column *column, const TableLoad *load, const Records *records)
{
    g_autofree char *field = sql_quote_literal(column->field);
    g_autofree char *text_in_record = g_strdup_printf("(" STAGING_RECORD "->>%s)", field);
    g_autofree char *json_in_record = g_strdup_printf("(" STAGING_RECORD "->%s)", field);

    const Column *staged = NULL;
    if (records->staged)
        staged = columns_find(records->staged, column->field);

    if (!staged) {
        column->text = g_steal_pointer(&text_in_record);
        column->json = g_steal_pointer(&json_in_record);
    } else if (has_untyped_rows(load)) {
        column->text = g_strdup_printf("coalesce(%s, %s)", staged->text, text_in_record);
        column->json = g_strdup_printf("coalesce(%s, %s)", staged->json, json_in_record);
    } else {
        /* Every value is in the typed column. If that has the right type, nothing need be cast. */
        column->text = g_strdup(staged->text);
        column->json = g_strdup(staged->json);
        if (strcmp(staged->type, column->type) == 0)
            column->value = g_strdup(staged->value);
    }
}

/* Changes a JSON field's SQL to give `default_json`, which is JSON text, where a record lacks the field. A field that
 * is there and is null stays null. */
static void apply_default(Column *column, const char *default_json)
{
    g_autofree char *literal = sql_quote_literal(default_json);
    g_autofree char *given_json = column->json;
    column->json = g_strdup_printf("coalesce(%s, %s)", given_json, literal);

    g_free(column->text);
    column->text = g_strdup_printf("(%s #>> '{}')", column->json);
}

void field_fill_absent(Column *column, const json_t *default_value)
{
    g_autofree char *default_json = json_format(default_value);
    apply_default(column, default_json);

    g_clear_pointer(&column->value, g_free);
    column->is_inferred = false;
    column->is_declared = true;
}

/* Passes a column's text through `pattern`, as {{text}}. Its values will then have to be cast from that text. */
static void rewrite_text(Column *column, const char *pattern)
{
    g_autofree char *old_text = column->text;
    column->text = sql_template(pattern, "text", old_text);
    g_clear_pointer(&column->value, g_free);
}

/* Changes a JSON field's SQL to follow what has been declared about the field, by the setting `columns` and by the
 * source. `user_declaration` may be NULL. The user's default goes before the source's. */
static void apply_declarations(Column *column, const json_t *user_declaration, const DeclaredField *source_declaration)
{
    const json_t *user_default = json_get(user_declaration, "default");
    if (user_default) {
        g_autofree char *default_json = json_format(user_default);
        apply_default(column, default_json);
    } else if (source_declaration->default_json) {
        apply_default(column, source_declaration->default_json);
    }

    if (source_declaration->empty_is_null)
        rewrite_text(column, "nullif({{text}}, '')");
    if (source_declaration->is_epoch_millis)
        rewrite_text(column, SQL_FROM_EPOCH_MILLIS);
}

/* The kind of a default from the settings. `value` is NULL if there is no default. */
static JsonKind kind_of_default(const json_t *value)
{
    if (!value)
        return KIND_NULL;
    if (json_is_integer(value))
        return KIND_INTEGER;
    if (json_is_real(value))
        return KIND_DECIMAL;
    if (json_is_boolean(value))
        return KIND_BOOLEAN;
    if (json_is_string(value))
        return KIND_STRING;
    return KIND_NESTED;
}

/* Unites `kinds` with those that a field has in {field: kinds}. KIND_NULL merely makes sure that the field is there. */
static void add_kinds(json_t *kinds_by_field, const char *field, int64_t kinds)
{
    int64_t united = json_int(kinds_by_field, field) | kinds;
    json_object_set_new(kinds_by_field, field, json_integer(united));
}

/* Adds the fields that the records have to `kinds_by_field`, and to Records.known for later runs. */
static void add_seen_kinds(json_t *kinds_by_field, const TableLoad *load, const Records *records)
{
    json_each (entry, records->seen) {
        const char *field = json_string_value(json_array_get(entry, 0));
        int64_t seen_kinds = json_integer_value(json_array_get(entry, 1));
        int64_t known_kinds = json_int(records->known, field);

        /* A dead letter is stored as JSON, and has lost the kinds that its values showed as cells of a file. */
        if (load_is_replay(load) && (known_kinds & KIND_SPELLED)) {
            add_kinds(kinds_by_field, field, known_kinds);
            continue;
        }

        add_kinds(kinds_by_field, field, seen_kinds);
        add_kinds(records->known, field, seen_kinds);
    }
}

/* Returns a new {field: kinds} with every field that is to be a column, in the order that the columns are to have. */
static json_t *gather_kinds(const TableLoad *load, const Records *records)
{
    json_t *kinds_by_field = json_object();

    if (records->is_from_source)
        list_each (const DeclaredField, declared, load->stream->declared)
            add_kinds(kinds_by_field, declared->name, KIND_NULL);

    add_seen_kinds(kinds_by_field, load, records);

    json_each_member (field, known_kinds, records->known) {
        int64_t kinds = records->merges_known_kinds ? json_integer_value(known_kinds) : KIND_NULL;
        add_kinds(kinds_by_field, field, kinds);
    }

    if (!records->is_from_source)
        return kinds_by_field;

    json_each_member (field, declaration, load->collection->declared_columns)
        add_kinds(kinds_by_field, field, kind_of_default(json_get(declaration, "default")));

    /* Until there is a record, the key's fields are all that a table can be made of. */
    if (!json_array_size(records->seen))
        json_each (field, load_key(load))
            add_kinds(kinds_by_field, json_string_value(field), KIND_NULL);
    return kinds_by_field;
}

/* Returns what the source declares about a field of the records. If it declares nothing, every member is unset. */
static const DeclaredField *find_source_declaration(const TableLoad *load, const Records *records, const char *field)
{
    static const DeclaredField NOTHING_DECLARED = {0};
    if (!records->is_from_source)
        return &NOTHING_DECLARED;
    return stream_find_declared(load->stream, field) ?: &NOTHING_DECLARED;
}

static bool is_key_field(const TableLoad *load, const char *field)
{
    return json_has_text(load->stream->key, field) || collection_has_in_key(load->collection, field);
}

/* Gives the column of a JSON field its type: that of `user_type`, or else `source_type`, or else the one that its kinds
 * imply. The first two may be NULL. */
static void choose_type(Column *column, const Column *user_type, const char *source_type)
{
    column->is_declared = user_type || source_type;
    column->is_inferred = !column->is_declared;
    if (user_type) {
        column_set_type(column, user_type);
        return;
    }

    /* A key's values are told apart by their spelling alone, as the cells of a file are. */
    int kinds = column->kinds;
    if (column->is_key)
        kinds |= KIND_SPELLED;

    const char *type = source_type ?: field_type_of(kinds);
    Column like = {.type = (char *)type, .base_type = (char *)type, .is_string = strcmp(type, "text") == 0};
    column_set_type(column, &like);
}

GPtrArray *fields_of_records(const TableLoad *load, const Records *records, GError **error)
{
    json_auto_t *kinds_by_field = gather_kinds(load, records);
    if (json_object_size(kinds_by_field) > MAX_INFERRED_FIELDS) {
        error_set(error, ERROR_DATA, "the records have more than %d different fields", MAX_INFERRED_FIELDS);
        return NULL;
    }

    /* The collection's settings say nothing about the records that a transformer gives. */
    const Collection *collection = NULL;
    const json_t *user_declarations = NULL;
    if (records->is_from_source) {
        collection = load->collection;
        user_declarations = collection->declared_columns;
    }
    g_autoptr(GPtrArray) user_types = columns_of_declaration(load->db, user_declarations, "columns", error);
    if (!user_types)
        return NULL;

    g_autoptr(GPtrArray) columns = columns_new();
    json_each_member (field, kinds, kinds_by_field) {
        if (collection && load->stream->is_filtered && collection_excludes(collection, field))
            continue;

        Column *column = add_field(columns, collection, field, NULL, NULL, error);
        if (!column)
            return NULL;
        column->is_json = true;
        column->kinds = (int)json_integer_value(kinds);
        column->is_key = is_key_field(load, field);

        /* The kinds that earlier runs have seen may be those of the raw values. */
        if (collection && column->kinds && !load->route->unnest && collection_find_mask(collection, field) != MASK_NONE)
            column->kinds = KIND_STRING | (column->kinds & KIND_SPELLED);

        const DeclaredField *source_declaration = find_source_declaration(load, records, field);
        choose_type(column, columns_find(user_types, field), source_declaration->type);
        set_field_sql(column, load, records);
        apply_declarations(column, json_get(user_declarations, field), source_declaration);
    }
    return g_steal_pointer(&columns);
}

json_t *fields_list_kinds(Db *db, const char *relation, GError **error)
{
    g_autofree char *sql = sql_template(SQL_LIST_FIELD_KINDS, "rows", relation);
    return db_get_json(db, sql, NULL, error);
}

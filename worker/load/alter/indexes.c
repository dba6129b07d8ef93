#include "worker/load/alter/indexes.h"

/* Returns why the table cannot have an index, or NULL if it may. `names` is from table_map_unchanged_fields(). Newly
 * allocated. */
static char *find_obstacle(const Table *table, const SourceIndex *index, const json_t *names)
{
    json_each (item, index->columns) {
        const char *field = json_string_value(item);
        const char *name = json_text(names, field);
        if (!name)
            return g_strdup_printf("its column \"%s\" is excluded, masked or transformed", field);
        if (strcmp(name, field) != 0)
            return g_strdup_printf("its column \"%s\" has another name here", field);
    }

    /* An expression may fail on rows that its own source has never seen. */
    const Route *route = table->load->route;
    if (index->has_expressions && (table->is_shared || route->is_shared || route->scope))
        return g_strdup("it has an expression, and the table has other writers");
    if (index->calls_own_functions)
        return g_strdup("it calls a function that the source defines");
    return NULL;
}

/* Returns an index's definition, with the types that the columns have here in place of the source's. A condition such
 * as status = 'open'::shop.status names one. Newly allocated. */
static char *translate_definition(const TableLoad *load, const SourceIndex *index, const GPtrArray *incoming)
{
    char *definition = g_strdup(index->definition);
    list_each (const SourceColumn, source_column, load->stream->columns) {
        const Column *column = columns_find(incoming, source_column->name);
        const char *source_type = json_string_value(json_array_get(source_column->types, 0));
        if (!column || !json_has_text(index->columns, column->name) || !strchr(source_type, '.'))
            continue;

        g_autofree char *escaped = g_regex_escape_string(source_type, -1);
        g_autofree char *pattern = g_strconcat("(?<=::)", escaped, "(?![\\w$])", NULL);
        g_autoptr(GRegex) cast = g_regex_new(pattern, 0, 0, NULL);
        g_autofree char *before = definition;
        definition = g_regex_replace_literal(cast, before, -1, 0, column->type, 0, NULL);
    }
    return definition;
}

Names *indexes_list_stale(const Table *table, const GPtrArray *incoming)
{
    /* Dead letters say nothing of how the source is now. */
    const TableLoad *load = table->load;
    if (json_array_size(table->record.indexes) == 0 || load_is_replay(load))
        return json_array();

    Names *stale = json_copy(table->record.indexes);
    if (!load->route->copies_indexes)
        return stale;

    json_auto_t *names = table_map_unchanged_fields(load, incoming);
    list_each (const SourceIndex, index, load->stream->indexes) {
        g_autofree char *obstacle = find_obstacle(table, index, names);
        g_autofree char *definition = translate_definition(load, index, incoming);
        if (!obstacle)
            json_remove_text(stale, definition);
    }
    return stale;
}

bool indexes_drop(Table *table, const Names *definitions, GError **error)
{
    if (json_array_size(definitions) == 0)
        return true;

    const TableLoad *load = table->load;
    if (!db_exec(load->db, "SELECT tidemark_load.drop_indexes($1, $2)", DB_ARGS(load->table, definitions), error))
        return fail_while(error, "dropping an index that the source no longer has");

    json_each (definition, definitions)
        json_remove_text(table->record.indexes, json_string_value(definition));
    return true;
}

static void notice_left_out(Table *table, const SourceIndex *index, const char *reason)
{
    g_autofree char *notice =
        g_strdup_printf("The index \"%s\" was left out of %s: %s.", index->name, table->load->label, reason);
    table_notice_once(table, notice);
}

static bool build_index(Table *table, const SourceIndex *index, const char *definition, GError **error)
{
    const TableLoad *load = table->load;
    json_auto_t *made = db_get_json(load->db, "SELECT tidemark_load.make_index($1, $2, $3)",
                                    DB_ARGS(load->table, index->name, definition), error);
    if (!made)
        return fail_while(error, "building the index \"%s\"", index->name);

    if (json_text_is(made, "outcome", "ours"))
        json_add_text(table->record.indexes, definition);
    else if (json_text_is(made, "outcome", "later"))
        table->record.lacks_indexes = true;
    else if (json_text_is(made, "outcome", "refused"))
        notice_left_out(table, index, json_text(made, "reason"));
    return true;
}

bool indexes_build(Table *table, const Rows *rows, GError **error)
{
    const TableLoad *load = table->load;
    if (load->run->range)
        return true;

    table->record.lacks_indexes = false;
    if (!load->route->copies_indexes)
        return true;

    json_auto_t *names = table_map_unchanged_fields(load, rows->columns);
    list_each (const SourceIndex, index, load->stream->indexes) {
        g_autofree char *obstacle = find_obstacle(table, index, names);
        if (obstacle) {
            notice_left_out(table, index, obstacle);
            continue;
        }

        g_autofree char *definition = translate_definition(load, index, rows->columns);
        if (!build_index(table, index, definition, error))
            return false;
    }
    return true;
}

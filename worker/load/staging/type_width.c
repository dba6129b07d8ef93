#include "worker/load/staging/type_width.h"

#include "worker/load/staging/type_width.sql.h"

/* The places in SourceColumn.types. */
enum { NARROW, WIDE };

static bool needs_wide_types(const Collection *collection)
{
    if (collection_writes_back(collection))
        return true;

    list_each (const Route, route, collection->routes)
        if (route->stages->len > 0 || route->is_shared || route->scope)
            return true;
    return false;
}

/* Adds to `fields` those of the stream that the route's table has in their wide type. */
static bool find_wide_columns(const TableLoad *load, const Stream *stream, Names *fields, GError **error)
{
    json_auto_t *types = db_get_json(load->db, SQL_LIST_TYPES, DB_ARGS(load->table), error);
    if (!types)
        return fail_while(error, "looking at the columns of %s", load->label);

    list_each (const SourceColumn, column, stream->columns) {
        g_autofree char *name = collection_column_name(load->collection, column->name);
        if (json_equal(json_get(types, name), json_array_get(column->types, WIDE)))
            json_add_text(fields, column->name);
    }
    return true;
}

bool type_width_choose(const TargetSession *session, GError **error)
{
    const Collection *collection = session->run->collection;
    Stream *stream = plan_stream(session->run->plan);
    if (!stream->has_narrow_types)
        return true;

    bool is_all_wide = needs_wide_types(collection);
    json_auto_t *wide_fields = json_array();
    list_each (const TableLoad, load, session->loads)
        if (!is_all_wide && !find_wide_columns(load, stream, wide_fields, error))
            return false;

    list_each (SourceColumn, column, stream->columns) {
        if (!json_array_get(column->types, WIDE))
            continue;

        bool is_declared = json_get(json_get(collection->declared_columns, column->name), "type") != NULL;
        bool is_wide = is_all_wide || is_declared || json_has_text(wide_fields, column->name);
        json_array_remove(column->types, is_wide ? NARROW : WIDE);
    }
    return true;
}

#include "worker/load/staging/source_types.h"

#include "worker/db/type_signature.h"
#include "worker/load/core/source_hash.h"

/* Returns the first load that takes its rows from `staging`, or NULL if there is none. */
static const TableLoad *find_first_load(const Staging *staging)
{
    list_each (const TableLoad, load, staging->session->loads)
        if (load->staging == staging)
            return load;
    return NULL;
}

/* Whether a condition or a projection does more with the column `name` than to pass it on. */
static bool is_computed_with(const Collection *collection, const char *name)
{
    list_each (const Route, route, collection->routes)
        if (route_mentions(route, name))
            return true;
    return false;
}

/* Whether the column's type would reach a table, so that it is worth making for that alone. */
static bool keeps_type(const TableLoad *load)
{
    list_each (const Route, route, load->collection->routes)
        if (route_has_transformer(route))
            return false;
    return !load_writes_back(load);
}

/* Returns a new {field: {column, layers, ...}} for the columns whose types the source has described. */
static json_t *list_described_columns(const TableLoad *load)
{
    json_t *described = json_object();
    list_each (const SourceColumn, column, load->stream->columns) {
        const char *own_type = json_string_value(json_array_get(column->types, 0));
        json_t *layers = json_get(load->stream->type_layers, own_type);
        if (!layers)
            continue;

        g_autofree char *name = collection_column_name(load->collection, column->name);
        bool is_declared = json_get(json_get(load->collection->declared_columns, column->name), "type") != NULL;
        bool is_operand = is_computed_with(load->collection, name);
        json_t *entry =
            json_pack("{ss sO sb sb}", "column", name, "layers", layers, "may_use_made",
                      !is_declared && !is_operand && keeps_type(load), "needs_enum", !is_declared && is_operand);
        json_object_set_new(described, column->name, entry);
    }
    return described;
}

/* Returns the result of tidemark_load.provide_types(). A stream with no enum and no domain costs no statement. */
static json_t *provide_types(const TableLoad *load, GError **error)
{
    json_auto_t *columns = list_described_columns(load);
    if (json_object_size(columns) == 0)
        return json_object();

    const Route *route = load->route;
    const TargetSession *session = load->session;
    g_autofree char *source = source_hash_compute(load);
    bool is_shared = route->is_shared || route->scope;
    bool may_alter = !session->is_preview && !load->run->verification;
    json_auto_t *request =
        json_pack("{ss ss? ss? ss? ss sb sb sb}", "source", source, "source_schema", load->stream->source_schema,
                  "schema", route->schema, "table", route->table, "collection", session->first_name, "is_shared",
                  is_shared, "may_alter", may_alter, "is_preview", session->is_preview);

    json_t *provided =
        db_get_json(load->db, "SELECT tidemark_load.provide_types($1, $2)", DB_ARGS(columns, request), error);
    if (!provided)
        error_add_context(error, "making the source's types in the target");
    return provided;
}

/* Tells the user what a column's type lacks. It is said on a complete read only, so that not every run repeats it. */
static void notice_losses(const RunContext *run, const json_t *provided)
{
    if (!run_is_complete_read(run))
        return;

    json_each (type, json_get(provided, "lacking")) {
        g_autofree char *notice =
            g_strdup_printf("The role may not create the type %s in the target, so its values arrive in a plainer "
                            "type. Grant it CREATE on the schema, or create the type yourself.",
                            json_string_value(type));
        json_add_text(run->plan->notices, notice);
    }
    json_each (check, json_get(provided, "lost_checks")) {
        g_autofree char *notice = g_strdup_printf("The check %s was left out, because it might refuse rows here that "
                                                  "the source has accepted.",
                                                  json_string_value(check));
        json_add_text(run->plan->notices, notice);
    }
}

/* Returns the first of a column's types that is built in, or that the target defines as the source does. The last type
 * is one that every server has. */
static const char *choose_by_signature(const SourceColumn *column, const json_t *source_signatures,
                                       const json_t *target_signatures)
{
    const char *type = NULL;
    json_each (candidate, column->types) {
        type = json_string_value(candidate);

        /* Only a type that is not built in has a schema. A dot after a parenthesis is part of a modifier. */
        bool is_built_in = strcspn(type, ".") >= strcspn(type, "(");
        if (is_built_in || json_equal(json_get(target_signatures, type), json_get(source_signatures, type)))
            break;
    }
    return type;
}

static json_t *find_target_signatures(const Staging *staging, GError **error)
{
    if (!staging->stream->type_signatures)
        return json_object();

    json_auto_t *columns = stream_encode_columns(staging->stream);
    return type_signature_find_all(staging->session->db, columns, error);
}

json_t *source_types_choose(const Staging *staging, Stream *stream, GError **error)
{
    const TableLoad *load = find_first_load(staging);
    json_auto_t *all_provided = load ? provide_types(load, error) : json_object();
    if (!all_provided)
        return NULL;
    json_auto_t *target_signatures = find_target_signatures(staging, error);
    if (!target_signatures)
        return NULL;

    json_t *types = json_object();
    json_auto_t *made_type_fields = json_array();
    list_each (const SourceColumn, column, stream->columns) {
        const json_t *provided = json_get(all_provided, column->name);
        const char *type = json_text(provided, "type");
        if (!provided)
            type = choose_by_signature(column, stream->type_signatures, target_signatures);
        else if (!type)
            type = json_string_value(json_array_get(column->types, json_array_size(column->types) - 1));
        json_object_set_new(types, column->name, json_string(type));

        if (json_flag(provided, "is_made"))
            json_array_append_new(made_type_fields, json_string(column->name));
        notice_losses(staging->session->run, provided);
    }

    if (json_array_size(made_type_fields) > 0)
        json_replace(&stream->made_type_fields, g_steal_pointer(&made_type_fields));
    return types;
}

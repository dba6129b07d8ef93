#include "worker/connectors/odbc/plan.h"

#include "common/db/sql.h"
#include "common/protocol/accumulator.h"
#include "worker/connectors/odbc/digest.h"
#include "worker/connectors/odbc/pages.h"
#include "worker/connectors/odbc/value.h"
#include "worker/connectors/odbc/window.h"

typedef struct {
    const ConnectorContext *source;
    Odbc *odbc;
    const OdbcRelation *relation;
    Plan *plan;
} Planner;

static const char *name_relation_setting(const ConnectorContext *source)
{
    return json_get(source->settings, "query") ? "query" : "table";
}

static OdbcRelation *describe_relation(const ConnectorContext *source, Odbc *odbc, GError **error)
{
    const char *query = json_text(source->settings, "query");
    g_autoptr(GError) problem = NULL;
    OdbcRelation *relation = query ? catalog_describe_query(odbc, query, &problem)
                                   : catalog_describe_table(odbc, json_text(source->settings, "table"), &problem);
    if (relation)
        return relation;

    if (error_setting(problem))
        g_propagate_error(error, g_steal_pointer(&problem));
    else
        error_blame_setting(error, problem, name_relation_setting(source), "cannot be read");
    return NULL;
}

static bool is_excluded(const Planner *planner, const char *name)
{
    return json_has_text(json_get(planner->source->settings, "exclude"), name);
}

/* A column that is read; or NULL. */
static const json_t *find_column(const Planner *planner, const char *name)
{
    return name && !is_excluded(planner, name) ? catalog_find_column(planner->relation->columns, name) : NULL;
}

static bool is_wanted(const Planner *planner, const char *name)
{
    const json_t *query = planner->source->query;
    return !json_flag(query, "pushdown") || !json_get(query, "fields") ||
           json_has_text(json_get(query, "fields"), name);
}

/* SQLite's timestamps may all have offsets. If `columns` keeps those, they need not take the slow way of misfits. */
static const char *choose_staged_type(const Planner *planner, const json_t *column)
{
    const json_t *declared = json_get(json_get(planner->source->settings, "columns"), json_text(column, "name"));
    bool keeps_offsets =
        json_text_is(declared, "type", "timestamptz") || json_text_is(declared, "type", "timestamp with time zone");
    bool may_have_offsets = odbc_dialect(planner->odbc) == DIALECT_SQLITE && json_text_is(column, "type", "timestamp");
    return keeps_offsets && may_have_offsets ? "timestamptz" : json_text(column, "type");
}

static bool list_columns(const Planner *planner, GError **error)
{
    json_t *selected = json_array();
    json_object_set_new(planner->plan->context, "columns", selected);

    json_auto_t *all = json_array();
    json_auto_t *kept = json_array();
    json_each (column, planner->relation->columns) {
        const char *name = json_text(column, "name");
        const char *type = choose_staged_type(planner, column);
        if (json_has_text(all, name) || (!sql_is_column_name(name) && !is_excluded(planner, name)))
            return fail_setting(error, name_relation_setting(planner->source),
                                "has a column \"%s\" whose name is taken or too long. Rename it in a query", name);
        json_array_append_new(all, json_string(name));
        if (is_excluded(planner, name))
            continue;

        g_autofree char *sql = is_wanted(planner, name) ? value_select_exactly(planner->odbc, column) : NULL;
        json_array_append_new(kept, json_string(name));
        json_array_append_new(selected, json_pack("{ss ss ss}", "name", name, "type", type, "sql", sql ?: "NULL"));
        json_array_append_new(plan_stream(planner->plan)->columns, json_pack("{ss s[s]}", "name", name, "types", type));
    }
    return source_check_columns(planner->source, all, kept, NULL, error);
}

static void choose_key(const Planner *planner)
{
    const OdbcRelation *relation = planner->relation;
    bool has_text = false;
    json_each (name, relation->unique_key) {
        const json_t *column = find_column(planner, json_string_value(name));
        if (!column) /* a key of which a part is excluded is no key */
            return;
        has_text |= json_text_is(column, "type", "text");
    }
    json_array_extend(plan_stream(planner->plan)->key, relation->unique_key);
    json_object_set(planner->plan->context, "key", plan_stream(planner->plan)->key);

    /* Two texts may differ in their bad characters alone. */
    bool may_collapse = has_text && json_text_is(planner->source->settings, "bad_characters", "replace");
    plan_stream(planner->plan)->key_is_unique =
        relation->key_is_exact && planner->plan->traits.is_snapshot && !may_collapse;
}

static void restart_if_columns_changed(const Planner *planner)
{
    json_auto_t *types = json_object();
    json_each (column, planner->relation->columns)
        if (!is_excluded(planner, json_text(column, "name")))
            json_object_set(types, json_text(column, "name"), json_get(column, "type"));

    g_autofree char *definition = json_format(types);
    source_restart_if_changed(planner->source, planner->plan, definition,
                              "The source's columns have changed, so all rows were read.");
}

/* Another table of the same name may have other values under the same keys and watermarks. */
static void restart_if_replaced(const Planner *planner)
{
    enum { KEPT_LENGTH = 16 };
    Plan *plan = planner->plan;
    g_autofree char *key = json_format(plan_stream(plan)->key);
    g_autofree char *identity = g_strconcat(key, planner->relation->identity, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);
    hash[KEPT_LENGTH] = '\0';
    json_object_set_new(plan->accumulator->state, "table", json_string(hash));

    const char *last = json_text(planner->source->checkpoint, "table");
    if (plan->ignores_checkpoint || !last || strcmp(last, hash) == 0)
        return;
    plan->ignores_checkpoint = true;
    json_array_append_new(plan->notices,
                          json_string("The source's table has been replaced or altered, so all rows were read."));
}

/* Sets `*filter` to the condition of the rows that are new, or leaves it NULL if all are to be read. */
static bool follow_watermarks(const Planner *planner, Clause **filter, GError **error)
{
    const ConnectorContext *source = planner->source;
    Plan *plan = planner->plan;
    restart_if_columns_changed(planner);
    restart_if_replaced(planner);
    if (!window_fix_bounds(source, planner->odbc, planner->relation, plan, error))
        return false;

    const json_t *bounds = plan->accumulator->bounds;
    json_t *moving = json_array();
    json_each (field, json_get(source->settings, "watermark"))
        json_array_append(moving, json_get(bounds, json_string_value(field)) ? field : json_null());
    json_object_set_new(plan->context, "watermarks", moving);

    const json_t *positions = plan->ignores_checkpoint ? NULL : json_get(source->checkpoint, "watermark");
    *filter = window_build_filter(source, planner->odbc, planner->relation, positions);

    /* The checkpoint will be at the bounds, unless the highest row is gone by the time of the read. */
    g_autoptr(Clause) next_filter = window_build_filter(source, planner->odbc, planner->relation, bounds);
    return digest_plan(source, planner->odbc, planner->relation, *filter, next_filter, plan, error);
}

/* Only what every database judges alike, or for text more generously than we do afterwards. */
static bool can_push(const Planner *planner, const json_t *column, const json_t *condition)
{
    const char *value = json_text(condition, "value") ?: "";
    if (!column || json_get(json_get(planner->source->query, "types"), json_text(column, "name")))
        return false;
    if (json_text_is(column, "type", "bigint"))
        return g_ascii_string_to_signed(value, 10, INT64_MIN, INT64_MAX, NULL, NULL);
    return json_flag(column, "is_varchar") && odbc_dialect(planner->odbc) != DIALECT_SQLITE &&
           json_text_is(condition, "op", "=") && g_str_is_ascii(value);
}

/* Adds to `wanted` what the source can judge of a live read's query. */
static void push_query(const Planner *planner, Clause *wanted)
{
    const json_t *query = planner->source->query;
    if (json_get(query, "fields"))
        json_array_append_new(planner->plan->pushed, json_string("select"));

    json_each (condition, json_get(query, "where")) {
        const json_t *column = find_column(planner, json_text(condition, "field"));
        if (!can_push(planner, column, condition))
            continue;
        g_autofree char *name = odbc_quote_name(planner->odbc, json_text(column, "name"));
        const char *comparison = json_text_is(condition, "op", "!=") ? "<>" : json_text(condition, "op");
        clause_add_sql(wanted, " AND %s %s ", name, comparison);
        clause_add_value(wanted, odbc_dialect(planner->odbc), column, json_text(condition, "value") ?: "");
        json_array_append(planner->plan->pushed, json_get(condition, "phrase"));
    }
}

/* The key's first column, or else the watermark; NULL if there is none that can have ranges. */
static const json_t *choose_range_column(const Planner *planner)
{
    const json_t *settings = planner->source->settings;
    const json_t *key = into_source_key(settings) ?: plan_stream(planner->plan)->key;
    const json_t *name = json_array_get(key, 0) ?: json_array_get(json_get(settings, "watermark"), 0);
    const json_t *column = find_column(planner, json_string_value(name));
    return json_text_is(column, "type", "bytea") ? NULL : column;
}

static bool list_batches(const Planner *planner, const Clause *wanted, GError **error)
{
    const ConnectorContext *source = planner->source;
    Plan *plan = planner->plan;
    json_t *paging = pages_choose(planner->odbc, planner->relation, choose_range_column(planner),
                                  json_int(source->settings, "batch_rows"));
    json_object_set_new(plan->context, "paging", paging);

    /* A plan is stored, and a query may hold a secret. So its batches take the query from the settings. */
    if (!json_text(source->settings, "query"))
        json_object_set_new(plan->context, "table", json_string(planner->relation->from));

    /* No other session can join a snapshot. */
    if (plan->traits.is_snapshot) {
        g_autoptr(Clause) everything = clause_new("1 = 1");
        json_array_append_new(plan->batches, clause_to_json(everything));
        json_object_set_new(plan->context, "is_snapshot", json_true());
        return true;
    }

    json_auto_t *ranges = pages_list_ranges(planner->odbc, planner->relation->from, paging, wanted, error);
    if (!ranges)
        return false;
    json_array_extend(plan->batches, ranges);
    json_object_set_new(plan->context, "is_split", json_boolean(json_get(paging, "column")));
    return true;
}

static bool plan_read(const ConnectorContext *source, Plan *plan, GError **error)
{
    g_autoptr(Odbc) odbc = odbc_open(json_text(source->connection, "url"), error);
    if (!odbc)
        return false;
    g_autoptr(OdbcRelation) relation = describe_relation(source, odbc, error);
    if (!relation)
        return false;

    /* A live read is cut into batches, so that its client can read them side by side. */
    plan_stream(plan)->format = ROWS_COPY_TEXT;
    plan->traits.is_table = relation->is_table;
    plan->traits.is_snapshot = relation->has_snapshots && !source->query;
    plan_stream(plan)->may_have_misfits = true;

    Planner planner = {.source = source, .odbc = odbc, .relation = relation, .plan = plan};
    if (!list_columns(&planner, error))
        return false;
    choose_key(&planner);

    g_autoptr(Clause) filter = NULL;
    if (json_get(source->settings, "watermark") && !follow_watermarks(&planner, &filter, error))
        return false;

    g_autoptr(Clause) wanted = clause_new("1 = 1");
    if (filter)
        clause_add(wanted, " AND ", filter);
    if (json_flag(source->query, "pushdown"))
        push_query(&planner, wanted);
    if (filter || source->query)
        json_object_set_new(plan->context, "filter", clause_to_json(source->query ? wanted : filter));

    return list_batches(&planner, wanted, error);
}

bool odbc_plan(ConnectorContext *source, Plan *plan, GError **error)
{
    if (!plan_read(source, plan, error))
        return fail_while(error, "reading from %s", source->name);
    return true;
}

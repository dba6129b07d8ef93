#include "worker/load/staging/staging_tables.h"

#include "common/db/sql.h"
#include "worker/load/staging/kept_staging.h"
#include "worker/load/staging/source_types.h"
#include "worker/load/staging/staging.h"
#include "worker/load/staging/staging_tables.sql.h"
#include "worker/load/staging/unread.h"

/* A table that is its own source would be replaced by a part of itself, or grow without end. */
static bool check_not_own_source(const TableLoad *load, GError **error)
{
    if (!load->stream->source_table_id)
        return true;

    g_autofree char *table_id = NULL;
    if (!fence_identify_table(load->db, load->table, &table_id, error))
        return false;
    if (g_strcmp0(table_id, load->stream->source_table_id) == 0)
        return fail_setting(error, load->route->setting_path, "must name a table other than the source: both are %s",
                            load->label);
    return true;
}

static bool has_route(const Staging *staging)
{
    list_each (const TableLoad, load, staging->session->loads)
        if (load->staging == staging)
            return true;
    return false;
}

static bool check_stream(const Staging *staging, GError **error)
{
    const Stream *stream = staging->stream;
    const Plan *plan = staging->session->run->plan;
    if (plan->streams->len > 1 && !has_route(staging))
        return fail_setting(error, "into", "has no entry for the source's table %s", stream->name);

    /* A batch's accumulator has one list of inferred fields. */
    if (stream != plan_stream(plan) && stream->format == ROWS_JSON)
        return fail(error, ERROR_PERMANENT, "the stream %s has JSON rows, which only a plan's first may", stream->name);

    list_each (const SourceColumn, column, stream->columns)
        if (g_str_has_prefix(column->name, SQL_OWN_PREFIX))
            return fail_setting(error, "exclude", "must list %s, since names that begin with %s are reserved",
                                column->name, SQL_OWN_PREFIX);
    return true;
}

/* Returns the stream's columns for CREATE TABLE, each with a comma after it. */
static char *define_columns(const Staging *staging, Stream *stream, GError **error)
{
    json_auto_t *types = source_types_choose(staging, stream, error);
    if (!types)
        return NULL;

    GString *definitions = g_string_new(NULL);
    list_each (const SourceColumn, column, stream->columns) {
        g_autofree char *name = sql_quote_ident(column->name);
        g_string_append_printf(definitions, "%s %s, ", name, json_text(types, column->name));
    }
    return g_string_free(definitions, false);
}

/* Whether any of {name: {type, default}} has a default. */
static bool has_default(const json_t *columns)
{
    json_each_member (name, column, columns)
        if (json_get(column, "default"))
            return true;
    return false;
}

static bool route_needs_whole_records(const Route *route)
{
    list_each (const TransformStage, stage, route->stages)
        if (has_default(stage->shape_columns))
            return true;
    return route->mode == MODE_PATCH || route->row_path || route->match || route->tombstones;
}

/* Whether JSON rows must be staged whole, and not in typed columns. Those have no paths for a match to follow, and
 * cannot tell an absent field from a null, as a default or a patch must. */
static bool needs_whole_records(const Staging *staging)
{
    const TargetSession *session = staging->session;
    const Collection *collection = session->run->collection;

    list_each (const DeclaredField, field, staging->stream->declared)
        if (field->default_json)
            return true;
    list_each (const Route, route, collection->routes)
        if (route_needs_whole_records(route))
            return true;

    /* One event is filled in from the record of another. */
    if (staging->stream->has_change_events)
        return true;

    bool has_tombstone_paths = staging->stream->tombstones && !staging->stream->tombstone_field;
    return has_default(collection->declared_columns) || has_tombstone_paths || run_is_replay(session->run) ||
           session->is_preview;
}

/* Returns the columns of a staging table for spell_table(). It may have to make their types. */
static char *choose_columns(const Staging *staging, Stream *stream, GError **error)
{
    if (!check_stream(staging, error))
        return NULL;

    char *columns = define_columns(staging, stream, error);
    if (!columns)
        error_add_context(error, "creating a staging table");
    return columns;
}

/* Returns the statement that makes a staging table. */
static char *spell_table(const Staging *staging, const char *columns, const char *persistence)
{
    /* JSON rows that may be typed get their columns later, from the first batch; see layout.h. */
    bool has_record = staging->stream->may_have_misfits;
    if (staging->stream->format == ROWS_JSON)
        has_record = needs_whole_records(staging);

    const char *sent_at = staging->stream->has_send_times ? ", " STAGING_SENT_AT " bigint" : "";
    const char *record = has_record ? ", " STAGING_RECORD " jsonb" : "";
    const char *options = staging->session->run->plan->kept_staging ? STAGING_KEPT_OPTIONS : "";
    return sql_template(SQL_CREATE_STAGING, "persistence", persistence, "staging", staging->table, "columns", columns,
                        "sent_at", sent_at, "record", record, "options", options);
}

/* Returns the statements that make all of the plan's tables. `columns` has a result of choose_columns() for each. */
static char *spell_tables(const TargetSession *session, const GPtrArray *columns, const char *persistence)
{
    GString *script = g_string_new(NULL);
    list_each (const Staging, staging, session->stagings) {
        g_autofree char *table = spell_table(staging, columns->pdata[staging_index], persistence);
        g_string_append_printf(script, "%s; ", table);
    }

    g_autofree char *list = unread_spell_creation(session);
    g_string_append(script, list);
    return g_string_free(script, false);
}

/* Sets Plan.kept_staging if the plan is of the kind that borrows its table, and has been lent it. */
static bool try_borrowing(TargetSession *session, const GPtrArray *columns, GError **error)
{
    Plan *plan = session->run->plan;
    plan->kept_staging = kept_staging_choose(session);
    if (!plan->kept_staging)
        return true;

    target_session_follow_plan(session);
    g_autofree char *script = spell_tables(session, columns, "");
    bool is_borrowed;
    if (!kept_staging_borrow(session, script, &is_borrowed, error))
        return false;

    if (!is_borrowed) {
        g_clear_pointer(&plan->kept_staging, g_free);
        target_session_follow_plan(session);
    }
    return true;
}

static bool provide_tables(TargetSession *session, const GPtrArray *columns, GError **error)
{
    if (!try_borrowing(session, columns, error))
        return false;
    if (session->run->plan->kept_staging)
        return true;

    bool would_be_published;
    if (!db_get_flag(session->db, SQL_PUBLISHES_ALL_TABLES, DB_NO_ARGS, &would_be_published, error))
        return false;
    g_autofree char *script = spell_tables(session, columns, would_be_published ? "UNLOGGED" : "");
    return db_script(session->db, script, error);
}

void staging_name_run(RunContext *run, const Fence *fence)
{
    g_free(run->staging_name);
    run->staging_name =
        g_strdup_printf("stage_%s_%" G_GINT64_FORMAT "_%" G_GINT64_FORMAT, fence->scope, fence->token, fence->task);
}

bool staging_create(TargetSession *session, GError **error)
{
    /* A table of a set has been given a name, which begins with that of its set. */
    if (!session->set)
        staging_name_run(session->run, &session->fence);
    target_session_follow_plan(session);

    list_each (const TableLoad, load, session->loads)
        if (!check_not_own_source(load, error))
            return false;

    g_autoptr(GPtrArray) columns = g_ptr_array_new_with_free_func(g_free);
    list_each (const Staging, staging, session->stagings) {
        char *chosen = choose_columns(staging, session->run->plan->streams->pdata[staging_index], error);
        if (!chosen)
            return false;
        g_ptr_array_add(columns, chosen);
    }

    if (!provide_tables(session, columns, error))
        return fail_while(error, "creating a staging table");
    return true;
}

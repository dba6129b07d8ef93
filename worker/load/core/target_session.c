#include "worker/load/core/target_session.h"

#include "common/db/sql.h"

/* A preview belongs to no installation, and so finds none of a run's state in the target. */
static const char NO_INSTALLATION[] = "00000000-0000-0000-0000-000000000000";

const char *staging_base_name(const RunContext *run)
{
    return run->plan->kept_staging ?: run->staging_name;
}

/* The first stream's table has the base name, and the others add _s1, _s2 and so on. */
static char *name_staging_table(const char *staging_name, unsigned stream_index)
{
    if (!staging_name)
        return NULL;

    g_autoptr(GString) name = g_string_new(staging_name);
    if (stream_index > 0)
        g_string_append_printf(name, "_s%u", stream_index);
    g_autofree char *quoted = sql_quote_ident(name->str);
    return g_strconcat("tidemark_load.", quoted, NULL);
}

static Staging *staging_new(TargetSession *session, const Stream *stream, unsigned stream_index)
{
    Staging *staging = g_new(Staging, 1);
    *staging = (Staging){
        .session = session,
        .stream = stream,
        .table = name_staging_table(staging_base_name(session->run), stream_index),
    };
    return staging;
}

static void staging_free(void *data)
{
    Staging *staging = data;
    g_free(staging->table);
    g_free(staging);
}

static const Staging *find_staging(const TargetSession *session, const Route *route)
{
    list_each (const Staging, staging, session->stagings)
        if (g_strcmp0(staging->stream->name, route->table) == 0)
            return staging;

    return session->stagings->len ? session->stagings->pdata[0] : NULL;
}

static char *spell_owner(const TargetSession *session, const char *label)
{
    g_autofree char *installation = sql_quote_literal(session->installation);
    g_autofree char *collection = sql_quote_literal(session->first_name);
    g_autofree char *table = sql_quote_literal(label);
    return g_strdup_printf("%s::uuid, %s::text, %s::text", installation, collection, table);
}

static TableLoad *table_load_new(TargetSession *session, const Route *route, unsigned index)
{
    g_autofree char *schema = sql_quote_ident(route->schema);
    g_autofree char *table = sql_quote_ident(route->table);

    TableLoad *load = g_new(TableLoad, 1);
    *load = (TableLoad){
        .session = session,
        .route = route,
        .index = index,
        .staging = find_staging(session, route),
        .db = session->db,
        .run = session->run,
        .collection = session->run->collection,
        .table = g_strconcat(schema, ".", table, NULL),
        .label = g_strconcat(route->schema, ".", route->table, NULL),
    };
    load->owner = spell_owner(session, load->label);
    if (load->staging)
        load->stream = load->staging->stream;
    return load;
}

static void table_load_free(void *data)
{
    TableLoad *load = data;
    g_free(load->table);
    g_free(load->label);
    g_free(load->owner);
    g_free(load);
}

void target_session_follow_plan(TargetSession *session)
{
    const RunContext *run = session->run;
    g_ptr_array_set_size(session->loads, 0);
    g_ptr_array_set_size(session->stagings, 0);

    if (run->plan)
        list_each (const Stream, stream, run->plan->streams)
            g_ptr_array_add(session->stagings, staging_new(session, stream, stream_index));

    if (!run->collection->table_globs)
        list_each (const Route, route, run->collection->routes)
            g_ptr_array_add(session->loads, table_load_new(session, route, route_index));
}

static TargetSession *session_new(RunContext *run, Session *db, const Fence *fence)
{
    TargetSession *session = g_new(TargetSession, 1);
    *session = (TargetSession){
        .db = db,
        .fence = *fence,
        .run = run,
        .installation = run->installation ?: NO_INSTALLATION,
        .first_name = run->collection->first_name,
        .stagings = g_ptr_array_new_with_free_func(staging_free),
        .loads = g_ptr_array_new_with_free_func(table_load_free),
        .notices = json_array(),
        .scratch_tables = json_array(),
    };
    target_session_follow_plan(session);
    return session;
}

TargetSession *target_session_open(RunContext *run, const Fence *fence, const char *url, GError **error)
{
    Session *db = fence_connect(fence, "load", url, error);
    if (!db) {
        error_add_context(error, "connecting to the target %s", run->target ? run->target->name : "local");
        return NULL;
    }

    return session_new(run, db, fence);
}

bool target_session_reconnect(TargetSession *session, const char *url, GError **error)
{
    session_release(session->db);
    session->db = fence_connect(&session->fence, "load", url, error);
    return session->db != NULL;
}

TargetSession *target_session_open_in_set(const TargetSession *set, RunContext *run)
{
    TargetSession *session = session_new(run, set->db, &set->fence);
    session->set = set;
    db_keep_plans(set->db);
    return session;
}

TargetSession *target_session_open_inner(const TargetSession *outer, RunContext *run)
{
    run->staging_name = g_strdup(scratch_table_name(outer) + strlen("tidemark_load."));

    TargetSession *session = g_new(TargetSession, 1);
    *session = (TargetSession){
        .db = outer->db,
        .fence = outer->fence,
        .run = run,
        .is_preview = outer->is_preview,
        .is_inner = true,
        .installation = outer->installation,
        .first_name = outer->first_name,
        .stagings = g_ptr_array_new_with_free_func(staging_free),
        .loads = g_ptr_array_new_with_free_func(table_load_free),
        .notices = json_incref(outer->notices),
        .scratch_tables = json_incref(outer->scratch_tables),
    };
    target_session_follow_plan(session);
    return session;
}

void target_session_free(TargetSession *session)
{
    g_ptr_array_unref(session->loads);
    g_ptr_array_unref(session->stagings);
    json_decref(session->notices);
    json_decref(session->scratch_tables);
    if (session->db && !session->is_inner && !session->set)
        session_release(session->db);
    g_free(session);
}

TableLoad *target_first_load(const TargetSession *session)
{
    return session->loads->len ? session->loads->pdata[0] : NULL;
}

const char *scratch_table_name(const TargetSession *session)
{
    size_t number = json_array_size(session->scratch_tables);
    json_t *name = json_sprintf("tidemark_load.%s_%zu", session->run->staging_name, number);
    json_array_append_new(session->scratch_tables, name);
    return json_string_value(name);
}

bool scratch_tables_drop(const TargetSession *session, GError **error)
{
    if (!json_array_size(session->scratch_tables))
        return true;

    /* Some were never made, or were undone with a savepoint, or have become the user's table. */
    g_autofree char *tables = json_join(session->scratch_tables, ", ");
    return target_exec(session, NULL, error, "DROP TABLE IF EXISTS {{tables}}", "tables", tables);
}

bool target_exec_pairs(Db *db, int64_t *count, GError **error, const char *pattern, const char *const *pairs)
{
    if (count)
        *count = 0;

    g_autofree char *sql = sql_template_pairs(pattern, pairs);
    g_autoptr(PGresult) result = db_query(db, sql, NULL, error);
    if (!result)
        return false;

    if (count) {
        const char *number = PQntuples(result) ? PQgetvalue(result, 0, 0) : PQcmdTuples(result);
        *count = g_ascii_strtoll(number, NULL, 10);
    }
    return true;
}

const char *load_staging_table(const TableLoad *load)
{
    return load->staging ? load->staging->table : NULL;
}

bool load_is_json(const TableLoad *load)
{
    return load->stream->format == ROWS_JSON;
}

bool load_watermark_is_spelled(const TableLoad *load, const char *field)
{
    if (load_is_json(load))
        return true;
    if (!load->run->plan->traits.has_loose_watermarks)
        return false;

    list_each (const SourceColumn, column, load->stream->columns)
        if (strcmp(column->name, field) == 0)
            return json_has_text(column->types, "text");
    return false;
}

bool load_is_replay(const TableLoad *load)
{
    return run_is_replay(load->run);
}

bool load_writes_back(const TableLoad *load)
{
    return collection_writes_back(load->collection);
}

const json_t *load_tombstones(const TableLoad *load)
{
    if (load->route->tombstones)
        return load->route->tombstones;
    return load->stream ? load->stream->tombstones : NULL;
}

const Names *load_key(const TableLoad *load)
{
    /* A route's key names the table's columns, which are the source's fields unless a transform makes others. */
    if (load->route->key && !route_changes_columns(load->route))
        return load->route->key;
    if (load->collection->key)
        return load->collection->key;
    return load->stream ? load->stream->key : NULL;
}

char *load_moment_sql(const TableLoad *load)
{
    const char *source_time = load->run->plan->source_time;
    if (!source_time)
        return g_strdup("now()");

    g_autofree char *literal = sql_quote_literal(source_time);
    return g_strconcat(literal, "::timestamptz", NULL);
}

bool load_blame_route(const TableLoad *load, GError **error)
{
    error_move_setting(error, "into", load->route->setting_path);
    return false;
}

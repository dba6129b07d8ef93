#include "worker/load/staging/staging.h"

#include "common/config/route_settings.h"
#include "common/db/sql.h"
#include "worker/db/type_signature.h"
#include "worker/load/staging/staging.sql.h"

/* A table that is its own source would be replaced by a part of itself, or grow without end. */
static bool check_not_source(TargetSession *load, const Plan *plan, GError **error)
{
    load_each_route (load) {
        g_autofree char *identity = NULL;
        if (plan->origin && !fence_identify_table(load->db, load->table, &identity, error))
            return false;
        if (identity && strcmp(identity, plan->origin) == 0)
            return fail_setting(error, json_text(load->into, "setting"),
                                "must name a table other than the source: both are %s", load->label);
    }
    return true;
}

static bool check_names(const Plan *plan, GError **error)
{
    json_each (column, plan->columns)
        if (g_str_has_prefix(json_text(column, "name"), SQL_OWN_PREFIX))
            return fail_setting(error, "exclude", "must list %s, since names that begin with %s are reserved",
                                json_text(column, "name"), SQL_OWN_PREFIX);
    return true;
}

/* Each column gets the first of its types that is built in, or that the target defines as the source does. */
static char *define_columns(const TargetSession *load, const Plan *plan, GError **error)
{
    json_auto_t *ours = plan->signatures ? signature_find_all(load->db, plan->columns, error) : json_object();
    if (!ours)
        return NULL;
    GString *definitions = g_string_new(NULL);
    json_each (column, plan->columns) {
        const char *chosen = NULL;
        json_each (candidate, json_get(column, "types")) {
            const char *type = json_string_value(candidate);
            bool is_built_in = strcspn(type, ".") >= strcspn(type, "(");
            bool is_last = candidate_index + 1 == json_array_size(json_get(column, "types"));
            if (!chosen &&
                (is_built_in || is_last || json_equal(json_get(ours, type), json_get(plan->signatures, type))))
                chosen = type;
        }
        g_autofree char *name = sql_quote_ident(json_text(column, "name"));
        g_string_append_printf(definitions, "%s %s, ", name, chosen);
    }
    return g_string_free(definitions, false);
}

static bool has_default(const json_t *columns)
{
    json_each_member (field, declared, columns)
        if (json_get(declared, "default"))
            return true;
    return false;
}

/* Typed columns cannot tell an absent field from a null, and have no paths. */
static bool needs_whole_records(const TargetSession *load, const Plan *plan)
{
    json_each (declared, plan->declared)
        if (json_get(declared, "default"))
            return true;
    json_each (route, json_get(load->settings, "into"))
        json_each (stage, json_get(route, "stages"))
            if (has_default(json_get(stage, "columns")))
                return true;
    return has_default(json_get(load->settings, "columns")) || plan->tombstones || load_is_replay(load) ||
           json_text_is(load->order, "kind", "preview") || into_any(load->settings, "mode", "patch") ||
           into_any(load->settings, "row", NULL) || into_any(load->settings, "match", NULL) ||
           into_any(load->settings, "deleted", NULL);
}

bool staging_create(TargetSession *load, const Plan *plan, GError **error)
{
    if (!check_not_source(load, plan, error) || !check_names(plan, error))
        return false;
    g_autofree char *name = g_strdup_printf("stage_%s_%" G_GINT64_FORMAT "_%" G_GINT64_FORMAT, load->fence.scope,
                                            load->fence.token, load->fence.task);
    load_set_name(load, name);

    g_autofree char *columns = define_columns(load, plan, error);
    bool would_be_published;
    if (!columns || !db_get_flag(load->db, SQL_PUBLISHES_ALL_TABLES, NULL, &would_be_published, error))
        return fail_while(error, "creating a staging table");

    bool is_whole = plan->format == ROWS_JSON ? needs_whole_records(load, plan) : plan->may_have_misfits;
    if (!target_exec(load, NULL, error, SQL_CREATE_STAGING, "persistence", would_be_published ? "UNLOGGED" : "",
                     "columns", columns, "record", is_whole ? ", " STAGING_RECORD " jsonb" : ""))
        return fail_while(error, "creating a staging table");
    return true;
}

static bool drop_older(Db *db, const Fence *fence, const char *keep, int *dropped, GError **error)
{
    g_autoptr(PGresult) older =
        db_query(db, SQL_LIST_OLDER, DB_ARGS(fence->scope, fence->token, fence->task, keep), error);
    for (int i = 0; i < PQntuples(older); i++, ++*dropped) {
        g_autofree char *drop = g_strconcat("DROP TABLE IF EXISTS ", PQgetvalue(older, i, 0), NULL);
        if (!db_exec(db, drop, NULL, error))
            return fail_while(error, "dropping an old staging table");
    }
    return older != NULL;
}

bool staging_drop_older(const TargetSession *load, const char *keep, GError **error)
{
    return drop_older(load->db, &load->fence, keep, &(int){0}, error);
}

bool staging_sweep(Db *db, const json_t *terms, int *dropped, GError **error)
{
    *dropped = 0;
    json_auto_t *scopes = db_get_json(db, SQL_LIST_SCOPES, NULL, error);
    if (!json_array_size(scopes))
        return scopes != NULL;
    const char *installation = json_text(terms, "installation");
    json_auto_t *idle = db_get_json(db, SQL_LIST_IDLE, DB_ARGS(installation, json_get(terms, "keep")), error);
    json_each (name, idle) {
        Fence fence = fence_for(installation, json_string_value(name), json_int(terms, "token"));
        if (json_has_text(scopes, fence.scope) &&
            (!fence_end_older_sessions(&fence, "load", db, error) || !drop_older(db, &fence, NULL, dropped, error)))
            return false;
    }
    return idle != NULL;
}

bool staging_require(const TargetSession *load, GError **error)
{
    bool exists;
    if (!db_get_flag(load->db, "SELECT to_regclass($1) IS NOT NULL", DB_ARGS(load->staging), &exists, error))
        return false;
    return exists || fail(error, ERROR_STALE_PLAN, "the staging table is gone from the target");
}

bool staging_verify(const TargetSession *load, int64_t *rows, int64_t *voided, GError **error)
{
    /* The lock comes first, or a stale attempt's rows could slip in between counting and applying. */
    if (!staging_require(load, error) || !target_exec(load, NULL, error, "LOCK {{staging}}"))
        return false;
    g_autofree char *count = sql_template(SQL_TALLY, "staging", load->staging);
    json_auto_t *tally = db_get_json(load->db, count, DB_ARGS(json_get(load->order, "results")), error);
    if (!tally)
        return false;
    if (json_get(tally, "miscounted"))
        return fail(error, ERROR_STALE_PLAN, "staging does not hold the rows that batch %" G_GINT64_FORMAT " reported",
                    json_int(tally, "miscounted"));
    *rows = json_int(tally, "rows");
    *voided = json_int(tally, "voided");
    g_autofree char *delete = sql_template(SQL_DELETE_LOSERS, "staging", load->staging);
    return !json_get(tally, "losers") || db_exec(load->db, delete, DB_ARGS(json_get(tally, "losers")), error);
}

bool staging_take_faults(const TargetSession *load, const char **faults, int64_t *count, GError **error)
{
    *count = 0;
    *faults = json_flag(json_get(load->order, "flags"), "faults") ? scratch_table_name(load) : NULL;
    return !*faults || target_exec(load, count, error, SQL_TAKE_FAULTS, "faults", *faults);
}

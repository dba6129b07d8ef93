#include "worker/load/core/target_session.h"
#include "common/config/route_settings.h"
#include "worker/interface/connector.h"

#include "common/db/sql.h"

/* For a preview. */
static const char NO_INSTALLATION[] = "00000000-0000-0000-0000-000000000000";

TargetSession *load_open(const json_t *order, const char *url, GError **error)
{
    const json_t *collection = json_get(order, "collection");
    g_autoptr(TargetSession) load = g_new(TargetSession, 1);
    *load = (TargetSession){
        .fence = fence_from_order(order),
        .order = order,
        .notices = json_array(),
        .settings = json_get(collection, "settings"),
        .scratch = json_array(),
        .plan = json_get(order, "plan"),
        .installation = json_text(order, "installation") ?: NO_INSTALLATION,
        .collection = json_text(collection, "first_name"),
    };
    if (json_text(order, "load"))
        load_set_name(load, json_text(order, "load"));
    load->db = fence_connect(&load->fence, "load", url, error);
    if (load->db)
        return g_steal_pointer(&load);
    error_add_context(error, "connecting to the target %s", json_text(json_get(order, "target"), "name"));
    return NULL;
}

void load_free(TargetSession *load)
{
    g_clear_pointer(&load->db, session_release);
    g_free(load->table);
    g_free(load->label);
    g_free(load->name);
    g_free(load->staging);
    g_free(load->owner);
    json_decref(load->notices);
    json_decref(load->scratch);
    g_free(load);
}

void load_set_name(TargetSession *load, const char *name)
{
    g_free(load->name);
    g_free(load->staging);
    load->name = g_strdup(name);
    g_autofree char *quoted = sql_quote_ident(name);
    load->staging = g_strconcat("tidemark_load.", quoted, NULL);
}

bool load_take_route(TargetSession *load, size_t index)
{
    const json_t *route =
        json_get(load->settings, "tables") ? NULL : json_array_get(json_get(load->settings, "into"), index);
    if (!route)
        return false;
    g_free(load->table);
    g_free(load->label);
    g_free(load->owner);
    g_autofree char *schema = sql_quote_ident(json_text(route, "schema"));
    g_autofree char *table = sql_quote_ident(json_text(route, "table"));
    load->into = route;
    load->table = g_strconcat(schema, ".", table, NULL);
    load->label = g_strconcat(json_text(route, "schema"), ".", json_text(route, "table"), NULL);
    g_autofree char *installation = sql_quote_literal(load->installation);
    g_autofree char *collection = sql_quote_literal(load->collection);
    g_autofree char *label = sql_quote_literal(load->label);
    load->owner = g_strdup_printf("%s::uuid, %s::text, %s::text", installation, collection, label);
    return true;
}

const char *scratch_table_name(const TargetSession *load)
{
    json_t *name = json_sprintf("tidemark_load.%s_%zu", load->name, json_array_size(load->scratch));
    json_array_append_new(load->scratch, name);
    return json_string_value(name);
}

bool load_drop_scratch(const TargetSession *load, GError **error)
{
    g_autofree char *tables = json_join(load->scratch, ", ");
    return !*tables || target_exec(load, NULL, error, "DROP TABLE IF EXISTS {{tables}}", "tables", tables);
}

bool load_is_json(const TargetSession *load)
{
    return json_int(load->plan, "format") == ROWS_JSON;
}

bool load_is_replay(const TargetSession *load)
{
    return json_flag(json_get(load->order, "range"), "replay");
}

bool load_writes_back(const TargetSession *load)
{
    return json_get(load->settings, "sink") != NULL;
}

const json_t *load_tombstones(const TargetSession *load)
{
    return json_get(load->into, "deleted") ?: json_get(load->plan, "tombstones");
}

const json_t *load_key(const TargetSession *load)
{
    return (route_changes_columns(load->into) ? NULL : json_get(load->into, "key"))
               ?: json_get(load->settings, "key") ?: json_get(load->plan, "key");
}

bool run_is_complete_read(const TargetSession *load)
{
    return !json_get(load->order, "range") && (!json_get(load->order, "base") || json_flag(load->plan, "restarts"));
}

int64_t load_count_read(const TargetSession *load)
{
    enum { RESULT_ROWS = 2 };
    int64_t count = 0;
    json_each (result, json_get(load->order, "results"))
        count += json_integer_value(json_array_get(result, RESULT_ROWS));
    return count;
}

bool target_exec_pairs(const TargetSession *load, int64_t *count, GError **error, const char *pattern,
                       const char *const *pairs)
{
    g_autofree char *sql = sql_template_pairs(pattern, pairs);
    g_autoptr(PGresult) result = db_query(load->db, sql, NULL, error);
    if (count)
        *count = g_ascii_strtoll(PQntuples(result) ? PQgetvalue(result, 0, 0) : PQcmdTuples(result), NULL, 10);
    return result != NULL;
}

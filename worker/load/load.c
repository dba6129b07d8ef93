#include "worker/load/load.h"

#include "common/sql.h"

Load *load_open(const json_t *order, const char *url, GError **error)
{
    const json_t *collection = json_get(order, "collection");
    const json_t *into = json_get(json_get(collection, "settings"), "into");
    g_autofree char *schema = sql_name(json_text(into, "schema"));
    g_autofree char *table = sql_name(json_text(into, "table"));

    g_autoptr(Load) load = g_new(Load, 1);
    *load = (Load){
        .fence = fence_from_order(order),
        .order = order,
        .notices = json_array(),
        .settings = json_get(collection, "settings"),
        .into = into,
        .plan = json_get(order, "plan"),
        .installation = json_text(order, "installation"),
        .collection = json_text(collection, "first_name"),
        .table = g_strconcat(schema, ".", table, NULL),
        .label = g_strconcat(json_text(into, "schema"), ".", json_text(into, "table"), NULL),
    };
    if (json_text(order, "load"))
        load_set_name(load, json_text(order, "load"));
    load->db = fence_connect(&load->fence, "load", url, error);
    if (load->db)
        return g_steal_pointer(&load);
    error_add_context(error, "connecting to the target %s", json_text(json_get(order, "target"), "name"));
    return NULL;
}

void load_free(Load *load)
{
    g_clear_pointer(&load->db, session_release);
    g_free(load->table);
    g_free(load->label);
    g_free(load->name);
    g_free(load->staging);
    json_decref(load->notices);
    g_free(load);
}

void load_set_name(Load *load, const char *name)
{
    g_free(load->name);
    g_free(load->staging);
    load->name = g_strdup(name);
    g_autofree char *quoted = sql_name(name);
    load->staging = g_strconcat("tidemark_load.", quoted, NULL);
}

const json_t *load_key(const Load *load)
{
    return json_get(load->into, "key") ?: json_get(load->settings, "key") ?: json_get(load->plan, "key");
}

bool load_is_full(const Load *load)
{
    return !json_get(load->order, "range") && (!json_get(load->order, "base") || json_flag(load->plan, "restarts"));
}

bool load_run_pairs(const Load *load, int64_t *count, GError **error, const char *pattern, const char *const *pairs)
{
    g_autofree char *sql = sql_fill_pairs(pattern, pairs);
    g_autoptr(PGresult) result = db_query(load->db, sql, NULL, error);
    if (count)
        *count = g_ascii_strtoll(PQntuples(result) ? PQgetvalue(result, 0, 0) : PQcmdTuples(result), NULL, 10);
    return result != NULL;
}

#include "worker/connectors/postgres/server.h"

#include "common/db/sql.h"
#include "worker/connectors/postgres/server.sql.h"

static const struct {
    const char *name;
    const char *expression;
} FACTS[] = {
    {"basics", SQL_BASICS},
    {"system_id", SQL_SYSTEM_ID},
    {"timeline", SQL_TIMELINE},
    {"recovered", SQL_RECOVERED},
};

/* Services refuse in many ways, so this is any error that a retry would not mend. */
static bool is_refusal(const GError *problem)
{
    return error_sqlstate(problem) && !error_is_retryable(problem);
}

static json_t *ask_for_all_facts(Db *db, GError **error)
{
    g_autoptr(GString) members = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(FACTS); i++)
        sql_append(members, ", ", "'%s', %s", FACTS[i].name, FACTS[i].expression);
    g_autofree char *sql = g_strdup_printf("SELECT json_build_object(%s)", members->str);
    return db_get_json(db, sql, NULL, error);
}

/* Leaves out the facts that are refused, except the basics, without which no table can be read. */
static json_t *ask_for_each_fact(Db *db, GError **error)
{
    json_auto_t *facts = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(FACTS); i++) {
        g_autofree char *sql = g_strdup_printf("SELECT to_json(%s)", FACTS[i].expression);
        g_autoptr(GError) problem = NULL;
        json_t *value = db_get_json(db, sql, NULL, &problem);
        if (value) {
            json_object_set_new(facts, FACTS[i].name, value);
        } else if (strcmp(FACTS[i].name, "basics") == 0 || !is_refusal(problem)) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return NULL;
        }
    }
    return g_steal_pointer(&facts);
}

Server *server_describe(Db *db, GError **error)
{
    g_autoptr(GError) problem = NULL;
    json_auto_t *facts = ask_for_all_facts(db, &problem);
    if (!facts && is_refusal(problem))
        facts = ask_for_each_fact(db, error);
    else if (!facts)
        g_propagate_error(error, g_steal_pointer(&problem));
    if (!facts)
        return NULL;

    const json_t *basics = json_get(facts, "basics");
    Server *server = g_new(Server, 1);
    *server = (Server){
        .system_id = g_strdup(json_text(facts, "system_id")),
        .timeline = g_strdup(json_text(facts, "timeline")),
        .started = g_strdup(json_text(basics, "started")),
        .recovered = g_strdup(json_text(facts, "recovered")),
        .next_xid = json_int(basics, "next_xid"),
        .version = json_int(basics, "version"),
        .is_standby = json_flag(basics, "is_standby"),
    };
    return server;
}

void server_free(Server *server)
{
    g_free(server->system_id);
    g_free(server->timeline);
    g_free(server->started);
    g_free(server->recovered);
    g_free(server);
}

json_t *server_life_to_json(const Server *server)
{
    return json_pack("{ss ss*}", "started", server->started, "recovered", server->recovered);
}

bool server_is_in_life(Db *db, const json_t *life, bool *is_same, GError **error)
{
    /* What was unknown to the plan has been refused, and must not be asked for again. */
    const char *recovered = json_text(life, "recovered");
    g_autofree char *sql = g_strdup_printf("SELECT %s->>'started' = $1 AND %s IS NOT DISTINCT FROM $2::text",
                                           SQL_BASICS, recovered ? SQL_RECOVERED : "NULL::text");
    return db_get_flag(db, sql, DB_ARGS(json_text(life, "started"), recovered), is_same, error);
}

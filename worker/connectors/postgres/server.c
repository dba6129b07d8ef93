#include "worker/connectors/postgres/server.h"

#include "common/db/sql.h"
#include "worker/connectors/postgres/server.sql.h"

/* Something to ask a server about itself. */
typedef struct {
    const char *name;
    const char *expression; /* SQL */
    bool is_required;       /* no table can be read without it */
} ServerFact;

static const ServerFact FACTS[] = {
    {.name = "basics", .expression = SQL_BASICS, .is_required = true},
    {.name = "system_id", .expression = SQL_SYSTEM_ID},
    {.name = "timeline", .expression = SQL_TIMELINE},
    {.name = "recovered", .expression = SQL_RECOVERED},
};

/* Whether the server has refused to run a function. Managed services refuse in many ways, so this is any error of the
 * server's that a retry would not mend. */
static bool is_refusal(const GError *problem)
{
    return error_sqlstate(problem) && !error_is_retryable(problem);
}

/* Returns {name: value} for all FACTS, from one statement, which fails if any of them is refused. */
static json_t *ask_for_facts_together(Db *db, GError **error)
{
    g_autoptr(GString) members = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(FACTS); i++)
        sql_append(members, ", ", "'%s', %s", FACTS[i].name, FACTS[i].expression);

    g_autofree char *sql = g_strdup_printf("SELECT json_build_object(%s)", members->str);
    return db_get_json(db, sql, NULL, error);
}

/* Returns {name: value} for FACTS, from one statement each. A fact that is refused is left out, unless it is
 * required. */
static json_t *ask_for_facts_singly(Db *db, GError **error)
{
    json_auto_t *facts = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(FACTS); i++) {
        const ServerFact *fact = &FACTS[i];
        g_autofree char *sql = g_strdup_printf("SELECT to_json(%s)", fact->expression);
        g_autoptr(GError) problem = NULL;
        json_t *value = db_get_json(db, sql, NULL, &problem);

        if (value) {
            json_object_set_new(facts, fact->name, value);
        } else if (fact->is_required || !is_refusal(problem)) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return NULL;
        }
    }
    return g_steal_pointer(&facts);
}

/* Returns {name: value} for those of FACTS that the server tells. Most tell all, which takes only one statement. */
static json_t *ask_for_facts(Db *db, GError **error)
{
    g_autoptr(GError) problem = NULL;
    json_t *facts = ask_for_facts_together(db, &problem);
    if (facts)
        return facts;

    if (is_refusal(problem))
        return ask_for_facts_singly(db, error);

    g_propagate_error(error, g_steal_pointer(&problem));
    return NULL;
}

Server *server_describe(Db *db, GError **error)
{
    json_auto_t *facts = ask_for_facts(db, error);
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

ServerLife server_life(const Server *server)
{
    return (ServerLife){.started = server->started, .recovered = server->recovered};
}

json_t *server_life_to_json(ServerLife life)
{
    json_t *json = json_pack("{ss}", "started", life.started);
    if (life.recovered)
        json_object_set_new(json, "recovered", json_string(life.recovered));
    return json;
}

ServerLife server_life_from_json(const json_t *json)
{
    return (ServerLife){.started = json_text(json, "started"), .recovered = json_text(json, "recovered")};
}

bool server_is_in_life(Db *db, ServerLife life, bool *is_in_life, GError **error)
{
    /* If `recovered` is unknown, the server has refused to tell it, and asking again would spoil the transaction. */
    const char *recovered_sql = life.recovered ? SQL_RECOVERED : "NULL::text";

    g_autofree char *sql =
        g_strdup_printf("SELECT %s->>'started' = $1 AND %s IS NOT DISTINCT FROM $2::text", SQL_BASICS, recovered_sql);
    return db_get_flag(db, sql, DB_ARGS(life.started, life.recovered), is_in_life, error);
}

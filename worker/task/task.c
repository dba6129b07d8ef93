#include "worker/task/task.h"

#include "common/base/breakpoint.h"
#include "common/base/clock.h"
#include "common/base/redact.h"
#include "common/config/route_settings.h"
#include "worker/connectors/external/catalog.h"
#include "worker/load/core/receipt.h"
#include "worker/load/mirror/mirror_plan.h"
#include "worker/load/publish.h"
#include "worker/load/staging/staging.h"
#include "worker/load/table/dead_letter.h"
#include "worker/load/table/position.h"
#include "worker/task/task_internal.h"

const char *task_target_url(const Task *task)
{
    return json_text(json_get(json_get(task->order, "target"), "settings") ?: task->local, "url");
}

TargetSession *task_open_target(const Task *task, GError **error)
{
    return load_open(task->order, task_target_url(task), error);
}

static json_t *ask(const ConnectorContext *source, json_t *question, GError **error)
{
    const TaskHost *host = &((const Task *)source)->host;
    json_auto_t *owned = question;
    return host->ask(host->context, owned, error);
}

static json_t *read_positions(const ConnectorContext *source, GError **error)
{
    g_autoptr(TargetSession) load = task_open_target((const Task *)source, error);
    return load ? positions_read(load, error) : NULL;
}

static json_t *read_parents(const ConnectorContext *source, const json_t *columns, GError **error)
{
    g_autoptr(TargetSession) load = task_open_target((const Task *)source, error);
    return load ? positions_read_parents(load, columns, error) : NULL;
}

static json_t *read_names(const ConnectorContext *source, GError **error)
{
    const Task *task = (const Task *)source;
    g_autoptr(TargetSession) load = task->preview ? NULL : task_open_target(task, error);
    return task->preview || load ? positions_read_names(task->preview ?: load, error) : NULL;
}

static bool read_target_version(const ConnectorContext *source, int64_t *version, GError **error)
{
    const Task *task = (const Task *)source;
    *version = 0;
    if (!json_text_is(task->order, "kind", "plan"))
        return true;

    g_autoptr(TargetSession) load = task_open_target(task, error);
    if (!load)
        return false;
    return db_get_integer(load->db, "SHOW server_version_num", NULL, version, error);
}

Task *task_new(const json_t *order, const char *local_url, TaskHost host)
{
    redact_add_all(json_get(order, "secrets"));
    const json_t *source = json_get(order, "source"), *collection = json_get(order, "collection");
    Task *task = g_new(Task, 1);
    *task = (Task){
        .order = order,

        .local = local_url ? json_pack("{ss}", "url", local_url) : NULL,
        .host = host,
    };
    task->source = (ConnectorContext){
        .name = json_text(source, "name"),
        .connection = json_get(source, "settings") ?: task->local,
        .settings = json_get(collection, "settings"),
        .checkpoint = json_flag(json_get(order, "plan"), "restarts") ? NULL : json_get(order, "base"),
        .range = json_get(order, "range"),
        .state_key = json_text(collection, "state_key") ?: "",
        .fence = fence_from_order(order),
        .must_be_whole = json_get(order, "verification") || into_removes_absent(json_get(collection, "settings")),
        .one_session = json_flag(order, "one_session"),
        .mirrors = mirror_is_every_route(order),
        .ask = host.ask ? ask : NULL,
        .read_positions = read_positions,
        .read_parents = read_parents,
        .read_names = read_names,
        .read_target_version = read_target_version,
    };
    return task;
}

void task_release_source(Task *task)
{
    if (task->source.state)
        task->source.free_state(g_steal_pointer(&task->source.state));
}

void task_free(Task *task)
{
    task_release_source(task);
    json_decref(task->local);
    g_free(task);
}

static json_t *check(Task *task, GError **error)
{
    bool probes = task->source.settings && task->connector->probe;
    g_autofree char *detail = (probes ? task->connector->probe : task->connector->ping)(&task->source, error);
    g_autofree char *valid = redact_to_utf8(detail);
    return detail ? json_pack("{ss}", "detail", valid) : NULL;
}

static json_t *discover(Task *task, GError **error)
{
    json_t *tables = task->connector->discover(&task->source, error);
    return tables ? json_pack("{so}", "tables", tables) : NULL;
}

static json_t *list_letters(Task *task, GError **error)
{
    g_autoptr(TargetSession) load = task_open_target(task, error);
    json_t *letters = load ? letters_list(load, json_int(task->order, "limit"), error) : NULL;
    return letters ? json_pack("{so}", "letters", letters) : NULL;
}

/* A source that cannot be looked at is run every hour, in case a webhook was lost. */
static json_t *peek(Task *task, GError **error)
{
    enum { PEEK_MS = 500, REST_FACTOR = 10 };
    bool can_peek = connector_has_capability(&task->connector->spec, "peek");
    int64_t wait_ms = can_peek ? PEEK_MS : MINUTE_MS, began_ms = clock_now_ms();
    g_autofree char *mark = can_peek ? task->connector->peek(&task->source, &wait_ms, error)
                                     : g_strdup_printf("%" G_GINT64_FORMAT, g_get_real_time() / G_TIME_SPAN_HOUR);
    return mark ? json_pack("{ss sI}", "mark", mark, "wait_ms",
                            (json_int_t)MAX(wait_ms, MIN((clock_now_ms() - began_ms) * REST_FACTOR, MINUTE_MS)))
                : NULL;
}

static json_t *settle(Task *task, GError **error)
{
    g_autoptr(TargetSession) load = task_open_target(task, error);
    json_auto_t *receipt = load ? receipt_settle(load, error) : NULL;
    return receipt && staging_drop_older(load, load->name, error) ? g_steal_pointer(&receipt) : NULL;
}

static json_t *merge(Task *task, GError **error)
{
    json_t *merged = task->connector->strategy.merge(&task->source, json_get(task->order, "states"), error);
    return merged ? json_pack("{so}", "state", merged) : NULL;
}

static json_t *subscribe(Task *task, GError **error)
{
    return task->connector->subscribe(&task->source, json_text(task->order, "verb"), json_get(task->order, "last"),
                                      error);
}

static json_t *describe(Task *task, GError **error)
{
    return catalog_describe();
}

static json_t *publish_run(Task *task, GError **error)
{
    g_autoptr(TargetSession) load = task_open_target(task, error);
    return load ? publish(load, error) : NULL;
}

static json_t *prepare(Task *task, GError **error)
{
    g_autoptr(TargetSession) load = task_open_target(task, error);
    return load ? publish_prepare(load, error) : NULL;
}

/* A run that did not land keeps its staging, for a retry, until the next run settles. */
static json_t *clean_up(Task *task, GError **error)
{
    g_autoptr(TargetSession) load = task_open_target(task, error);
    if (!load || !fence_end_older_sessions(&load->fence, "load", load->db, error) ||
        !staging_drop_older(load, json_flag(task->order, "landed") ? NULL : load->name, error) ||
        (task->connector->clean_up && !task->connector->clean_up(&task->source, error)))
        return NULL;
    return json_object();
}

static json_t *sweep(Task *task, GError **error)
{
    g_autoptr(Db) db =
        db_open(json_text(task->source.connection, "url"), (DbUse){"tidemark sweep", .writes = true}, error);
    int dropped;
    return db && staging_sweep(db, task->order, &dropped, error) ? json_pack("{si}", "dropped", dropped) : NULL;
}

static const struct {
    const char *kind;
    json_t *(*run)(Task *task, GError **error);
} KINDS[] = {
    {"check", check},          {"discover", discover}, {"peek", peek},
    {"settle", settle},        {"plan", task_plan},    {"preview", task_preview},
    {"letters", list_letters}, {"read", task_read},    {"merge", merge},
    {"publish", publish_run},  {"clean_up", clean_up}, {"sweep", sweep},
    {"subscribe", subscribe},  {"prepare", prepare},   {"compare", task_compare},
    {"write", task_write},     {"query", task_query},  {"write_live", task_write_live},
    {"describe", describe},
};

static bool uses_local(const json_t *order)
{
    return json_text_is(json_get(order, "source"), "name", "local") ||
           json_text_is(json_get(order, "target"), "name", "local");
}

ConnectorContext *task_find_source(Task *task, GError **error)
{
    task->source.connector = task->connector = catalog_find(json_text(json_get(task->order, "source"), "type"), error);
    return task->connector ? &task->source : NULL;
}

json_t *task_run(Task *task, GError **error)
{
    if (!task->local && uses_local(task->order)) {
        error_set(error, ERROR_CONFIG, "this worker has no connection local. Set TIDEMARK_DATABASE_URL for it");
        return NULL;
    }
    breakpoint(json_text(task->order, "kind"));
    if (json_get(task->order, "source") && !task_find_source(task, error))
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(KINDS); i++)
        if (json_text_is(task->order, "kind", KINDS[i].kind))
            return KINDS[i].run(task, error);
    error_set(error, ERROR_PERMANENT, "this worker does not know the order's kind");
    return NULL;
}

bool task_hold(Task *task, GError **error)
{
    return task->connector->hold(&task->source, error);
}

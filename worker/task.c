#include "worker/task.h"

#include "common/breakpoint.h"
#include "common/clock.h"
#include "common/redact.h"
#include "worker/load/position.h"
#include "worker/load/publish.h"
#include "worker/load/receipt.h"
#include "worker/load/staging.h"
#include "worker/load/writer.h"

enum { MAX_BATCHES = 100000, PROGRESS_ROWS = 1024, PROGRESS_MS = 200 };

struct Task {
    Source source; /* first, so that its functions can find the rest */
    const json_t *order;
    const Connector *connector;
    json_t *local; /* the settings of the connection `local` */
    TaskHost host;
};

/* A Batch, and the runner's side of it. */
typedef struct {
    Batch batch;
    const Task *task;
    Writer *writer;
    int64_t rows;
    int64_t reported_ms;
} Attempt;

static Load *open_target(const Task *task, GError **error)
{
    const json_t *target = json_get(task->order, "target");
    return load_open(task->order, json_text(json_get(target, "settings") ?: task->local, "url"), error);
}

static json_t *ask(const Source *source, json_t *question, GError **error)
{
    const TaskHost *host = &((const Task *)source)->host;
    json_auto_t *owned = question;
    return host->ask(host->context, owned, error);
}

static json_t *read_positions(const Source *source, GError **error)
{
    g_autoptr(Load) load = open_target((const Task *)source, error);
    return load ? positions_read(load, error) : NULL;
}

static json_t *read_parents(const Source *source, const json_t *columns, GError **error)
{
    g_autoptr(Load) load = open_target((const Task *)source, error);
    return load ? positions_read_parents(load, columns, error) : NULL;
}

Task *task_new(const json_t *order, const char *local_url, TaskHost host)
{
    redact_add_all(json_get(order, "secrets"));
    const json_t *source = json_get(order, "source"), *collection = json_get(order, "collection");
    Task *task = g_new(Task, 1);
    *task = (Task){
        .order = order,
        .connector = connector_find(json_text(source, "type")),
        .local = local_url ? json_pack("{ss}", "url", local_url) : NULL,
        .host = host,
    };
    task->source = (Source){
        .name = json_text(source, "name"),
        .connection = json_get(source, "settings") ?: task->local,
        .settings = json_get(collection, "settings"),
        .checkpoint = json_flag(json_get(order, "plan"), "restarts") ? NULL : json_get(order, "base"),
        .range = json_get(order, "range"),
        .state_key = json_text(collection, "state_key") ?: "",
        .fence = fence_from_order(order),
        .one_session = json_flag(order, "one_session"),
        .ask = host.ask ? ask : NULL,
        .read_positions = read_positions,
        .read_parents = read_parents,
    };
    return task;
}

void task_free(Task *task)
{
    if (task->source.state)
        task->source.free_state(task->source.state);
    json_decref(task->local);
    g_free(task);
}

static json_t *check(Task *task, GError **error)
{
    bool probes = task->source.settings && task->connector->probe;
    g_autofree char *detail = (probes ? task->connector->probe : task->connector->ping)(&task->source, error);
    g_autofree char *redacted = detail ? redact(detail) : NULL;
    g_autofree char *valid = detail ? g_utf8_make_valid(redacted, -1) : NULL;
    return detail ? json_pack("{ss}", "detail", valid) : NULL;
}

static json_t *discover(Task *task, GError **error)
{
    json_t *collections = task->connector->discover(&task->source, error);
    return collections ? json_pack("{so}", "collections", collections) : NULL;
}

static json_t *settle(Task *task, GError **error)
{
    g_autoptr(Load) load = open_target(task, error);
    json_auto_t *receipt = load ? receipt_settle(load, error) : NULL;
    return receipt && staging_drop_older(load, load->name, error) ? g_steal_pointer(&receipt) : NULL;
}

static void plan_clear(Plan *plan)
{
    json_decref(plan->batches);
    json_decref(plan->context);
    json_decref(plan->accumulator);
    json_decref(plan->notices);
    json_decref(plan->columns);
    json_decref(plan->declared);
    json_decref(plan->derived);
    json_decref(plan->signatures);
    json_decref(plan->key);
    g_free(plan->origin);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Plan, plan_clear)

static void note_missing_key(const Task *task, const Load *load, const Plan *plan)
{
    if (plan->incremental && !task->source.checkpoint && !json_array_size(load_key(load) ?: plan->key) &&
        !json_get(load->into, "mode"))
        json_array_append_new(plan->notices,
                              json_string("There is no key, so a row that changes will be added beside its old "
                                          "version. Set key or, if that is wanted, into.mode: append."));
}

static json_t *describe_plan(const Task *task, const Plan *plan)
{
    json_t *described =
        json_pack("{sO sO sO sO sO sO si si si}", "context", plan->context, "accumulator", plan->accumulator, "notices",
                  plan->notices, "key", plan->key, "declared", plan->declared, "derived", plan->derived, "format",
                  plan->format, "width", (int)json_array_size(plan->columns), "closing", plan->closing);
    const struct {
        const char *name;
        bool is_set;
    } flags[] = {
        {"incremental", plan->incremental},
        {"restarts", plan->restarts},
        {"holds", plan->holds},
        {"backfill", plan->backfill},
        {"key_is_unique", plan->key_is_unique},
        {"overlaps", plan->overlaps},
        {"misses_moves", plan->misses_moves},
        {"newest_first", plan->newest_first},
        {"merges", task->connector->strategy.merge != NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++)
        if (flags[i].is_set)
            json_object_set_new(described, flags[i].name, json_true());
    return described;
}

static json_t *plan(Task *task, GError **error)
{
    g_auto(Plan) plan = {.batches = json_array(),
                         .context = json_object(),
                         .accumulator = json_object(),
                         .notices = json_array(),
                         .incremental = json_array_size(json_get(task->source.settings, "watermark")) > 0,
                         .columns = json_array(),
                         .declared = json_array(),
                         .derived = json_array(),
                         .key = json_array()};
    if (task->source.range && !plan.incremental) {
        error_set(error, ERROR_CONFIG, "--from and --to need a collection with a watermark");
        return NULL;
    }
    if (!task->connector->strategy.batches(&task->source, &plan, error))
        return NULL;
    if (json_array_size(plan.batches) > MAX_BATCHES) {
        error_set(error, ERROR_CONFIG, "the read has %zu batches, over the limit of %d. Make them larger",
                  json_array_size(plan.batches), MAX_BATCHES);
        return NULL;
    }
    g_autoptr(Load) load = open_target(task, error);
    if (!load || !staging_create(load, &plan, error))
        return NULL;
    note_missing_key(task, load, &plan);
    return json_pack("{ss so sO}", "load", load->name, "plan", describe_plan(task, &plan), "batches", plan.batches);
}

static bool emit(Batch *batch, const Row *row, GError **error)
{
    Attempt *attempt = (Attempt *)batch;
    const Task *task = attempt->task;
    if (!writer_add(attempt->writer, row, error))
        return false;
    if (task->connector->strategy.fold)
        task->connector->strategy.fold(&task->source, batch->accumulator, row);
    if (++attempt->rows == 1)
        breakpoint("read.begun");
    if (task->host.progress && attempt->rows % PROGRESS_ROWS == 0 &&
        clock_now_ms() - attempt->reported_ms > PROGRESS_MS) {
        attempt->reported_ms = clock_now_ms();
        task->host.progress(task->host.context, attempt->rows);
    }
    return true;
}

static json_t *read_batch(Task *task, GError **error)
{
    g_autoptr(Load) load = open_target(task, error);
    if (!load)
        return NULL;
    json_auto_t *accumulator = json_object();
    g_autoptr(Writer) writer = writer_new(load, accumulator);
    json_auto_t *added = json_array();
    Attempt attempt = {
        .batch = {json_object_get(task->order, "spec"), json_get(load->plan, "context"), accumulator, added,
                  .emit = emit},
        .task = task,
        .writer = writer,
    };
    if (task->connector->strategy.seed)
        task->connector->strategy.seed(&task->source, accumulator);
    /* The rows are committed before anyone hears of them. */
    bool done = task->connector->read(&task->source, &attempt.batch, error) && writer_commit(writer, error);
    json_auto_t *remainder = attempt.batch.remainder;
    json_object_update_new(accumulator, json_pack("{ss* so*}", "listing", attempt.batch.listing, "voids",
                                                  attempt.batch.voids ? json_true() : NULL));
    return done ? json_pack("{sI sO sO sO*}", "rows", (json_int_t)attempt.rows, "accumulator", accumulator, "added",
                            added, "remainder", remainder)
                : NULL;
}

static json_t *merge(Task *task, GError **error)
{
    const json_t *states = json_get(task->order, "states");
    json_auto_t *merged = json_deep_copy(json_array_get(states, 0));
    json_each (later, states)
        if (later_index && !task->connector->strategy.merge(&task->source, merged, later, error))
            return NULL;
    return json_pack("{sO}", "state", merged);
}

static json_t *publish_run(Task *task, GError **error)
{
    g_autoptr(Load) load = open_target(task, error);
    return load ? publish(load, error) : NULL;
}

/* A run that did not land keeps its staging, for a retry, until the next run settles. */
static json_t *clean_up(Task *task, GError **error)
{
    g_autoptr(Load) load = open_target(task, error);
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
    {"check", check}, {"discover", discover},   {"settle", settle},     {"plan", plan},   {"read", read_batch},
    {"merge", merge}, {"publish", publish_run}, {"clean_up", clean_up}, {"sweep", sweep},
};

static bool uses_local(const json_t *order)
{
    return json_text_is(json_get(order, "source"), "name", "local") ||
           json_text_is(json_get(order, "target"), "name", "local");
}

json_t *task_run(Task *task, GError **error)
{
    if (!task->local && uses_local(task->order)) {
        error_set(error, ERROR_CONFIG, "this worker has no connection local. Set TIDEMARK_DATABASE_URL for it");
        return NULL;
    }
    breakpoint(json_text(task->order, "kind"));
    for (size_t i = 0; task->connector && i < G_N_ELEMENTS(KINDS); i++)
        if (json_text_is(task->order, "kind", KINDS[i].kind))
            return KINDS[i].run(task, error);
    error_set(error, ERROR_PERMANENT, "this worker does not know the order's kind or connector");
    return NULL;
}

bool task_hold(Task *task, GError **error)
{
    return task->connector->hold(&task->source, error);
}

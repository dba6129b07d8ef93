#include "worker/task/set/set.h"

static const Member SET_BATCH_MEMBERS[] = {
    {"position", MEMBER_INTEGER(SetBatch, position), .is_required = true},
    {"tables", MEMBER_NAMES(SetBatch, tables)},
    {"spec", MEMBER_ANY(SetBatch, spec)},
    {"planned_in", MEMBER_INTEGER(SetBatch, planned_in)},
    {},
};
const Codec SET_BATCH_CODEC = {"a batch of a table set", sizeof(SetBatch), SET_BATCH_MEMBERS};

/* The encoded members of a RunContext that a table does not take from its set. */
static const char *const OWN_MEMBERS[] = {"base", "base_load", "bypassed", "tables", "load", "plan"};

static RunContext *derive_run(const RunContext *set, const SetTable *table, const json_t *own, GError **error)
{
    RunContext shared = *set; /* borrows every member */
    shared.collection = NULL;
    shared.plan = NULL;
    json_auto_t *run = run_context_to_json(&shared);
    for (size_t i = 0; i < G_N_ELEMENTS(OWN_MEMBERS); i++)
        json_object_del(run, OWN_MEMBERS[i]);

    g_autofree char *identity = set_table_identity(set->collection->settings, set->identity, table);
    json_object_set_new(run, "identity", json_string(identity));
    json_object_set_new(run, "collection", set_table_derive_collection(set->collection, table));
    json_object_update(run, (json_t *)own);
    return run_context_from_json(run, error);
}

TableTask *table_task_new(Task *set, const TargetSession *set_session, const SetTable *table, const json_t *own,
                          GError **error)
{
    RunContext *run = derive_run(set->run, table, own, error);
    if (!run)
        return NULL;

    TableTask *task = g_new(TableTask, 1);
    *task = (TableTask){
        .request = {.kind = TASK_PLAN, .number = set->request->number, .run = run},
        .table = set_table_copy(table),
        .session = target_session_open_in_set(set_session, run),
    };
    task->task = (Task){
        .request = &task->request,
        .run = run,
        .host = set->host,
        .local_settings = set->local_settings,
        .connector = set->connector,
        .set = &set->source,
        .set_session = set_session,
    };
    task_init_source(&task->task);
    return task;
}

void table_task_free(TableTask *task)
{
    task_release_source(&task->task);
    target_session_free(task->session);
    run_context_free(task->request.run);
    set_table_free(task->table);
    g_free(task);
}

json_t *table_task_save(const TableTask *task)
{
    json_auto_t *run = run_context_to_json(task->task.run);
    json_t *own = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(OWN_MEMBERS); i++)
        if (json_get(run, OWN_MEMBERS[i]))
            json_object_set(own, OWN_MEMBERS[i], json_get(run, OWN_MEMBERS[i]));
    return own;
}

bool table_task_blame(const TableTask *task, GError **error)
{
    if (!error)
        return false;

    /* An error about a setting takes no context, so a new one is made, in which the setting is a part of the message.
     */
    g_autoptr(GError) cause = g_steal_pointer(error);
    g_autofree char *reason = error_describe(cause);
    json_auto_t *encoded = error_to_json(cause);
    json_object_del(encoded, "setting");

    const char *name = task->task.run->collection->name;
    json_object_set_new(encoded, "message", json_sprintf("%s: %s", name, reason));
    if (error_summary(cause))
        json_object_set_new(encoded, "summary", json_sprintf("%s: %s", name, error_summary(cause)));
    *error = error_from_json(encoded);
    return false;
}

json_t *set_ask(const Task *set, const char *kind, json_t *members, GError **error)
{
    json_object_set_new(members, "kind", json_string(kind));
    json_object_set_new(members, "run", json_integer(set->run->id));
    json_object_set_new(members, "token", json_integer(set->run->token));
    return set->source.ask(&set->source, members, error);
}

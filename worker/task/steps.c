#include "worker/task/steps.h"

#include "common/config/write_settings.h"
#include "worker/connectors/external/catalog.h"
#include "worker/load/publish.h"
#include "worker/load/settle.h"
#include "worker/load/staging/staging.h"
#include "worker/task/set/set_record.h"

json_t *task_settle(Task *task, GError **error)
{
    g_autoptr(TargetSession) session = task_open_target(task, error);
    if (!session)
        return NULL;

    g_autoptr(Receipt) receipt = settle_run(session, error);
    if (!receipt)
        return NULL;
    if (!set_settle_doubts(task, session, receipt, error))
        return NULL;
    return receipt_to_json(receipt);
}

json_t *task_merge(Task *task, GError **error)
{
    json_auto_t *state = task->connector->read->merge(&task->source, task->request->states, error);
    if (!state)
        return NULL;
    return merge_result_to_json(&(MergeResult){.state = state});
}

json_t *task_fill_outbox(Task *task, GError **error)
{
    g_autoptr(TargetSession) session = task_open_target(task, error);
    if (!session)
        return NULL;
    session->outcome = &task->request->outcome;

    const Connection *written = task->run->write_back_target;
    const Connector *connector = catalog_find(written->type, error);
    if (!connector)
        return NULL;
    g_autofree char *address = write_settings_hash_address(&connector->spec, written->settings);

    g_autoptr(PrepareResult) result = publish_fill_outbox(session, address, error);
    if (!result)
        return NULL;
    return prepare_result_to_json(result);
}

json_t *task_publish(Task *task, GError **error)
{
    g_autoptr(TargetSession) session = task_open_target(task, error);
    if (!session)
        return NULL;
    session->outcome = &task->request->outcome;

    g_autoptr(PublishResult) result = publish_run(session, error);
    if (!result)
        return NULL;
    return publish_result_to_json(result);
}

static bool clean_up_target(Task *task, GError **error)
{
    /* A run that could not settle does not know which staging an earlier one may still need. */
    if (!task->run->staging_name && !task->run->has_landed)
        return true;

    g_autoptr(TargetSession) session = task_open_target(task, error);
    if (!session)
        return false;
    if (!fence_end_older_sessions(&session->fence, "load", session->db, error))
        return false;

    const char *keep = task->run->has_landed ? NULL : task->run->staging_name;
    return staging_drop_older(session, keep, error);
}

json_t *task_clean_up(Task *task, GError **error)
{
    /* The source has its turn even if the target cannot be reached. */
    bool is_clean = clean_up_target(task, error);
    const ReadOps *hooks = task->connector->read;
    if (hooks->clean_up && !hooks->clean_up(&task->source, is_clean ? error : NULL))
        return NULL;
    return is_clean ? json_object() : NULL;
}

json_t *task_sweep(Task *task, GError **error)
{
    const char *url = json_text(task->source.connection, "url");
    g_autoptr(Db) db = db_open(url, (DbUse){"tidemark sweep", .writes = true}, error);
    if (!db)
        return NULL;

    SweepResult result;
    if (!staging_sweep(db, task->run->installation, task->run->token, task->request->active, &result.dropped, error))
        return NULL;
    return sweep_result_to_json(&result);
}

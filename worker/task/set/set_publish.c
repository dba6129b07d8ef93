#include "worker/task/set/set_publish.h"

#include "common/base/breakpoint.h"
#include "worker/load/publish.h"
#include "worker/task/set/land_each.h"
#include "worker/task/set/land_together.h"
#include "worker/task/set/nested_copies.h"
#include "worker/task/set/set_record.h"

json_t *set_publish(Task *task, GError **error)
{
    g_autoptr(TargetSession) session = task_open_target(task, error);
    if (!session)
        return NULL;
    session->outcome = &task->request->outcome;
    if (!publish_end_losing_attempts(session, error))
        return NULL;

    g_auto(StagedTables) tables = {.task = task, .session = session};
    if (!staged_tables_list(&tables, error))
        return NULL;
    if (!nested_copies_refuse(&tables, error))
        return NULL;

    g_autoptr(PublishResult) result = NULL;
    if (task->run->collection->landing == LAND_EACH)
        result = land_each(&tables, error);
    else
        result = land_together(&tables, error);
    if (!result)
        return NULL;

    breakpoint("set.landed");
    if (!set_record_tables(task, session, task->run->id, task->run->staging_name, error))
        return NULL;
    return publish_result_to_json(result);
}

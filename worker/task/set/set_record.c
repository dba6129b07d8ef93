#include "worker/task/set/set_record.h"

#include "worker/load/core/receipt.h"
#include "worker/task/set/set.h"

bool set_record_tables(const Task *task, const TargetSession *session, int64_t landed_run, const char *staging_name,
                       GError **error)
{
    g_autofree char *last = g_strdup("");
    for (;;) {
        json_auto_t *tables = receipt_list_landed_tables(session, staging_name, last, error);
        if (!tables)
            return false;
        size_t count = json_array_size(tables);
        if (count == 0)
            return true;

        json_t *request = json_pack("{sI sO}", "landed_run", (json_int_t)landed_run, "tables", tables);
        json_auto_t *answer = set_ask(task, "record", request, error);
        if (!answer)
            return fail_while(error, "recording the tables that have landed");

        g_free(last);
        last = g_strdup(json_text(json_array_get(tables, count - 1), "collection"));
    }
}

bool set_record_failures(const Task *task, const TargetSession *session, json_t *failures, GError **error)
{
    if (!set_record_tables(task, session, task->run->id, task->run->staging_name, error))
        return false;

    json_auto_t *answer = set_ask(task, "failures", json_pack("{sO}", "failures", failures), error);
    if (!answer)
        return fail_while(error, "recording the tables that have failed");
    return true;
}

bool set_settle_doubts(const Task *task, const TargetSession *session, Receipt *receipt, GError **error)
{
    list_each (const Doubt, doubt, task->request->doubts) {
        /* The session's own collection has been fenced off already. */
        if (strcmp(doubt->first_name, session->first_name) != 0) {
            json_t *relative = receipt_fence_relative(session, doubt->first_name, error);
            if (!relative)
                return false;

            if (!receipt->relatives)
                receipt->relatives = json_object();
            json_object_set_new(receipt->relatives, doubt->first_name, relative);
        }

        if (!set_record_tables(task, session, doubt->run, doubt->staging_name, error))
            return false;
    }
    return true;
}

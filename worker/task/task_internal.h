/* What the files of this folder share. */
#pragma once

#include "worker/interface/connector.h"
#include "worker/load/core/target_session.h"
#include "worker/task/task.h"

struct Task {
    ConnectorContext source; /* first, so that its functions can find the rest */
    const json_t *order;
    const Connector *connector;
    json_t *local; /* the settings of the connection `local` */
    TaskHost host;
    TargetSession *preview; /* the session of a preview, which alone may have schema tidemark_load */
};

const char *task_target_url(const Task *task);
TargetSession *task_open_target(const Task *task, GError **error);
/* Frees what the connector holds open for a plan. */
void task_release_source(Task *task);

json_t *task_plan(Task *task, GError **error);
json_t *task_read(Task *task, GError **error);
json_t *task_compare(Task *task, GError **error);
json_t *task_write(Task *task, GError **error);
json_t *task_query(Task *task, GError **error);
json_t *task_write_live(Task *task, GError **error);
json_t *task_preview(Task *task, GError **error);
/* [{name, settings}] of the tables that a collection's `tables` matches. The settings are those that differ. */
json_t *task_list_members(Task *task, GError **error);

/* The same, in a session that is given. The latter stops after `limit` rows, unless that is 0. */
json_t *task_plan_in(Task *task, TargetSession *load, GError **error);
json_t *task_read_in(Task *task, const TargetSession *load, int64_t limit, GError **error);

/* For a verification: fails if there is nothing to compare, and cuts the plan down to what its pass needs. */
bool task_fit_to_pass(const Task *task, TargetSession *load, Plan *plan, GError **error);

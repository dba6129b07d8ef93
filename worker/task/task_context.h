/* What every kind of task has at hand: its request, its connector, and the way to its target. */
#pragma once

#include "common/protocol/task_result.h"
#include "worker/interface/connector.h"
#include "worker/load/core/target_session.h"

/* A task's way to its coordinator. A command that runs a task by itself has neither function. */
typedef struct {
    void (*progress)(void *context, int64_t rows);
    json_t *(*ask)(void *context, json_t *request, GError **error);
    void *context;
} TaskHost;

typedef struct {
    const TaskRequest *request;
    RunContext *run; /* the request's */
    TaskHost host;
    json_t *local_settings; /* of the connection `local`; NULL if this process has none */

    ConnectorContext source;    /* what the connector's hooks are given */
    const Connector *connector; /* the source's */

    /* The set's, if this is the task of one table in a run of its table set; else NULL. See worker/task/set/set.h. */
    const ConnectorContext *set;
    const TargetSession *set_session;

    TargetSession *preview; /* a preview's session, which alone may see schema tidemark_load; else NULL */
} Task;

/* Fills in Task.source from the task's run. It has a connector only if the task has one by now. */
void task_init_source(Task *task);

/* Gives a task that had no connector its source's. */
void task_set_connector(Task *task, const Connector *connector);

/* Frees what the connector holds open for a plan. */
void task_release_source(Task *task);

/* The address of the target. A task that has none gets that of the connection `local`. */
const char *task_target_url(const Task *task);

/* Returns a new session on the target. */
TargetSession *task_open_target(const Task *task, GError **error);

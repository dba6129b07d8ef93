/* The workers that a coordinator has heard from, and the choice of one for a task.
 *
 * All that is known of a worker comes from its heartbeats. None of it is stored, so a new coordinator knows its workers
 * within one beat. fleet.c keeps the list, which is a GPtrArray of Worker in the order in which they joined. */
#pragma once

#include "common/protocol/run_context.h"

typedef enum { WORKER_STATE_UNKNOWN, WORKER_STATE_SERVING, WORKER_STATE_DRAINING, WORKER_STATE_STOPPED } WorkerState;

/* What a worker says of itself, several times in each of the coordinator's timeouts. */
typedef struct {
    char *name;
    char *version; /* or NULL */
    WorkerState state;
    int64_t slot_limit;      /* all the slots that it has */
    int64_t running_slots;   /* the slots that are running a task, for any coordinator */
    int64_t available_slots; /* the slots that other coordinators are not using */
    json_t *task_rows;       /* {task id: the rows read so far} of the tasks that it runs for this coordinator */
    Names *connectors;       /* or NULL */
    Names *programs;         /* the files in its connector folders */
    json_t *descriptions;    /* of its installed connectors */
    json_t *faults;          /* {name: why} of the installed connectors that cannot be used */
} WorkerHeartbeat;

DECLARE_CODEC(WorkerHeartbeat, worker_heartbeat, WORKER_HEARTBEAT_CODEC)

typedef struct {
    WorkerHeartbeat *heartbeat; /* its last */
    int64_t heard_ms;           /* when that arrived */
    GBytes *peer;               /* its address, for wire_send() */
    int64_t slots;              /* that this coordinator may fill, those that it has filled included */
    int task_count;             /* of this coordinator's tasks that it has */
} Worker;

/* Returns an empty list, which owns the workers that are added to it. */
GPtrArray *known_workers_new(void);

/* Returns NULL if no worker has that name. */
Worker *known_workers_find(const GPtrArray *workers, const char *name);

/* Records a heartbeat, which it takes over, and returns its sender. A sender that is new is added to the list. */
Worker *known_workers_record(GPtrArray *workers, GBytes *peer, WorkerHeartbeat *heartbeat);

/* Whether any worker is serving, and has the connectors that a task with the context `run` needs. With a NULL `run`,
 * any worker that is serving will do. */
bool known_workers_can_serve(const GPtrArray *workers, const RunContext *run);

/* Of the workers that can serve `run` and were heard at `heard_since_ms` or later, returns the one with the most free
 * slots, and the newest among equals. Returns NULL if none has a free slot. */
Worker *known_workers_choose(const GPtrArray *workers, const RunContext *run, int64_t heard_since_ms);

/* Returns a new [{worker, version, state, slots, running, connectors}]. */
json_t *known_workers_describe(const GPtrArray *workers);

/* Returns a new {descriptions, faults} of the connectors that the workers have installed. The newest worker's
 * descriptions come first. */
json_t *known_workers_describe_connectors(const GPtrArray *workers);

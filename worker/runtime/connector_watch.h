/* Keeps the list of connectors in a worker's heartbeat up to date, so that one can be installed without a restart.
 *
 * Coordinators send a task only to a worker whose heartbeat lists the connectors that it needs. The watch looks at the
 * connector folder once a second, which starts no program. When a file has changed, the installed connectors must
 * describe themselves again. That runs other people's code, which may hang, so the supervisor gives it to a slot as a
 * task of its own. Connectors that failed to describe themselves are tried again every minute. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

typedef struct ConnectorWatch ConnectorWatch;

/* Has the installed connectors describe themselves, here and now, and sets these members of the worker's `heartbeat`,
 * which the watch borrows and goes on updating:
 *
 *   connectors    the names of all that can be used, built in or installed
 *   programs      the names of the files in the connector folder
 *   descriptions  what each installed connector has said of itself
 *   faults        {name: reason} for each that has failed to say */
ConnectorWatch *connector_watch_new(json_t *heartbeat);
void connector_watch_free(ConnectorWatch *watch);

/* Returns true if the connectors should describe themselves again. The caller must then start a `describe` task, and
 * pass its outcome to connector_watch_end_describing(). Until then, this returns false. */
bool connector_watch_begin_describing(ConnectorWatch *watch);

/* Updates the heartbeat with `catalog`, the result of the `describe` task. With NULL, because the task has failed, the
 * heartbeat stays as it is, and the next look at the folder leads to another try. */
void connector_watch_end_describing(ConnectorWatch *watch, const json_t *catalog);

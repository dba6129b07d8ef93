/* Publishing lands a run: its staged rows, its dead letters and its receipt, in one transaction, or none of them.
 *
 * For each route in turn, the rows are prepared and then applied; see publish_table.h. The routes are not all prepared
 * first, because a route's expressions may read the table of an earlier one, or what `before` has made.
 *
 * A route may find that it cannot go on within this transaction, and take a Detour. The transaction is then rolled
 * back. After DETOUR_ALTER the new columns are added in a short transaction of their own, and the publish begins again.
 * After DETOUR_READ the run is planned again. */
#pragma once

#include "common/protocol/task_result.h"
#include "worker/load/table/table.h"

/* Publishes the session's run, unless the receipt shows that it has landed, in which case this returns the result that
 * it had then.
 *
 * After an error the outcome is unknown, since the reply to COMMIT may be what was lost. Only settling can tell. */
PublishResult *publish_run(TargetSession *session, GError **error);

/* For a run that writes back, before its rows are sent: fills the outbox, unless this run has done so already, and
 * returns the batches that are still to be sent. Its publish comes after those, and only closes the outbox.
 * `address` is for outbox_address_check(). */
PrepareResult *publish_fill_outbox(TargetSession *session, const char *address, GError **error);

/* The rest are the steps of publish_run(), with which a table set lands many tables in one transaction. */

/* What lasts from one try at the publishing transaction to the next. */
typedef struct {
    TargetSession *session;
    const TableLoad *load; /* the route that is being worked on, which an error or a detour is about; or NULL */
    Detour detour;
    Names *altered_tables;    /* those that have had their DETOUR_ALTER, so that none takes it twice */
    json_t *changed_rows;     /* {quoted table: how many of its rows were inserted, updated or removed} */
    json_t *pending_not_null; /* {quoted table: its Table.pending_not_null} */

    /* The transaction is that of a table set, which has locked its own receipt, and runs `before` and `after` once. */
    bool is_shared;
    struct JointWrite *joint; /* as in Table */
} Publish;

Publish publish_new(TargetSession *session);
void publish_clear(Publish *publish);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Publish, publish_clear)

/* Every batch has a result by now, so any session that is still copying belongs to a losing attempt. This ends it. */
bool publish_end_losing_attempts(const TargetSession *session, GError **error);

/* Begins a publishing transaction. */
bool publish_begin(const TargetSession *session, GError **error);

/* Lands Publish.session's rows and its receipt in the open transaction. Returns NULL after an error, and also if a
 * table has set Publish.detour, whose columns the caller then owns. */
PublishResult *publish_in_transaction(Publish *publish, GError **error);

/* Runs the statements of the setting `before` or `after`, which may be NULL. */
bool publish_run_users_sql(const TargetSession *session, const Names *statements, const char *setting, GError **error);

/* Notes how the session's tables are after the user's own SQL, so that the next run does not take that for damage. */
bool publish_note_users_sql(const TargetSession *session, GError **error);

/* Does what a detour has asked for, once its transaction has been rolled back. */
bool publish_follow_detour(const TableLoad *load, const Detour *detour, Names *altered_tables, GError **error);

/* After the commit, analyzes the tables that have changed much, and sets the NOT NULL that is pending. The rows have
 * landed, so this cannot fail. */
void publish_finish(const TargetSession *session, const Publish *publish);

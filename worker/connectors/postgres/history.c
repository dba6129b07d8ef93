/* A checkpoint says "I have seen everything up to here". That is false once the source has lost the end of its
 * history: rows go back to older versions that look unchanged, and new rows get transaction ids and sequence values
 * that the checkpoint has already passed. The system identifier and the timeline stay the same through all of these:
 *
 *   - a crash under synchronous_commit = off, which loses commits that we had already read
 *   - any crash, for an unlogged table, which is emptied
 *   - a snapshot of the running server's volume that is put back, which to the server looks like a crash
 *   - a copy of the stopped server's files that is put back, which to the server looks like a clean restart
 *
 * The first three all end in a recovery. Nothing tells a harmless recovery from the others, so each one costs a
 * complete read.
 *
 * Clean restarts are common, and should cost nothing. To tell one from the fourth case, the first run in each life of a
 * server leaves a mark in its commit log: it commits or rolls back, at random, a few transactions that write nothing,
 * and remembers their fates.
 *
 *      start ... stop, copy, start ... MARK ... runs ... stop, start            the mark is there
 *                          \
 *                           the copy is put back, start ... other work          those ids have other fates
 *
 * A server that has the mark has been through the life in which it was made. If it has not recovered since, that life
 * ended cleanly, and so it has all that any run saw in it. */
#include "worker/connectors/postgres/history.h"

#include "common/protocol/accumulator.h"
#include "worker/connectors/postgres/history.sql.h"

enum {
    MARK_TRANSACTIONS = 32,
    /* The commit log forgets old transactions, by default no sooner than 50 million later. */
    MARK_RENEWAL_XIDS = 10 * 1000 * 1000,
};

static const char HAS_RECOVERED[] = "The source has recovered from a crash or been restored, so all rows were read.";
static const char HAS_GONE_BACK[] = "The source has gone back to an earlier state, so all rows were read.";
static const char MAY_BE_RESTORED[] = "The source has restarted and may have been restored, so all rows were read.";
static const char HIDES_RECOVERY[] = "The source does not say whether it has crashed, so all rows were read. "
                                     "Let this role execute pg_stat_get_archiver().";

/* A standby cannot take a mark. Without the timeline, a promoted standby could show the mark and lack later commits. */
static bool can_use_marks(const Server *server)
{
    return !server->is_standby && server->timeline && server->recovered;
}

/* Returns the checkpoint's mark if it was made in the life that began at `started`, and else NULL. */
static const json_t *find_mark(const json_t *checkpoint, const char *started)
{
    const json_t *mark = json_get(checkpoint, "mark");
    return json_text_is(mark, "started", started) ? mark : NULL;
}

static bool check_restart(const Relation *relation, const char *last_started, const char **doubt, GError **error)
{
    const json_t *mark = find_mark(relation->source->checkpoint, last_started);
    bool can_look = mark && can_use_marks(relation->server) && json_int(mark, "end") <= relation->server->next_xid;
    bool is_there = false;
    if (can_look && !db_get_flag(relation->db, SQL_HAS_MARK, DB_ARGS(mark), &is_there, error))
        return false;

    if (!is_there)
        *doubt = MAY_BE_RESTORED;
    return true;
}

bool history_check(const Relation *relation, Plan *plan, const char **doubt, GError **error)
{
    const Server *server = relation->server;
    json_object_set_new(plan->context, "life", server_life_to_json(server));
    json_t *state = server_life_to_json(server);
    json_object_set_new(state, "next_xid", json_integer(server->next_xid));
    json_object_set_new(plan->accumulator->state, "server", state);

    /* A checkpoint that an operator or an older release has written says nothing of its server, and is trusted. */
    *doubt = NULL;
    const json_t *last = json_get(relation->source->checkpoint, "server");
    if (!last)
        return true;

    if (!server->recovered)
        *doubt = HIDES_RECOVERY;
    else if (!json_text_is(last, "recovered", server->recovered))
        *doubt = HAS_RECOVERED;
    else if (json_int(last, "next_xid") > server->next_xid)
        *doubt = HAS_GONE_BACK;
    else if (!json_text_is(last, "started", server->started))
        return check_restart(relation, json_text(last, "started"), doubt, error);
    return true;
}

bool history_needs_mark(const Relation *relation, const Plan *plan)
{
    const Server *server = relation->server;
    bool is_run = relation->source->fence.token != 0;
    if (!is_run || !can_use_marks(server))
        return false;

    const json_t *mark = plan->ignores_checkpoint ? NULL : find_mark(relation->source->checkpoint, server->started);
    return !mark || server->next_xid - json_int(mark, "end") > MARK_RENEWAL_XIDS;
}

static char *write_mark_script(void)
{
    GString *script = g_string_new(NULL);
    for (int i = 0; i < MARK_TRANSACTIONS; i++) {
        /* The first two are fixed, so that neither a history of commits alone nor one of rollbacks can match. */
        bool commits = i < 2 ? i == 0 : g_random_boolean();
        g_string_append_printf(script, "BEGIN READ ONLY; SELECT pg_current_xact_id(); %s;",
                               commits ? "COMMIT" : "ROLLBACK");
    }
    return g_string_free(script, false);
}

bool history_leave_mark(Db *db, Accumulator *accumulator, GError **error)
{
    json_auto_t *beginning = db_get_json(db, SQL_BEGIN_MARK, NULL, error);
    if (!beginning)
        return false;
    if (json_is_null(beginning))
        return true;

    g_autofree char *script = write_mark_script();
    if (!db_script(db, script, error))
        return false;

    json_t *mark = db_get_json(db, SQL_FINISH_MARK, DB_ARGS(beginning), error);
    if (!mark)
        return false;
    json_object_set_new(accumulator->state, "mark", mark);
    return true;
}

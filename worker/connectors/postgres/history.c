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
    /* A mark is made anew after this many transactions, because the commit log forgets old ones. By default it does so
     * no sooner than 50 million later. */
    MARK_RENEWAL_XIDS = 10 * 1000 * 1000,
};

static const char HAS_RECOVERED[] = "The source has recovered from a crash or been restored, so all rows were read.";
static const char HAS_GONE_BACK[] = "The source has gone back to an earlier state, so all rows were read.";
static const char MAY_BE_RESTORED[] = "The source has restarted and may have been restored, so all rows were read.";
static const char HIDES_RECOVERY[] = "The source does not say whether it has crashed, so all rows were read. "
                                     "Let this role execute pg_stat_get_archiver().";

/* Whether a mark can be made on this server, and would prove anything. A standby cannot take one. If the timeline is
 * unknown, a promoted standby could show the mark and lack later commits. */
static bool can_use_marks(const Server *server)
{
    return !server->is_standby && server->timeline && server->recovered;
}

/* Whether the checkpoint has a mark that was made in the life of the server that began at `started`. */
static bool has_mark_from_life(const PostgresCheckpoint *checkpoint, const char *started)
{
    return checkpoint->mark.json && g_strcmp0(checkpoint->mark.started, started) == 0;
}

/* Sets `*is_found` to whether the server's commit log has a mark from the life in which the checkpoint was made. */
static bool look_for_mark(Db *db, const Server *server, const PostgresCheckpoint *checkpoint, bool *is_found,
                          GError **error)
{
    *is_found = false;
    if (!has_mark_from_life(checkpoint, checkpoint->life.started) || !can_use_marks(server))
        return true;

    /* Asking for the fate of a transaction id that has not been given out would be an error. */
    if (checkpoint->mark.end_xid > server->next_xid)
        return true;

    return db_get_flag(db, SQL_HAS_MARK, DB_ARGS(checkpoint->mark.json), is_found, error);
}

/* Returns the notice for the user if the server's facts alone show that it may have lost history, and otherwise
 * NULL. */
static const char *find_sign_of_loss(const Server *server, const PostgresCheckpoint *checkpoint)
{
    if (!server->recovered)
        return HIDES_RECOVERY;
    if (g_strcmp0(checkpoint->life.recovered, server->recovered) != 0)
        return HAS_RECOVERED;
    if (checkpoint->next_xid > server->next_xid)
        return HAS_GONE_BACK;
    return NULL;
}

bool history_find_loss(Db *db, const Server *server, const PostgresCheckpoint *checkpoint, const char **notice,
                       GError **error)
{
    /* A checkpoint that an operator or an older release has written says nothing of its server, and is trusted. */
    *notice = NULL;
    if (!checkpoint->knows_server)
        return true;

    *notice = find_sign_of_loss(server, checkpoint);
    bool has_restarted = g_strcmp0(checkpoint->life.started, server->started) != 0;
    if (*notice || !has_restarted)
        return true;

    /* Only the mark tells a clean restart from a copy of the stopped server's files that has been put back. */
    bool has_mark;
    if (!look_for_mark(db, server, checkpoint, &has_mark, error))
        return false;
    if (!has_mark)
        *notice = MAY_BE_RESTORED;
    return true;
}

void history_note_life(const Server *server, Plan *plan)
{
    json_t *for_next_run = server_life_to_json(server_life(server));
    json_object_set_new(for_next_run, "next_xid", json_integer(server->next_xid));
    json_object_set_new(plan->accumulator->state, "server", for_next_run);
}

bool history_check(const Relation *relation, const PostgresCheckpoint *checkpoint, Plan *plan, GError **error)
{
    history_note_life(relation->server, plan);

    const char *notice;
    if (!history_find_loss(relation->db, relation->server, checkpoint, &notice, error))
        return false;
    if (notice)
        postgres_checkpoint_discard(checkpoint, plan, notice);
    return true;
}

bool history_needs_mark(const ConnectorContext *source, const Server *server, const PostgresCheckpoint *checkpoint)
{
    /* Only a run has a lease, and so a token. A live query or a preview stores no checkpoint to keep a mark in. */
    bool is_run = source->fence.token != 0;
    if (!is_run || !can_use_marks(server))
        return false;

    if (!has_mark_from_life(checkpoint, server->started))
        return true;
    return server->next_xid - checkpoint->mark.end_xid > MARK_RENEWAL_XIDS;
}

/* Chooses whether the transaction at `index` in a mark commits. The first does and the second does not, so that neither
 * a history of commits alone nor one of rollbacks can match. The rest are random. */
static bool choose_to_commit(int index)
{
    if (index == 0)
        return true;
    if (index == 1)
        return false;
    return g_random_boolean();
}

/* Returns newly allocated SQL that runs a mark's transactions. Each takes an id, and writes nothing. */
static char *build_mark_script(void)
{
    GString *script = g_string_new(NULL);
    for (int i = 0; i < MARK_TRANSACTIONS; i++) {
        const char *ending = choose_to_commit(i) ? "COMMIT" : "ROLLBACK";
        g_string_append_printf(script, "BEGIN READ ONLY; SELECT pg_current_xact_id(); %s;", ending);
    }
    return g_string_free(script, false);
}

bool history_leave_mark(Db *db, Accumulator *accumulator, GError **error)
{
    json_auto_t *beginning = db_get_json(db, SQL_BEGIN_MARK, NULL, error);
    if (!beginning)
        return false;

    /* The role may not call the functions that a mark needs. */
    if (json_is_null(beginning))
        return true;

    g_autofree char *script = build_mark_script();
    if (!db_script(db, script, error))
        return false;

    /* If the mark cannot be finished, this is JSON null, which also removes any older mark from the checkpoint. */
    json_t *mark = db_get_json(db, SQL_FINISH_MARK, DB_ARGS(beginning), error);
    if (!mark)
        return false;
    json_object_set_new(accumulator->state, "mark", mark);
    return true;
}

#include "worker/load/table/foreign_keys.h"

#include "common/base/clock.h"
#include "common/db/sql.h"
#include "common/db/sqlstate.h"
#include "worker/load/table/foreign_keys.sql.h"

enum { LONGEST_LOCK_WAIT_MS = 10 * MINUTE_MS };

static const Member FOREIGN_KEY_MEMBERS[] = {
    {"id", MEMBER_INTEGER(ForeignKey, id), .is_required = true},
    {"child", MEMBER_INTEGER(ForeignKey, child), .is_required = true},
    {"parent", MEMBER_INTEGER(ForeignKey, parent), .is_required = true},
    {"acts", MEMBER_FLAG(ForeignKey, acts)},
    {"is_own", MEMBER_FLAG(ForeignKey, is_own)},
    {},
};
static const Codec FOREIGN_KEY_CODEC = {
    .name = "a foreign key", .size = sizeof(ForeignKey), .members = FOREIGN_KEY_MEMBERS};

static const Member FOREIGN_KEYS_MEMBERS[] = {
    {"tables", MEMBER_ARRAY(ForeignKeys, tables), .is_required = true},
    {"keys", MEMBER_LIST(ForeignKeys, keys, FOREIGN_KEY_CODEC)},
    {},
};
const Codec FOREIGN_KEYS_CODEC = {
    .name = "the foreign keys", .size = sizeof(ForeignKeys), .members = FOREIGN_KEYS_MEMBERS};

bool foreign_keys_exist(const TargetSession *session, bool *exist, GError **error)
{
    return db_get_flag(session->db, SQL_ANY_KEY, DB_NO_ARGS, exist, error);
}

ForeignKeys *foreign_keys_find(const TargetSession *session, const Names *tables, GError **error)
{
    const DbArg *args = DB_ARGS(session->installation, session->first_name, tables);
    json_auto_t *found = db_get_json(session->db, SQL_FIND_KEYS, args, error);
    if (!found)
        return NULL;
    return foreign_keys_from_json(found, error);
}

json_t *foreign_keys_count_actions(const TargetSession *session, const json_t *tables, const json_t *own_rewrites,
                                   GError **error)
{
    if (json_array_size(tables) == 0)
        return json_object();
    return db_get_json(session->db, SQL_COUNT_ACTIONS, DB_ARGS(tables, own_rewrites), error);
}

/* Locks readers out of all `tables` or of none. To keep some while waiting for others could deadlock with a reader. */
static bool lock_out_readers(const TargetSession *session, const char *tables, GError **error)
{
    /* This weaker lock holds up no reader or writer. The longer wait for it is what makes autovacuum give way. */
    if (!target_exec(session, NULL, error, "LOCK {{tables}} IN SHARE UPDATE EXCLUSIVE MODE", "tables", tables))
        return false;

    g_autofree char *try_locks = sql_template(SQL_TRY_LOCKS, "tables", tables);
    int64_t deadline_ms = clock_now_ms() + MIN(session->run->collection->timeout_ms / 2, LONGEST_LOCK_WAIT_MS);
    while (clock_now_ms() < deadline_ms) {
        g_autoptr(GError) problem = NULL;
        if (db_script(session->db, try_locks, &problem))
            return true;
        if (!error_has_sqlstate(problem, SQLSTATE_LOCK_NOT_AVAILABLE)) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return false;
        }
        if (!db_script(session->db, SQL_LET_READERS_THROUGH, error))
            return false;
    }
    return fail(error, ERROR_TRANSIENT, "other transactions are using %s. End them, or run again when they have ended",
                tables);
}

Names *foreign_keys_lift(const TargetSession *session, const json_t *keys, GError **error)
{
    json_auto_t *tables = db_get_json(session->db, SQL_LIST_TABLES, DB_ARGS(keys), error);
    if (!tables)
        return NULL;
    if (json_is_null(tables)) {
        error_set(error, ERROR_TRANSIENT, "they were dropped during the run");
        return NULL;
    }
    if (!lock_out_readers(session, json_string_value(tables), error))
        return NULL;

    /* A table cannot be altered while checks of its deferred constraints are pending. */
    if (!db_script(session->db, "SET CONSTRAINTS ALL IMMEDIATE", error))
        return NULL;
    json_auto_t *statements = db_get_json(session->db, SQL_SPELL_KEYS, DB_ARGS(keys), error);
    if (!statements)
        return NULL;
    if (!db_script(session->db, json_text(statements, "drop") ?: "", error))
        return NULL;
    return json_incref(json_object_get(statements, "restore"));
}

bool foreign_keys_restore(const TargetSession *session, const Names *statements, GError **error)
{
    json_each (statement, statements)
        if (!db_script(session->db, json_string_value(statement), error))
            return false;
    return true;
}

#include "worker/load/core/schema.h"

#include "worker/load/core/schema.sql.h"

typedef struct {
    const char *name;
    const char *sql;
} Migration;

/* In order of name, which puts the numbered files first. */
static const Migration MIGRATIONS[] = {
#include "migrations/target.h"
};

/* The number that a file's name begins with, or 0 for a file of functions. */
static int64_t migration_number(const Migration *migration)
{
    return g_ascii_strtoll(migration->name + strlen("target/"), NULL, 10);
}

static int64_t own_version(void)
{
    int64_t version = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(MIGRATIONS); i++)
        version = MAX(version, migration_number(&MIGRATIONS[i]));
    return version;
}

/* Sets `*version` to 0 if there is no schema. Fails if it is newer than this program. */
static bool read_version(Db *db, int64_t *version, GError **error)
{
    if (!db_get_integer(db, SQL_COUNT_LANDMARKS, NULL, version, error))
        return false;
    if (*version > 1 && !db_get_integer(db, SQL_READ_VERSION, NULL, version, error))
        return false;

    if (*version > own_version())
        return fail(error, ERROR_PERMANENT,
                    "schema tidemark_load in the target has version %" G_GINT64_FORMAT
                    ", and Tidemark " TIDEMARK_VERSION " has version %" G_GINT64_FORMAT ". Upgrade this program",
                    *version, own_version());
    return true;
}

static bool run_migrations(Db *db, GError **error)
{
    /* Another process may have migrated while we waited for the lock. */
    int64_t version;
    if (!db_exec(db, SQL_LOCK_SCHEMA, NULL, error))
        return false;
    if (!read_version(db, &version, error))
        return false;
    if (version == own_version())
        return true;

    if (!db_exec(db, SQL_CREATE_SCHEMA, NULL, error))
        return fail_while(error, "creating schema tidemark_load in the target");

    for (size_t i = 0; i < G_N_ELEMENTS(MIGRATIONS); i++) {
        int64_t number = migration_number(&MIGRATIONS[i]);
        bool has_run = number > 0 && number <= version;
        if (!has_run && !db_script(db, MIGRATIONS[i].sql, error))
            return fail_while(error, "migrating schema tidemark_load in the target, with %s", MIGRATIONS[i].name);
    }
    return db_exec(db, SQL_WRITE_VERSION, DB_ARGS(own_version()), error);
}

bool schema_migrate(Db *db, GError **error)
{
    int64_t version;
    if (!read_version(db, &version, error))
        return false;
    if (version == own_version())
        return true;

    if (!db_script(db, SQL_BEGIN_MIGRATION, error))
        return false;
    if (!run_migrations(db, error))
        return false;
    return db_commit(db, error);
}

bool schema_migrate_in_transaction(Db *db, GError **error)
{
    int64_t version;
    if (!read_version(db, &version, error))
        return false;
    if (version == own_version())
        return true;
    return run_migrations(db, error);
}

bool schema_exists(Db *db, bool *exists, GError **error)
{
    int64_t landmarks;
    if (!db_get_integer(db, SQL_COUNT_LANDMARKS, NULL, &landmarks, error))
        return false;
    *exists = landmarks > 0;
    return true;
}

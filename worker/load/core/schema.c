#include "worker/load/core/schema.h"

#include "common/db/migrate.h"
#include "worker/load/core/schema.sql.h"

static const MigrationFile FILES[] = {
#include "migrations/target.h"
};

static bool read_version(Db *db, int64_t *version, GError **error);
static bool prepare_migration(Db *db, GPtrArray *pending, GError **error);
static bool write_version(Db *db, int64_t version, GError **error);

static const MigrationSchema SCHEMA = {
    .files = FILES,
    .file_count = G_N_ELEMENTS(FILES),
    .lock_name = "tidemark_load",
    .version_error_prefix = "schema tidemark_load in the target has version",
    .file_error_prefix = "migrating schema tidemark_load in the target, with ",
    .read_version = read_version,
    .prepare = prepare_migration,
    .record_version = write_version,
};

/* Reads the version of the target's schema, which is 0 if the target has no such schema. */
static bool read_version(Db *db, int64_t *version, GError **error)
{
    int64_t table_count;
    if (!db_get_integer(db, SQL_COUNT_VERSION_TABLES, DB_NO_ARGS, &table_count, error))
        return false;

    /* The table that holds the version came with version 2. Before that, the count of tables is the version. */
    if (table_count < 2) {
        *version = table_count;
        return true;
    }
    return db_get_integer(db, SQL_READ_VERSION, DB_NO_ARGS, version, error);
}

static bool write_version(Db *db, int64_t version, GError **error)
{
    return db_exec(db, SQL_WRITE_VERSION, DB_ARGS(version), error);
}

/* Lists in `pending` the files that must run, and creates the schema for them if it is missing. */
static bool prepare_migration(Db *db, GPtrArray *pending, GError **error)
{
    int64_t version;
    if (!migration_read_version(&SCHEMA, db, &version, error))
        return false;
    if (version == migration_latest_version(&SCHEMA))
        return true;

    if (!db_exec(db, SQL_CREATE_SCHEMA, NULL, error))
        return fail_while(error, "creating schema tidemark_load in the target");

    /* The files of functions run in every migration. */
    for (size_t i = 0; i < G_N_ELEMENTS(FILES); i++) {
        const MigrationFile *file = &FILES[i];
        if (!migration_is_numbered(file) || migration_number(file) > version)
            g_ptr_array_add(pending, (void *)file);
    }
    return true;
}

/* Sets `*is_current` if there is nothing to migrate. Every run asks, and that is nearly always the answer, so this
 * takes no lock. Fails if the schema is newer than this program. */
static bool check_is_current(Db *db, bool *is_current, GError **error)
{
    int64_t version;
    if (!migration_read_version(&SCHEMA, db, &version, error))
        return false;

    *is_current = version == migration_latest_version(&SCHEMA);
    return true;
}

bool schema_migrate(Db *db, GError **error)
{
    bool is_current;
    if (!check_is_current(db, &is_current, error))
        return false;
    if (is_current)
        return true;

    int files_run;
    return migration_run(&SCHEMA, db, &files_run, error);
}

bool schema_migrate_in_transaction(Db *db, GError **error)
{
    bool is_current;
    if (!check_is_current(db, &is_current, error))
        return false;
    if (is_current)
        return true;

    int files_run;
    return migration_run_in_transaction(&SCHEMA, db, &files_run, error);
}

bool schema_exists(Db *db, bool *exists, GError **error)
{
    int64_t table_count;
    if (!db_get_integer(db, SQL_COUNT_VERSION_TABLES, NULL, &table_count, error))
        return false;

    *exists = table_count > 0;
    return true;
}

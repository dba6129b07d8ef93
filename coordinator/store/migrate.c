#include "coordinator/store/migrate.h"

#include "common/db/migrate.h"
#include "coordinator/store/migrate.sql.h"

static const MigrationFile FILES[] = {
#include "migrations/all.h"
};

static char *compute_checksum(const MigrationFile *file)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, file->sql, -1);
}

/* Returns {name: checksum} for the files that are built into this program. */
static json_t *compute_own_checksums(void)
{
    json_t *checksums = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(FILES); i++) {
        g_autofree char *checksum = compute_checksum(&FILES[i]);
        json_object_set_new(checksums, FILES[i].name, json_string(checksum));
    }
    return checksums;
}

/* Returns {name: checksum} for the files that have run in the database, or a JSON null if none has. In a new database,
 * it first creates the schema and the table that lists them. */
static json_t *read_stored_checksums(Db *db, GError **error)
{
    bool has_table;
    if (!db_get_flag(db, SQL_HAS_MIGRATION_TABLE, NULL, &has_table, error))
        return NULL;

    if (!has_table) {
        if (!db_script(db, SQL_CREATE_MIGRATION_TABLE, error))
            return NULL;
    }

    return db_get_json(db, SQL_READ_CHECKSUMS, NULL, error);
}

/* Fails if a numbered file that has run in the database is not the same as this program's. The tables may then be other
 * than this program expects, and running more files would not put that right. */
static bool check_numbered_files(const json_t *stored_checksums, const json_t *own_checksums, GError **error)
{
    json_each_member (name, stored_checksum, stored_checksums) {
        if (g_str_has_prefix(name, "functions/"))
            continue;

        if (!json_equal(stored_checksum, json_get(own_checksums, name))) {
            return fail(error, ERROR_PERMANENT,
                        "the migration %s in the database has another checksum than this program's. "
                        "Use the build that made the database",
                        name);
        }
    }
    return true;
}

/* Lists in `pending` the files that must run, and drops the functions if there are any such files. */
static bool prepare_migration(Db *db, GPtrArray *pending, GError **error)
{
    json_auto_t *own_checksums = compute_own_checksums();
    json_auto_t *stored_checksums = read_stored_checksums(db, error);
    if (!stored_checksums)
        return false;

    /* The version is checked first, because a newer release's files would fail the other check with a worse message. */
    if (!migrate_check_version(db, error))
        return false;
    if (!check_numbered_files(stored_checksums, own_checksums, error))
        return false;

    if (json_equal(stored_checksums, own_checksums))
        return true;

    /* Dropping every function also removes those that this release no longer has, or has with other parameters. */
    if (!db_script(db, SQL_DROP_FUNCTIONS, error))
        return false;

    for (size_t i = 0; i < G_N_ELEMENTS(FILES); i++) {
        const MigrationFile *file = &FILES[i];
        bool is_applied_numbered_file = migration_is_numbered(file) && json_get(stored_checksums, file->name);
        if (!is_applied_numbered_file)
            g_ptr_array_add(pending, (void *)file);
    }
    return true;
}

static bool read_version(Db *db, int64_t *version, GError **error)
{
    return db_get_integer(db, SQL_READ_VERSION, NULL, version, error);
}

static bool record_file(Db *db, const MigrationFile *file, GError **error)
{
    g_autofree char *checksum = compute_checksum(file);
    return db_exec(db, SQL_RECORD_FILE, DB_ARGS(file->name, checksum), error);
}

static const MigrationSchema SCHEMA = {
    .files = FILES,
    .file_count = G_N_ELEMENTS(FILES),
    .lock_name = "tidemark migrate",
    .version_error_prefix = "the database has schema version",
    .file_error_prefix = "",
    .read_version = read_version,
    .prepare = prepare_migration,
    .record_file = record_file,
};

bool migrate_check_version(Db *db, GError **error)
{
    int64_t version;
    return migration_read_version(&SCHEMA, db, &version, error);
}

bool migrate(Db *db, int *applied, GError **error)
{
    if (!migration_run(&SCHEMA, db, applied, error))
        return fail_while(error, "migrating schema tidemark");
    return true;
}

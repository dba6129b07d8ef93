#include "common/db/migrate.h"

#include "common/db/migrate.sql.h"

int64_t migration_number(const MigrationFile *file)
{
    g_autofree char *base_name = g_path_get_basename(file->name);
    return g_ascii_strtoll(base_name, NULL, 10);
}

bool migration_is_numbered(const MigrationFile *file)
{
    return migration_number(file) > 0;
}

int64_t migration_latest_version(const MigrationSchema *schema)
{
    int64_t latest = 0;
    for (size_t i = 0; i < schema->file_count; i++) {
        int64_t number = migration_number(&schema->files[i]);
        latest = MAX(latest, number);
    }
    return latest;
}

bool migration_read_version(const MigrationSchema *schema, Db *db, int64_t *version, GError **error)
{
    if (!schema->read_version(db, version, error))
        return false;

    /* A newer release has migrated the schema, and this program cannot know what its tables mean now. */
    int64_t latest = migration_latest_version(schema);
    if (*version > latest) {
        return fail(error, ERROR_PERMANENT,
                    "%s %" G_GINT64_FORMAT ", and Tidemark %s has version %" G_GINT64_FORMAT ". Upgrade this program",
                    schema->version_error_prefix, *version, TIDEMARK_VERSION, latest);
    }
    return true;
}

/* Runs one file, and enters it in the schema's record, if that record lists files. */
static bool run_file(const MigrationSchema *schema, Db *db, const MigrationFile *file, GError **error)
{
    if (!db_script(db, file->sql, error))
        return false;

    if (!schema->record_file)
        return true;
    return schema->record_file(db, file, error);
}

bool migration_run_in_transaction(const MigrationSchema *schema, Db *db, int *files_run, GError **error)
{
    *files_run = 0;
    if (!db_exec(db, SQL_LOCK_SCHEMA, DB_ARGS(schema->lock_name), error))
        return false;

    /* The record is read only now, because another process may have migrated while this one waited for the lock. */
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    if (!schema->prepare(db, pending, error))
        return false;
    if (pending->len == 0)
        return true;

    for (size_t i = 0; i < pending->len; i++) {
        const MigrationFile *file = pending->pdata[i];
        if (!run_file(schema, db, file, error))
            return fail_while(error, "%s%s", schema->file_error_prefix, file->name);
        (*files_run)++;
    }

    if (!schema->record_version)
        return true;
    return schema->record_version(db, migration_latest_version(schema), error);
}

bool migration_run(const MigrationSchema *schema, Db *db, int *files_run, GError **error)
{
    *files_run = 0;
    if (!db_script(db, SQL_BEGIN_MIGRATION, error))
        return false;

    if (!migration_run_in_transaction(schema, db, files_run, error))
        return false;

    return db_commit(db, error);
}

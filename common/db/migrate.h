/* Creates and upgrades a schema from SQL files that are built into the program.
 *
 * Tidemark has two schemas: tidemark, in its own database, and tidemark_load, in each target. The files of either are
 * of two kinds. A numbered file, such as 0002_deletes.sql, changes tables and runs only once. A file in functions/
 * holds the current text of some functions, and is run again by each upgrade. The version of a schema is the number of
 * the last numbered file that has run in it.
 *
 * A migration is one transaction, under a lock, so any number of processes may attempt it at once:
 *
 *     1. Take the lock.
 *     2. Find the files that have yet to run. A process that had to wait for the lock finds none, and is done.
 *     3. Run them in order of name, and record that they have run.
 *
 * The two schemas keep that record in different ways, so each supplies the steps that read and write it. */
#pragma once

#include "common/db/db.h"

/* One built-in file, as common/base/embed-sql.awk writes it. */
typedef struct {
    const char *name; /* its path under migrations/ */
    const char *sql;
} MigrationFile;

/* A schema, its files, and its record of which of them have run. */
typedef struct {
    /* In order of name, which puts the numbered files first. */
    const MigrationFile *files;
    size_t file_count;

    /* The advisory lock is a hash of this text. It must not change, or two releases could migrate at the same time. */
    const char *lock_name;

    /* The words before a version's number in an error, such as "the database has schema version". */
    const char *version_error_prefix;

    /* The words before a file's name in the error of a file that fails. They may be empty. */
    const char *file_error_prefix;

    /* Reads the version that the database has. */
    bool (*read_version)(Db *db, int64_t *version, GError **error);

    /* Called under the lock. Appends to `pending` a pointer to each of `files` that must run, in order, and does
     * whatever they need done first. It must fail if the database has a newer version than this program. */
    bool (*prepare)(Db *db, GPtrArray *pending, GError **error);

    /* Called after each file has run. May be NULL. */
    bool (*record_file)(Db *db, const MigrationFile *file, GError **error);

    /* Called with the new version after the last file, if any has run. May be NULL. */
    bool (*record_version)(Db *db, int64_t version, GError **error);
} MigrationSchema;

/* Whether a file is a numbered one, and not one of functions. */
bool migration_is_numbered(const MigrationFile *file);

/* Returns the number that a file's name begins with, or 0 for a file of functions. */
int64_t migration_number(const MigrationFile *file);

/* Returns the version that this program brings the schema to. */
int64_t migration_latest_version(const MigrationSchema *schema);

/* Sets `*version` to the version that the database has. Fails with ERROR_PERMANENT, naming both versions, if that is
 * newer than this program's. */
bool migration_read_version(const MigrationSchema *schema, Db *db, int64_t *version, GError **error);

/* Brings the schema up to date in a transaction of its own, and sets `*files_run` to the number of files that it ran.
 * After a failure that transaction is still open, so the caller must reset or close the session. */
bool migration_run(const MigrationSchema *schema, Db *db, int *files_run, GError **error);

/* Works as migration_run() does, but inside the caller's transaction, which keeps the lock until it ends. */
bool migration_run_in_transaction(const MigrationSchema *schema, Db *db, int *files_run, GError **error);

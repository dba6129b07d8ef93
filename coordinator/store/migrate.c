#include "coordinator/store/migrate.h"

#include "coordinator/store/migrate.sql.h"

typedef struct {
    const char *name;
    const char *sql;
} Migration;

/* In order of name, which puts the numbered files first. */
static const Migration MIGRATIONS[] = {
#include "migrations/all.h"
    {},
};

static bool is_functions(const char *name)
{
    return g_str_has_prefix(name, "functions/");
}

static json_t *own_checksums(void)
{
    json_t *checksums = json_object();
    for (const Migration *migration = MIGRATIONS; migration->name; migration++) {
        g_autofree char *checksum = g_compute_checksum_for_string(G_CHECKSUM_SHA256, migration->sql, -1);
        json_object_set_new(checksums, migration->name, json_string(checksum));
    }
    return checksums;
}

static json_t *read_ledger(Db *db, GError **error)
{
    bool exists;
    if (!db_get_flag(db, SQL_HAS_LEDGER, NULL, &exists, error) || (!exists && !db_script(db, SQL_CREATE_LEDGER, error)))
        return NULL;
    return db_get_json(db, SQL_READ_LEDGER, NULL, error);
}

static int64_t own_version(void)
{
    int64_t version = 0;
    while (MIGRATIONS[version].name && !is_functions(MIGRATIONS[version].name))
        version++;
    return version;
}

bool migrate_check_version(Db *db, GError **error)
{
    int64_t version;
    if (!db_get_integer(db, SQL_READ_VERSION, NULL, &version, error))
        return false;
    return version <= own_version() ||
           fail(error, ERROR_PERMANENT,
                "the database has schema version %" G_GINT64_FORMAT ", and Tidemark " TIDEMARK_VERSION
                " has version %" G_GINT64_FORMAT ". Upgrade this program",
                version, own_version());
}

static bool check_ledger(const json_t *ledger, const json_t *own, GError **error)
{
    json_each_member (name, checksum, ledger)
        if (!is_functions(name) && !json_equal(checksum, json_get(own, name)))
            return fail(error, ERROR_PERMANENT,
                        "the migration %s in the database has another checksum than this program's. "
                        "Use the build that made the database",
                        name);
    return true;
}

static bool upgrade(Db *db, int *applied, GError **error)
{
    json_auto_t *own = own_checksums();
    json_auto_t *ledger = read_ledger(db, error);
    if (!ledger || !migrate_check_version(db, error) || !check_ledger(ledger, own, error))
        return false;
    if (json_equal(ledger, own))
        return true;
    if (!db_script(db, SQL_DROP_FUNCTIONS, error))
        return false;
    for (const Migration *migration = MIGRATIONS; migration->name; migration++) {
        if (!is_functions(migration->name) && json_get(ledger, migration->name))
            continue;
        if (!db_script(db, migration->sql, error) ||
            !db_exec(db, SQL_RECORD_MIGRATION, DB_ARGS(migration->name, json_text(own, migration->name)), error))
            return fail_while(error, "%s", migration->name);
        ++*applied;
    }
    return true;
}

bool migrate(Db *db, int *applied, GError **error)
{
    *applied = 0;
    if (!db_script(db, SQL_BEGIN_MIGRATION, error) || !upgrade(db, applied, error) || !db_commit(db, error))
        return fail_while(error, "migrating schema tidemark");
    return true;
}

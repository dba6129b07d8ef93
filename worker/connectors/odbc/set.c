#include "worker/connectors/odbc/set.h"

#include "common/db/sql.h"
#include "worker/connectors/odbc/discover.h"
#include "worker/connectors/odbc/set.sql.h"
#include "worker/connectors/odbc/settings.h"
#include "worker/connectors/odbc/snapshot.h"

/* What odbc_set_join() leaves in ConnectorContext.state. */
typedef struct {
    Odbc *odbc;
    json_t *creations; /* for MySQL: has a key from spell_creation() for each table, as of just before the snapshot */
} SetSession;

static Odbc *open_session(const ConnectorContext *source, GError **error)
{
    return odbc_open(odbc_settings_url(source->connection), error);
}

/* Only a glob that has a dot can match a table outside the connection's own database. */
static DiscoverScope choose_scope(const ConnectorContext *source)
{
    const Names *globs = source->collection ? source->collection->table_globs : NULL;
    json_each (glob, globs)
        if (strchr(json_string_value(glob), '.'))
            return DISCOVER_ALL_DATABASES;
    return DISCOVER_OWN_DATABASE;
}

/* Connects and lists the tables. If the database has no snapshots, says so in `notices`, unless that is NULL. */
static json_t *connect_and_discover(const ConnectorContext *source, Names *notices, GError **error)
{
    g_autoptr(Odbc) odbc = open_session(source, error);
    if (!odbc)
        return NULL;

    if (notices && !odbc_snapshot_is_supported(odbc)) {
        json_t *notice = json_sprintf("%s has no snapshot that Tidemark can use, so its tables were not read as of one "
                                      "moment.",
                                      source->name);
        json_array_append_new(notices, notice);
    }
    return odbc_discover_tables(odbc, choose_scope(source), error);
}

json_t *odbc_set_open(ConnectorContext *set, Plan *plan, GError **error)
{
    json_t *tables = connect_and_discover(set, plan ? plan->notices : NULL, error);
    if (!tables)
        error_add_context(error, "listing the tables of %s", set->name);
    return tables;
}

json_t *odbc_discover(ConnectorContext *source, GError **error)
{
    return odbc_set_open(source, NULL, error);
}

static void set_session_free(void *data)
{
    SetSession *session = data;
    odbc_free(session->odbc);
    json_decref(session->creations);
    g_free(session);
}

/* Returns a newly allocated text for a row of one of the two statements about creations in set.sql. */
static char *spell_creation(const json_t *cells)
{
    return json_format(cells);
}

static bool note_creations(SetSession *session, DiscoverScope scope, GError **error)
{
    g_autofree char *filter = odbc_discover_mysql_filter(scope);
    g_autofree char *sql = sql_template(SQL_MYSQL_LIST_CREATIONS, "filter", filter);
    json_auto_t *rows = odbc_query(session->odbc, sql, NULL, error);
    if (!rows)
        return false;

    json_each (cells, rows) {
        g_autofree char *creation = spell_creation(cells);
        json_object_set_new(session->creations, creation, json_true());
    }
    return true;
}

static bool take_snapshot(const ConnectorContext *set, SetSession *session, GError **error)
{
    Odbc *odbc = session->odbc;
    if (odbc_dialect(odbc) == DIALECT_MYSQL && !note_creations(session, choose_scope(set), error))
        return false;
    if (!odbc_snapshot_begin(odbc, SNAPSHOT_AT_ONCE, set->collection->timeout_ms, error))
        return false;

    /* A return to the savepoint gives up a table's locks. PostgreSQL has room for only a few thousand. */
    if (odbc_dialect(odbc) == DIALECT_POSTGRESQL)
        return odbc_run(odbc, "SAVEPOINT before_table", NULL, error);
    return true;
}

bool odbc_set_join(ConnectorContext *set, const json_t *context, GError **error)
{
    Odbc *odbc = open_session(set, error);
    if (!odbc)
        return fail_while(error, "reading from %s", set->name);

    SetSession *session = g_new(SetSession, 1);
    *session = (SetSession){.odbc = odbc, .creations = json_object()};
    set->state = session;
    set->free_state = set_session_free;

    if (odbc_snapshot_is_supported(odbc) && !take_snapshot(set, session, error))
        return fail_while(error, "taking a snapshot of %s", set->name);
    return true;
}

Odbc *odbc_connect(const ConnectorContext *source, Odbc **own, GError **error)
{
    if (source->set) {
        const SetSession *session = source->set->state;
        return session->odbc;
    }

    *own = open_session(source, error);
    return *own;
}

static bool fail_as_replaced(GError **error)
{
    return fail(error, ERROR_TRANSIENT, "the table was truncated, rewritten or replaced after the set's snapshot");
}

/* InnoDB itself refuses to read a table that was made or rebuilt after the snapshot. It does not notice an older table
 * that has been renamed into this one's place, as tools for online schema changes do. */
static bool finish_in_mysql(const SetSession *session, const char *given, GError **error)
{
    g_autofree char *schema = NULL;
    g_autofree char *table = NULL;
    sql_split_table(given, &schema, &table);
    json_auto_t *parameters = json_pack("[s? s]", schema, table);
    json_auto_t *rows = odbc_query(session->odbc, SQL_MYSQL_FIND_CREATION, parameters, error);
    if (!rows)
        return false;

    json_each (cells, rows) {
        g_autofree char *creation = spell_creation(cells);
        if (!json_get(session->creations, creation))
            return fail_as_replaced(error);
    }
    return odbc_snapshot_check(session->odbc, error);
}

static bool finish_in_postgresql(Odbc *odbc, const char *from, GError **error)
{
    json_auto_t *parameters = json_pack("[s]", from);
    json_auto_t *rows = odbc_query(odbc, SQL_POSTGRESQL_IS_REPLACED, parameters, error);
    if (!rows)
        return false;

    if (odbc_cell_is_true(json_array_get(rows, 0), 0))
        return fail_as_replaced(error);
    return odbc_run(odbc, "ROLLBACK TO before_table", NULL, error);
}

bool odbc_set_finish_table(const ConnectorContext *table, const char *from, GError **error)
{
    const SetSession *session = table->set->state;
    OdbcSettings settings = odbc_settings_from_collection(table->collection);
    switch (odbc_dialect(session->odbc)) {
    case DIALECT_MYSQL:
        return finish_in_mysql(session, settings.table, error);
    case DIALECT_POSTGRESQL:
        return finish_in_postgresql(session->odbc, from, error);
    default:
        return true; /* SQLite's snapshot has the schema too */
    }
}

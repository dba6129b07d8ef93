#include "worker/connectors/odbc/discover.h"

#include "common/base/error.h"
#include "common/db/sql.h"
#include "worker/connectors/odbc/discover.sql.h"

/* The cells of the lists in discover.sql. */
enum { TABLE_SCHEMA, TABLE_NAME, TABLE_NEEDS_NO_SCHEMA, TABLE_BYTES };

/* The first cells of the results of SQLTables() and SQLColumns(). */
enum { LISTED_SCHEMA = 1, LISTED_TABLE = 2, LISTED_TYPE = 3, LISTED_COLUMN = 3 };

/* What drivers call a table of a user's. They have other words for views and for the database's own tables. */
static const char *const USER_TABLE_TYPES[] = {"TABLE", "BASE TABLE", NULL};

/* ODBC does not say which schema a bare name is looked up in. It is most often one of these, or the user's name. */
static const char *const DEFAULT_SCHEMAS[] = {"dbo", "main", "public", NULL};

char *odbc_discover_mysql_filter(DiscoverScope scope)
{
    return sql_template(SQL_MYSQL_FILTER, "is_any_wanted", sql_boolean(scope == DISCOVER_ALL_DATABASES));
}

static bool is_default_schema(const char *schema, const char *user)
{
    if (!schema || !*schema)
        return true;

    g_autofree char *lower = g_ascii_strdown(schema, -1);
    return g_strv_contains(DEFAULT_SCHEMAS, lower) || g_ascii_strcasecmp(schema, user) == 0;
}

/* Returns what SQLTables() lists, in the form of a list of tables in discover.sql. */
static json_t *list_tables_by_driver(Odbc *odbc, GError **error)
{
    g_autofree char *user = odbc_user_name(odbc);
    if (!odbc_list_all(odbc, LISTING_TABLES, error))
        return NULL;
    json_auto_t *listed = odbc_collect(odbc, error);
    if (!listed)
        return NULL;

    json_t *rows = json_array();
    json_each (cells, listed) {
        if (!g_strv_contains(USER_TABLE_TYPES, odbc_cell(cells, LISTED_TYPE) ?: ""))
            continue;

        const char *schema = odbc_cell(cells, LISTED_SCHEMA);
        const char *needs_no_schema = is_default_schema(schema, user) ? "1" : "0";
        json_array_append_new(rows, json_pack("[s? s? s]", schema, odbc_cell(cells, LISTED_TABLE), needs_no_schema));
    }
    return rows;
}

static bool run_in_mysql(Odbc *odbc, const char *template, DiscoverScope scope, GError **error)
{
    g_autofree char *filter = odbc_discover_mysql_filter(scope);
    g_autofree char *sql = sql_template(template, "filter", filter);
    return odbc_run(odbc, sql, NULL, error);
}

static json_t *list_tables(Odbc *odbc, DiscoverScope scope, GError **error)
{
    switch (odbc_dialect(odbc)) {
    case DIALECT_MYSQL:
        if (!run_in_mysql(odbc, SQL_MYSQL_TABLES, scope, error))
            return NULL;
        return odbc_collect(odbc, error);
    case DIALECT_SQLITE:
        return odbc_query(odbc, SQL_SQLITE_TABLES, NULL, error);
    case DIALECT_POSTGRESQL:
        return odbc_query(odbc, SQL_POSTGRESQL_TABLES, NULL, error);
    default:
        return list_tables_by_driver(odbc, error);
    }
}

/* Makes a list of all tables' columns the session's current result. */
static bool list_columns(Odbc *odbc, DiscoverScope scope, GError **error)
{
    switch (odbc_dialect(odbc)) {
    case DIALECT_MYSQL:
        return run_in_mysql(odbc, SQL_MYSQL_COLUMNS, scope, error);
    case DIALECT_SQLITE:
        return odbc_run(odbc, SQL_SQLITE_COLUMNS, NULL, error);
    default:
        return odbc_list_all(odbc, LISTING_COLUMNS, error);
    }
}

/* Returns one part of a table's name as the setting `table` takes it, newly allocated. */
static char *spell_name_part(const char *part)
{
    if (strpbrk(part, ".\""))
        return sql_quote_ident(part);
    return g_strdup(part);
}

/* Returns a table's name as the setting `table` takes it, newly allocated. `schema` may be NULL or empty. */
static char *spell_name(const char *schema, const char *name)
{
    g_autofree char *spelled_name = spell_name_part(name);
    if (!schema || !*schema)
        return g_steal_pointer(&spelled_name);

    g_autofree char *spelled_schema = spell_name_part(schema);
    return g_strconcat(spelled_schema, ".", spelled_name, NULL);
}

/* Returns a new entry, with no fields yet, for the `cells` of a row in a list of tables. */
static json_t *describe_table(Dialect dialect, const json_t *cells)
{
    const char *schema = odbc_cell(cells, TABLE_SCHEMA) ?: "";
    const char *name = odbc_cell(cells, TABLE_NAME);
    bool needs_no_schema = odbc_cell_is_true(cells, TABLE_NEEDS_NO_SCHEMA);
    g_autofree char *path = *schema ? g_strconcat(schema, ".", name, NULL) : g_strdup(name);

    /* Only in MySQL and SQLite is it sure that a bare name leads to this table. */
    bool is_found_bare = needs_no_schema && (dialect == DIALECT_MYSQL || dialect == DIALECT_SQLITE);
    g_autofree char *setting = spell_name(is_found_bare ? NULL : schema, name);

    json_t *table = json_pack("{ss ss ss s[] s{ss}}", "name", name, "label", needs_no_schema ? name : path, "path",
                              path, "fields", "settings", "table", setting);

    const char *bytes = odbc_cell(cells, TABLE_BYTES);
    if (bytes)
        json_object_set_new(table, "bytes", json_integer(g_ascii_strtoll(bytes, NULL, 10)));
    return table;
}

/* Adds each column of the session's current result to its table's list in `fields_by_table`. */
static bool add_fields(Odbc *odbc, const json_t *fields_by_table, GError **error)
{
    for (;;) {
        json_auto_t *cells = NULL;
        if (!odbc_fetch_cells(odbc, &cells, error))
            return false;
        if (!cells)
            return true;

        g_autofree char *full_name = spell_name(odbc_cell(cells, LISTED_SCHEMA), odbc_cell(cells, LISTED_TABLE) ?: "");
        json_t *fields = json_get(fields_by_table, full_name);
        if (fields && odbc_cell(cells, LISTED_COLUMN))
            json_array_append(fields, json_array_get(cells, LISTED_COLUMN));
    }
}

json_t *odbc_discover_tables(Odbc *odbc, DiscoverScope scope, GError **error)
{
    json_auto_t *rows = list_tables(odbc, scope, error);
    if (!rows)
        return NULL;

    json_auto_t *tables = json_array();
    json_auto_t *fields_by_table = json_object();
    json_each (cells, rows) {
        if (!odbc_cell(cells, TABLE_NAME)) {
            error_set(error, ERROR_PERMANENT, "a table's name is not UTF-8. Have the driver use that encoding");
            return NULL;
        }

        json_t *table = describe_table(odbc_dialect(odbc), cells);
        json_array_append_new(tables, table);
        g_autofree char *full_name = spell_name(odbc_cell(cells, TABLE_SCHEMA), odbc_cell(cells, TABLE_NAME));
        json_object_set(fields_by_table, full_name, json_get(table, "fields"));
    }

    if (!list_columns(odbc, scope, error))
        return NULL;
    if (!add_fields(odbc, fields_by_table, error))
        return NULL;
    return g_steal_pointer(&tables);
}

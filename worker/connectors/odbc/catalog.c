#include "worker/connectors/odbc/catalog.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/error.h"
#include "common/config/setting.h"
#include "common/db/sql.h"
#include "worker/connectors/odbc/catalog.sql.h"

/* The cells of a row that describes one column of an index. An index's rows come together, and in its order. */
enum { INDEX_NAME, INDEX_COLUMN, INDEX_FITS_KEY, INDEX_IS_SORTED };

typedef struct {
    char *schema; /* or NULL */
    char *table;
} TableName;

static void table_name_clear(TableName *name)
{
    g_free(name->schema);
    g_free(name->table);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TableName, table_name_clear)

/* Takes over `from`. */
static OdbcRelation *relation_new(char *from)
{
    OdbcRelation *relation = g_new(OdbcRelation, 1);
    *relation = (OdbcRelation){.from = from,
                               .primary_key = json_array(),
                               .unique_key = json_array(),
                               .indexed = json_array(),
                               .sort_by_code = json_array()};
    return relation;
}

void odbc_relation_free(OdbcRelation *relation)
{
    g_free(relation->from);
    g_free(relation->identity);
    g_free(relation->key_index);
    json_decref(relation->columns);
    json_decref(relation->primary_key);
    json_decref(relation->unique_key);
    json_decref(relation->indexed);
    json_decref(relation->sort_by_code);
    g_free(relation);
}

const json_t *catalog_find_column(const json_t *columns, const char *name)
{
    json_each (column, columns)
        if (json_text_is(column, "name", name))
            return column;
    return NULL;
}

static bool is_true(const json_t *row, size_t cell)
{
    return g_strcmp0(odbc_cell(row, cell), "1") == 0;
}

static bool describe_columns(Odbc *odbc, OdbcRelation *relation, const char *list, GError **error)
{
    g_autofree char *sql = g_strdup_printf("SELECT %s FROM %s WHERE 1 = 0", list, relation->from);
    if (!odbc_run(odbc, sql, NULL, error))
        return false;

    json_decref(relation->columns);
    relation->columns = odbc_describe(odbc, error);
    return relation->columns != NULL;
}

/* A driver that lacks a catalog function gives no rows. An error that may pass must not look like that. */
static json_t *list_if_able(Odbc *odbc, CatalogListing listing, const TableName *name, GError **error)
{
    g_autoptr(GError) problem = NULL;
    if (odbc_list(odbc, listing, name->schema, name->table, &problem))
        return odbc_collect(odbc, error);
    if (!error_is_retryable(problem))
        return json_array();
    g_propagate_error(error, g_steal_pointer(&problem));
    return NULL;
}

static bool find_primary_key(Odbc *odbc, const TableName *name, OdbcRelation *relation, GError **error)
{
    enum { COLUMN_NAME = 3 };
    json_auto_t *rows = list_if_able(odbc, LISTING_PRIMARY_KEY, name, error);
    if (!rows)
        return false;

    json_each (row, rows)
        json_array_append(relation->primary_key, json_array_get(row, COLUMN_NAME));
    return true;
}

/* Takes the first of `indexes` whose columns can all be part of a key. */
static void choose_unique_key(OdbcRelation *relation, const json_t *indexes)
{
    json_auto_t *key = json_array();
    bool fits = true;
    bool is_sorted = true;
    json_each (row, indexes) {
        const char *column = odbc_cell(row, INDEX_COLUMN);
        fits = fits && is_true(row, INDEX_FITS_KEY) && column && catalog_find_column(relation->columns, column);
        is_sorted = is_sorted && is_true(row, INDEX_IS_SORTED);
        json_array_append(key, json_array_get(row, INDEX_COLUMN));

        const char *index = odbc_cell(row, INDEX_NAME);
        if (g_strcmp0(index, odbc_cell(json_array_get(indexes, row_index + 1), INDEX_NAME)) == 0)
            continue;
        if (fits) {
            json_array_extend(relation->unique_key, key);
            relation->key_index = is_sorted ? g_strdup(index) : NULL;
            return;
        }
        json_array_clear(key);
        fits = true;
        is_sorted = true;
    }
}

/* SELECT * leaves out the invisible columns. */
static bool describe_mysql_columns(Odbc *odbc, const json_t *names, OdbcRelation *relation, GError **error)
{
    json_auto_t *columns = odbc_query(odbc, SQL_MYSQL_LIST_COLUMNS, names, error);
    if (!columns)
        return false;

    g_autoptr(GString) list = g_string_new(NULL);
    json_each (column, columns) {
        g_autofree char *quoted = odbc_quote_name(odbc, odbc_cell(column, 0));
        sql_append(list, ", ", "%s", quoted);
        if (is_true(column, 1))
            json_array_append(relation->sort_by_code, json_array_get(column, 0));
    }

    if (json_array_size(columns) <= json_array_size(relation->columns))
        return true;
    return describe_columns(odbc, relation, list->str, error);
}

static bool describe_mysql_indexes(Odbc *odbc, const json_t *names, OdbcRelation *relation, GError **error)
{
    json_auto_t *indexes = odbc_query(odbc, SQL_MYSQL_LIST_INDEXES, names, error);
    if (!indexes)
        return false;

    const char *previous = NULL;
    json_each (row, indexes) {
        if (g_strcmp0(odbc_cell(row, INDEX_NAME), previous) != 0 && is_true(row, INDEX_IS_SORTED))
            json_array_append(relation->indexed, json_array_get(row, INDEX_COLUMN));
        previous = odbc_cell(row, INDEX_NAME);
    }
    choose_unique_key(relation, indexes);
    relation->key_is_exact = json_array_size(relation->unique_key) > 0;
    return true;
}

static bool describe_mysql_table(Odbc *odbc, const TableName *name, OdbcRelation *relation, GError **error)
{
    enum { IS_TABLE, HAS_SNAPSHOTS, IDENTITY };
    json_auto_t *names = json_pack("[s? s]", name->schema, name->table);
    json_auto_t *tables = odbc_query(odbc, SQL_MYSQL_DESCRIBE_TABLE, names, error);
    if (!tables)
        return false;
    const json_t *table = json_array_get(tables, 0);
    relation->is_table = is_true(table, IS_TABLE);
    relation->has_snapshots = is_true(table, HAS_SNAPSHOTS);

    /* The time of creation has only seconds, and TRUNCATE keeps it. InnoDB's id is better, but needs the PROCESS
     * privilege, so it is no error to be refused. */
    const char *sql = relation->is_table ? SQL_MYSQL_FIND_TABLE_ID : SQL_MYSQL_DESCRIBE_VIEW;
    json_auto_t *marks = odbc_query(odbc, sql, names, NULL);
    const char *mark = odbc_cell(json_array_get(marks, 0), 0);
    relation->identity = g_strdup_printf("%s %s", odbc_cell(table, IDENTITY) ?: "", mark ?: "");

    if (!describe_mysql_columns(odbc, names, relation, error))
        return false;
    return describe_mysql_indexes(odbc, names, relation, error);
}

static bool describe_sqlite_table(Odbc *odbc, const TableName *name, OdbcRelation *relation, GError **error)
{
    enum { IS_TABLE, PATH, DEFINITION, INDEXES_KEY };
    json_auto_t *names = json_pack("[s]", name->table);
    json_auto_t *tables = odbc_query(odbc, SQL_SQLITE_DESCRIBE_TABLE, names, error);
    if (!tables)
        return false;
    const json_t *table = json_array_get(tables, 0);
    relation->is_table = is_true(table, IS_TABLE);
    relation->has_snapshots = true;

    /* Another file may have the same schema, and may even be given the inode of the one that it replaces. */
    struct statx file = {0};
    statx(AT_FDCWD, odbc_cell(table, PATH) ?: "", 0, STATX_INO | STATX_BTIME, &file);
    relation->identity = g_strdup_printf("%llu %lld.%u %s", file.stx_ino, file.stx_btime.tv_sec, file.stx_btime.tv_nsec,
                                         odbc_cell(table, DEFINITION) ?: "");

    /* A primary key that has no index is the rowid. Any other may be NULL, or have both 1 and '1'. */
    if (json_array_size(relation->primary_key)) {
        relation->key_is_exact = !is_true(table, INDEXES_KEY);
        return true;
    }
    json_auto_t *indexes = odbc_query(odbc, SQL_SQLITE_LIST_INDEXES, names, error);
    if (!indexes)
        return false;
    choose_unique_key(relation, indexes);
    return true;
}

/* Not every driver says that an index is partial, so only the rows can show that its columns are a key. */
static bool has_duplicates(Odbc *odbc, const OdbcRelation *relation, bool *found, GError **error)
{
    g_autoptr(GString) key = g_string_new(NULL);
    json_each (name, relation->unique_key) {
        g_autofree char *quoted = odbc_quote_name(odbc, json_string_value(name));
        sql_append(key, ", ", "%s", quoted);
    }

    g_autofree char *sql = sql_template(SQL_COUNT_DUPLICATES, "from", relation->from, "key", key->str);
    json_auto_t *counts = odbc_query(odbc, sql, NULL, error);
    *found = g_strcmp0(odbc_cell(json_array_get(counts, 0), 0), "0") != 0;
    return counts != NULL;
}

static bool find_other_unique_key(Odbc *odbc, const TableName *name, OdbcRelation *relation, GError **error)
{
    enum { NON_UNIQUE = 3, NAME = 5, COLUMN_NAME = 8, FILTER_CONDITION = 12 };
    json_auto_t *rows = list_if_able(odbc, LISTING_UNIQUE_INDEXES, name, error);
    if (!rows)
        return false;

    json_auto_t *indexes = json_object();
    json_each (row, rows) {
        const char *index = odbc_cell(row, NAME);
        if (!index) /* the table's own statistics */
            continue;
        const char *column = odbc_cell(row, COLUMN_NAME) ?: "";
        const char *condition = odbc_cell(row, FILTER_CONDITION) ?: "";
        bool is_required = json_flag(catalog_find_column(relation->columns, column), "is_required");
        bool fits = is_required && !is_true(row, NON_UNIQUE) && !*condition;

        if (!json_get(indexes, index))
            json_object_set_new(indexes, index, json_array());
        json_array_append_new(json_get(indexes, index), json_pack("[sss]", index, column, fits ? "1" : "0"));
    }

    json_each_member (index, columns, indexes) {
        choose_unique_key(relation, columns);
        if (!json_array_size(relation->unique_key))
            continue;
        bool is_partial;
        if (!has_duplicates(odbc, relation, &is_partial, error))
            return false;
        if (!is_partial)
            return true;
        json_array_clear(relation->unique_key);
    }
    return true;
}

static bool describe_other_table(Odbc *odbc, const TableName *name, OdbcRelation *relation, GError **error)
{
    enum { CATALOG, SCHEMA, NAME, TYPE };
    json_auto_t *rows = list_if_able(odbc, LISTING_TABLES, name, error);
    if (!rows)
        return false;

    /* The names were taken as patterns. With no schema, several relations may still be meant, so all must be tables. */
    int matches = 0;
    int tables = 0;
    json_each (row, rows) {
        const char *schema = odbc_cell(row, SCHEMA) ?: odbc_cell(row, CATALOG);
        if (g_ascii_strcasecmp(odbc_cell(row, NAME) ?: "", name->table) != 0)
            continue;
        if (name->schema && schema && g_ascii_strcasecmp(schema, name->schema) != 0)
            continue;
        matches++;
        tables += g_strv_contains(SETTING_CHOICES("TABLE", "BASE TABLE", "MATERIALIZED VIEW", "MATVIEW"),
                                  odbc_cell(row, TYPE) ?: "");
    }
    relation->is_table = matches > 0 && tables == matches;

    if (json_array_size(relation->primary_key) || matches != 1)
        return true;
    return find_other_unique_key(odbc, name, relation, error);
}

static OdbcRelation *open_table(Odbc *odbc, const char *given, TableName *name, GError **error)
{
    if (!sql_split_table(given, &name->schema, &name->table)) {
        error_set_setting(error, "table", "must be name or schema.name");
        return NULL;
    }

    g_autofree char *schema = name->schema ? odbc_quote_name(odbc, name->schema) : NULL;
    g_autofree char *table = odbc_quote_name(odbc, name->table);
    g_autoptr(OdbcRelation) relation = relation_new(schema ? g_strconcat(schema, ".", table, NULL) : g_strdup(table));
    if (!describe_columns(odbc, relation, "*", error))
        return NULL;
    if (!find_primary_key(odbc, name, relation, error))
        return NULL;
    return g_steal_pointer(&relation);
}

OdbcRelation *catalog_describe_target(Odbc *odbc, const char *given, GError **error)
{
    g_auto(TableName) name = {0};
    g_autoptr(OdbcRelation) relation = open_table(odbc, given, &name, error);
    if (!relation)
        return NULL;

    json_auto_t *names = json_pack("[s? s]", name.schema, name.table);
    if (odbc_dialect(odbc) == DIALECT_MYSQL && !describe_mysql_columns(odbc, names, relation, error))
        return NULL;
    return g_steal_pointer(&relation);
}

OdbcRelation *catalog_describe_table(Odbc *odbc, const char *given, GError **error)
{
    static bool (*const DESCRIBE[])(Odbc *, const TableName *, OdbcRelation *, GError **) = {
        [DIALECT_OTHER] = describe_other_table,
        [DIALECT_MYSQL] = describe_mysql_table,
        [DIALECT_SQLITE] = describe_sqlite_table,
    };
    g_auto(TableName) name = {0};
    g_autoptr(OdbcRelation) relation = open_table(odbc, given, &name, error);
    if (!relation)
        return NULL;
    if (!DESCRIBE[odbc_dialect(odbc)](odbc, &name, relation, error))
        return NULL;

    if (!json_array_size(relation->unique_key))
        json_array_extend(relation->unique_key, relation->primary_key);
    return g_steal_pointer(&relation);
}

char *catalog_query_as_relation(const char *query)
{
    g_autofree char *bare = g_strchomp(g_strdup(query));
    if (g_str_has_suffix(bare, ";"))
        bare[strlen(bare) - 1] = '\0';

    /* The new line ends a comment at the end of the query. */
    return g_strdup_printf("(%s\n) q", bare);
}

OdbcRelation *catalog_describe_query(Odbc *odbc, const char *query, GError **error)
{
    g_autoptr(OdbcRelation) relation = relation_new(catalog_query_as_relation(query));
    relation->has_snapshots = odbc_dialect(odbc) != DIALECT_OTHER;
    if (!describe_columns(odbc, relation, "*", error))
        return NULL;
    return g_steal_pointer(&relation);
}

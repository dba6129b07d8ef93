#include "worker/connectors/odbc/catalog.h"

#include "common/base/error.h"
#include "common/db/sql.h"
#include "worker/connectors/odbc/catalog_mysql.h"
#include "worker/connectors/odbc/catalog_postgresql.h"
#include "worker/connectors/odbc/catalog_sqlite.h"
#include "worker/connectors/odbc/catalog_standard.h"

/* Returns a table's quoted name, newly allocated. `schema` may be NULL. */
static char *quote_table(const Odbc *odbc, const char *schema, const char *table)
{
    g_autofree char *quoted_table = odbc_quote_name(odbc, table);
    if (!schema)
        return g_steal_pointer(&quoted_table);

    g_autofree char *quoted_schema = odbc_quote_name(odbc, schema);
    return g_strconcat(quoted_schema, ".", quoted_table, NULL);
}

/* Returns a relation for the table `given`, with what every driver can tell: the columns of SELECT *, and the primary
 * key. */
static OdbcRelation *describe_basics(Odbc *odbc, const char *given, GError **error)
{
    g_autofree char *schema = NULL;
    g_autofree char *table = NULL;
    if (!sql_split_table(given, &schema, &table)) {
        error_set_setting(error, "table", "must be name or schema.name");
        return NULL;
    }

    g_autofree char *from = quote_table(odbc, schema, table);
    g_autoptr(OdbcRelation) relation = odbc_relation_new(from);
    relation->schema = g_steal_pointer(&schema);
    relation->table = g_steal_pointer(&table);

    if (!odbc_relation_describe_columns(relation, odbc, "*", error))
        return NULL;
    if (!catalog_standard_find_primary_key(odbc, relation, error))
        return NULL;
    return g_steal_pointer(&relation);
}

/* Adds to a relation from describe_basics() what its database can tell beyond that. */
static bool describe_by_dialect(Odbc *odbc, OdbcRelation *relation, GError **error)
{
    switch (odbc_dialect(odbc)) {
    case DIALECT_MYSQL:
        return catalog_mysql_describe_table(odbc, relation, error);
    case DIALECT_SQLITE:
        return catalog_sqlite_describe_table(odbc, relation, error);
    case DIALECT_POSTGRESQL:
        return catalog_postgresql_describe_table(odbc, relation, error);
    default:
        return catalog_standard_describe_table(odbc, relation, error);
    }
}

OdbcRelation *catalog_describe_table(Odbc *odbc, const char *given, GError **error)
{
    g_autoptr(OdbcRelation) relation = describe_basics(odbc, given, error);
    if (!relation)
        return NULL;
    if (!describe_by_dialect(odbc, relation, error))
        return NULL;

    if (json_array_size(relation->unique_key) == 0)
        json_array_extend(relation->unique_key, relation->primary_key);
    return g_steal_pointer(&relation);
}

OdbcRelation *catalog_describe_query(Odbc *odbc, const char *query, GError **error)
{
    g_autofree char *from = odbc_relation_wrap_query(query);
    g_autoptr(OdbcRelation) relation = odbc_relation_new(from);

    Dialect dialect = odbc_dialect(odbc);
    relation->has_snapshots = dialect == DIALECT_MYSQL || dialect == DIALECT_SQLITE;

    if (!odbc_relation_describe_columns(relation, odbc, "*", error))
        return NULL;
    return g_steal_pointer(&relation);
}

OdbcRelation *catalog_describe_target(Odbc *odbc, const char *given, GError **error)
{
    g_autoptr(OdbcRelation) relation = describe_basics(odbc, given, error);
    if (!relation)
        return NULL;

    /* Rows may have values for MySQL's invisible columns, and those must be checked like any others. */
    if (odbc_dialect(odbc) == DIALECT_MYSQL) {
        if (!catalog_mysql_describe_columns(odbc, relation, error))
            return NULL;
    }
    return g_steal_pointer(&relation);
}

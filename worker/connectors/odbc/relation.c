#include "worker/connectors/odbc/relation.h"

OdbcRelation *odbc_relation_new(const char *from)
{
    OdbcRelation *relation = g_new(OdbcRelation, 1);
    *relation = (OdbcRelation){
        .from = g_strdup(from),
        .primary_key = json_array(),
        .unique_key = json_array(),
        .indexed_columns = json_array(),
        .sorted_by_code = json_array(),
    };
    return relation;
}

void odbc_relation_free(OdbcRelation *relation)
{
    g_free(relation->schema);
    g_free(relation->table);
    g_free(relation->from);
    g_clear_pointer(&relation->columns, g_ptr_array_unref);
    json_decref(relation->primary_key);
    json_decref(relation->unique_key);
    g_free(relation->identity);
    g_free(relation->key_index);
    json_decref(relation->indexed_columns);
    json_decref(relation->sorted_by_code);
    g_free(relation);
}

char *odbc_relation_wrap_query(const char *query)
{
    /* A subquery may not end in a semicolon. */
    g_autofree char *bare_query = g_strchomp(g_strdup(query));
    if (g_str_has_suffix(bare_query, ";"))
        bare_query[strlen(bare_query) - 1] = '\0';

    /* The new line ends any comment on the query's last line. */
    return g_strdup_printf("(%s\n) q", bare_query);
}

bool odbc_relation_describe_columns(OdbcRelation *relation, Odbc *odbc, const char *select_list, GError **error)
{
    g_autofree char *sql = g_strdup_printf("SELECT %s FROM %s WHERE 1 = 0", select_list, relation->from);
    if (!odbc_run(odbc, sql, NULL, error))
        return false;

    g_clear_pointer(&relation->columns, g_ptr_array_unref);
    relation->columns = odbc_describe(odbc, error);
    return relation->columns != NULL;
}

#include "worker/load/write_back/two_way_pair.h"

#include "common/db/sql.h"

char *two_way_partner_sql(const TableLoad *load)
{
    static const TwoWayPartner NO_PARTNER = {.collection = "", .table = ""};
    const TwoWayPartner *partner = load->collection->two_way;
    if (!partner)
        partner = &NO_PARTNER;

    g_autofree char *installation = sql_quote_literal(load->session->installation);
    g_autofree char *collection = sql_quote_literal(partner->collection);
    g_autofree char *table = sql_quote_literal(partner->table);
    return g_strdup_printf("%s::uuid, %s::text, %s::text", installation, collection, table);
}

char *two_way_table_sql(const TableLoad *load)
{
    g_autofree char *schema = NULL;
    g_autofree char *table = NULL;
    sql_split_table(json_text(load->collection->settings, "table"), &schema, &table);

    g_autofree char *quoted_schema = sql_quote_ident(schema ?: "public");
    g_autofree char *quoted_table = sql_quote_ident(table);
    return g_strconcat(quoted_schema, ".", quoted_table, NULL);
}

char *two_way_id_field_sql(const TableLoad *load)
{
    const TwoWayPartner *partner = load->collection->two_way;
    if (!partner || !partner->id_field)
        return g_strdup("NULL::text");
    return sql_quote_literal(partner->id_field);
}

char *two_way_object_sql(const char *alias, const Names *names)
{
    g_autofree char *pattern = g_strconcat(alias, ".{{name}}", NULL);
    g_autofree char *columns = sql_join_template(names, pattern, ", ");
    return g_strdup_printf("(SELECT to_jsonb(picked.*) FROM (SELECT %s) picked)", columns);
}

char *two_way_json_sql(const json_t *json)
{
    g_autofree char *text = json_format(json);
    return sql_quote_literal(text);
}

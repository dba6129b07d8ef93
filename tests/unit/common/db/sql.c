#include "common/db/sql.h"

#include "tests/unit/unit.h"

static const struct {
    const char *text, *name, *literal;
} QUOTED[] = {
    {"Order", "\"Order\"", "'Order'"},
    {"a\"b'c", "\"a\"\"b'c\"", "'a\"b''c'"},
    {"a\\'; --", "\"a\\'; --\"", " E'a\\\\''; --'"},
    {"gr\u00f6\u00dfe %s", "\"gr\u00f6\u00dfe %s\"", "'gr\u00f6\u00dfe %s'"},
};

TEST_EACH(text_cannot_leave_its_quotes, QUOTED)
{
    assert_made(sql_quote_ident(row->text), row->name);
    assert_made(sql_quote_literal(row->text), row->literal);
}

TEST(what_is_filled_in_is_not_searched_again)
{
    assert_made(sql_template("{{a}} = {{ab}} + {{a}}", "ab", "{{a}}", "a", "{{ab}}"), "{{ab}} = {{a}} + {{ab}}");
}

TEST(lists_quote_each_name)
{
    json_auto_t *names = json_of("['id', '{{name}}%s']");
    assert_made(sql_quote_idents(names), "\"id\", \"{{name}}%s\"");
    assert_made(sql_join_template(names, "t.{{name}} IS NULL", " OR "), "t.\"id\" IS NULL OR t.\"{{name}}%s\" IS NULL");
    assert_made(sql_quote_idents(NULL), "");
}

static const struct {
    const char *text, *schema, *table;
} TABLES[] = {
    {"Orders", NULL, "Orders"},
    {"Sales.order lines", "Sales", "order lines"},
    {"\"a.b\"", NULL, "a.b"},
    {"\"a.b\".\"c\"\"d\"", "a.b", "c\"d"},
    {""},
    {".a"},
    {"a."},
    {"a.b.c"},
    {"\"a"},
    {"\"a\"b"},
    {"\"\""},
};

TEST_EACH(a_table_splits_at_its_one_unquoted_dot_or_is_refused, TABLES)
{
    char *schema = NULL, *table = NULL;
    ck_assert_int_eq(sql_split_table(row->text, &schema, &table), row->table != NULL);
    assert_made(schema, row->schema);
    assert_made(table, row->table);
}

static const struct {
    const char *statement;
    int position;
    const char *name;
} NAMES_AT[] = {
    {"SELECT Price + 1", 8, "price"},
    {"SELECT source.\"Net \"\"price\"\"\" + 1", 8, "Net \"price\""},
    {"SELECT sales . orders.total(1)", 8, "total"},
    {"SELECT '\u00e4\u00f6', Gr\u00d6\u00dfe", 14, "gr\u00d6\u00dfe"},
    {"SELECT a + b", 10, NULL},
    {"SELECT a", 9, NULL},
    {"SELECT a", 0, NULL},
};

TEST_EACH(the_name_at_a_position_is_read_as_postgresql_reads_it, NAMES_AT)
{
    assert_made(sql_name_at(row->statement, row->position), row->name);
}

#include "cli/where.h"

#include "tests/unit/unit.h"

static const struct {
    const char *text;
    const char *condition;
} ACCEPTED[] = {
    {"id=1", "{'field': 'id', 'op': '=', 'value': '1'}"},
    {" unit price <= 1.50", "{'field': 'unit price', 'op': '<=', 'value': '1.50'}"},
    {"a==b", "{'field': 'a', 'op': '=', 'value': 'b'}"},
    {"a <> b", "{'field': 'a', 'op': '!=', 'value': 'b'}"},
    /* The value is all that follows, less one space. */
    {"a=", "{'field': 'a', 'op': '=', 'value': ''}"},
    {"a=  b=c\nd ", "{'field': 'a', 'op': '=', 'value': ' b=c\\nd '}"},
    {"a=b is null", "{'field': 'a', 'op': '=', 'value': 'b is null'}"},
    {"a is null", "{'field': 'a', 'op': 'is null'}"},
    {"paid at  is not null ", "{'field': 'paid at', 'op': 'is not null'}"},
};

TEST_EACH(a_condition_becomes_a_field_an_operator_and_a_value, ACCEPTED)
{
    g_autoptr(GError) error = NULL;
    json_auto_t *condition = where_parse(row->text, &error);
    assert_no_error(error);
    assert_json(condition, row->condition);
}

static const char *const REFUSED[] = {"", "a", "=1", "a!1", "is null", "a is null today"};

TEST_EACH(any_other_text_is_refused, REFUSED)
{
    g_autoptr(GError) error = NULL;
    ck_assert(!where_parse(*row, &error));

    g_autofree char *expected = g_strdup_printf(
        "--where is \"%s\", but must be FIELD=VALUE, with any of = != < <= > >=, or FIELD is null", *row);
    assert_error(error, ERROR_CONFIG, expected);
}

#include "worker/connectors/odbc/narrow_type.h"

#include "tests/unit/unit.h"

static const struct {
    const char *type;
    const char *value;
    bool is_held;
} VALUES[] = {
    {"smallint", "-32768", true},
    {"smallint", "32768", false},
    {"integer", "2147483647", true},
    {"integer", "-2147483649", false},
    {"boolean", "0", true},
    {"boolean", "2", false},
    {"character varying(2)", "é🌱", true},
    {"character varying(2)", "ab ", false},
    {"numeric(4,2)", "-99.99", true},
    {"numeric(4,2)", "0001.500", true},
    {"numeric(4,2)", "100", false},
    {"numeric(4,2)", "1.001", false},
    {"numeric(4,2)", "1e1", false},
    {"numeric(2,2)", "0.99", true},
    {"numeric(2,0)", "1.5", false},
};

TEST_EACH(a_narrow_type_keeps_its_name_and_holds_only_what_it_would_not_change, VALUES)
{
    NarrowType type = narrow_type_parse(row->type);
    g_autofree char *name = narrow_type_name(type);
    ck_assert_str_eq(name, row->type);

    g_autoptr(GString) value = g_string_new(row->value);
    ck_assert_int_eq(narrow_type_holds(type, value), row->is_held);
}

static const struct {
    const char *type;
} OTHER_TYPES[] = {
    {"bigint"},        {"character varying"}, {"character varying(0)"}, {"character varying(3)[]"},
    {"numeric(2,-1)"}, {"numeric(2,3)"},      {"numeric(5,2)[]"},       {"integer[]"},
};

TEST_EACH(any_other_type_is_not_narrow, OTHER_TYPES)
{
    ck_assert_int_eq(narrow_type_parse(row->type).kind, NARROW_NONE);
}

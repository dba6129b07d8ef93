#include "tests/unit/unit.h"

json_t *json_of(const char *text)
{
    if (!text)
        return NULL;
    g_autofree char *quoted = g_strdelimit(g_strdup(text), "'", '"');
    json_t *value = json_parse(quoted, strlen(quoted), NULL);
    ck_assert_msg(value, "the test's own JSON is wrong: %s", text);
    return value;
}

void assert_made_at(const char *file, int line, char *actual, const char *expected)
{
    g_autofree char *made = actual;
    if (g_strcmp0(made, expected) != 0)
        _ck_assert_failed(file, line, "", "\n    have: %.1500s\n    want: %.1500s", made ?: "NULL", expected ?: "NULL");
}

static char *sorted_text(const json_t *value)
{
    return json_dumps(value, JSON_ENCODE_ANY | JSON_SORT_KEYS);
}

void assert_json_at(const char *file, int line, const json_t *actual, const char *expected)
{
    json_auto_t *wanted = json_of(expected);
    g_autofree char *text = sorted_text(wanted);
    assert_made_at(file, line, sorted_text(actual), text);
}

void assert_error_at(const char *file, int line, const GError *error, ErrorClass class, const char *expected)
{
    const char *setting = error_setting(error) ?: "";
    assert_made_at(file, line, error ? g_strconcat(setting, *setting ? " " : "", error->message, NULL) : NULL,
                   expected);
    if (error && !error_is(error, class))
        _ck_assert_failed(file, line, "", "the error's class is %d, not %d", error->code, class);
}

Accumulator *accumulator_of(const char *text)
{
    json_auto_t *json = json_of(text);
    Accumulator *accumulator = accumulator_from_json(json, NULL);
    ck_assert_ptr_nonnull(accumulator);
    return accumulator;
}

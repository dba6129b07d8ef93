#include "common/base/json_bulk.h"

#include "tests/unit/unit.h"

#include <string.h>

static const struct {
    const char *text;
} TEXTS[] = {
    {"{\"a\": [\"x\\\"\\n\\u00e9é\", 1, -0.5, true, null, {\"b\": {}}], \"\": []}\n"},
    {"{\"a\": \"\\ud83c\\udf31\"}"},
    {"{\"a\": \"\\ud83c\"}"},
    {"{\"a\": \"\\u0000\"}"},
    {"{\"a\\u0000\": 1}"},
    {"{\"a\": \"\xc0\xaf\"}"},
    {"{\"a\": 1, \"a\": 2}"},
    {"{\"a\": 99999999999999999999}"},
    {"{\"a\":\f1}"},
    {"{\"a\": 1} \"x"},
    {"{\"a\": 1}{}"},
    {"{\"a\": [1"},
    {"[1]"},
    {"12"},
    {""},
};

TEST_EACH(bulk_json_is_read_and_written_as_any_other, TEXTS)
{
    json_auto_t *expected = json_parse(row->text, strlen(row->text), NULL);
    json_auto_t *parsed = json_bulk_parse(row->text, strlen(row->text), NULL);
    if (!expected) {
        ck_assert_ptr_null(parsed);
        return;
    }
    ck_assert(json_equal(parsed, expected));

    g_autofree char *text = json_bulk_format(parsed);
    json_auto_t *again = json_parse(text, strlen(text), NULL);
    ck_assert(json_equal(again, expected));
}

/* How a format is chosen, and the two formats of JSON. */
#include "worker/format/format_table.h"

#include "tests/unit/worker/format/memory_file.h"

static const struct {
    const char *file_name;
    const char *format; /* NULL for none */
} NAMES[] = {
    {"a.csv", "csv"}, {"a.b/c.TSV", "csv"}, {"a.ndjson", "jsonl"}, {"a.json", "json"}, {"a.csv/readme"}, {"csv"},
};

TEST_EACH(the_last_ending_selects_the_format, NAMES)
{
    const Format *expected = NULL;
    if (row->format)
        expected = format_table_find(row->format);
    ck_assert_ptr_eq(format_table_find_by_ending(row->file_name), expected);
}

TEST(every_format_is_a_choice_of_the_setting)
{
    assert_made(g_strjoinv(" ", (char **)FORMAT_TABLE_NAMES), "csv jsonl json");
}

TEST(json_lines_keep_their_numbers_when_they_are_split)
{
    MemoryFile file = {
        .format = format_table_find("jsonl"),
        .text = "{\"a\": \"\\\"\"}\r\n\n[]\n{\"a\": 1.10}",
        .piece_bytes = 2,
        .split_bytes = 4,
    };
    g_autoptr(MemoryResult) result = memory_file_read(&file);

    assert_no_error(result->error);
    ck_assert_str_eq(result->ranges->str, "0-13@1 13-17@2 17-28@4 ");
    ck_assert_str_eq(result->rows->str, "a='\"'\nf:3 is not a JSON object\na=1.10\n");
}

TEST(a_malformed_json_file_is_a_data_error)
{
    MemoryFile file = {.format = format_table_find("json"), .text = "{}", .settings = "{'records': 'body'}"};
    g_autoptr(MemoryResult) result = memory_file_read(&file);
    assert_error(result->error, ERROR_DATA,
                 "it has no list where the setting records points. For an object to a line, set format: jsonl");
}

TEST(a_json_file_that_changes_while_it_is_read_is_planned_again_and_not_blamed)
{
    MemoryFile file = {
        .format = format_table_find("json"),
        .text = "[{\"a\": 1}, half of another version",
        .settings = "{'records': 'body'}",
        .changes = true,
    };
    g_autoptr(MemoryResult) result = memory_file_read(&file);
    assert_error(result->error, ERROR_STALE_PLAN, "f has changed");
}

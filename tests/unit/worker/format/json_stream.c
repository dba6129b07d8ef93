#include "worker/format/json/json_stream.h"

#include "tests/unit/unit.h"
#include "worker/format/json/json_escape.h"

/* One document, read with its records at `items`, the watermark `at`, and a watch on pages[1].next. */
typedef struct {
    Batch batch;
    GString *rows;       /* a line for each */
    GString *watermarks; /* a word for each row */
    JsonValue next;
    GError *error;
} Reading;

static void reading_free(Reading *reading)
{
    accumulator_free(reading->batch.accumulator);
    g_string_free(reading->rows, true);
    g_string_free(reading->watermarks, true);
    json_value_clear(&reading->next);
    g_clear_error(&reading->error);
    g_free(reading);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reading, reading_free)

static bool keep_row(Batch *batch, const Row *row, GError **error)
{
    Reading *reading = (Reading *)batch;
    if (row->operation == ROW_INVALID) {
        error_set(error, ERROR_DATA, "%s", row->parse_error);
        return false;
    }
    g_string_append_c(g_string_append_len(reading->rows, row->data, (gssize)row->size), '\n');
    g_string_append_printf(reading->watermarks, "%s ", row->watermarks[0] ?: "-");
    return true;
}

/* Feeds `text` in pieces of up to `most` bytes: of random sizes, or with no `random` of just that size. */
static Reading *read_in_pieces(const char *text, int most, GRand *random)
{
    static char *const ITEMS[] = {"items", NULL}, *const NEXT[] = {"pages", "1", "next", NULL};
    Reading *reading = g_new(Reading, 1);
    *reading = (Reading){{.accumulator = accumulator_new(), .emit = keep_row}, g_string_new(NULL), g_string_new(NULL)};
    json_auto_t *fields = json_pack("[s]", "at");
    g_autoptr(JsonRecords) records = json_records_new(&reading->batch, fields);
    g_autoptr(JsonStream) stream = json_stream_new(ITEMS, records);
    reading->next.wants_json = true;
    json_stream_watch(stream, NEXT, &reading->next);
    for (size_t size; *text; text += size) {
        size = strnlen(text, random ? g_rand_int_range(random, 0, most + 1) : most);
        if (!json_stream_feed(stream, text, size, &reading->error))
            return reading;
    }
    if (json_stream_finish(stream, &reading->error))
        json_records_finish(records);
    return reading;
}

/* Takes JSON that is written with ' for ". */
static Reading *read_document(const char *text, int piece_bytes)
{
    g_autofree char *quoted = g_strdelimit(g_strdup(text), "'", '"');
    return read_in_pieces(quoted, piece_bytes, NULL);
}

static const char *const VALUES[] = {
    "null",
    "true",
    "-0",
    "18446744073709551617",
    "7310000000.123456789012",
    "1E-7",
    "\"\"",
    "\"}],\\\"{\\\\\"",
    "\"\\\\u0000 \\ud83c\\udf31 \U0001F331 \u00e9\"",
    "[ ]",
    "{\"items\":[{\"at\":1}], \"x\" : [[1,2],{}]}",
};

static const char *random_space(GRand *random)
{
    static const char *const SPACES[] = {"", "", " ", "\r\n\t  "};
    return SPACES[g_rand_int_range(random, 0, G_N_ELEMENTS(SPACES))];
}

/* Adds each record to `rows` as it is written. */
static char *random_document(GRand *random, GString *rows)
{
    GString *text =
        g_string_new(g_rand_boolean(random) ? "\ufeff{\"items\":[" : " {\"x\":{\"items\":[1]},\"items\": [");
    for (int i = 0, count = g_rand_int_range(random, 0, 6); i < count; i++) {
        g_autoptr(GString) record = g_string_new("{");
        for (int field = g_rand_int_range(random, 0, 5); field > 0; field--) {
            g_string_append_printf(record, "%s\"f%d\":", random_space(random), field);
            g_string_append(record, VALUES[g_rand_int_range(random, 0, G_N_ELEMENTS(VALUES))]);
            g_string_append_printf(record, "%s%s", random_space(random), field > 1 ? "," : "");
        }
        g_string_append_printf(rows, "%s}\n", record->str);
        g_string_append_printf(text, "%s%s%s}", i ? "," : "", random_space(random), record->str);
    }
    return g_string_free(g_string_append(text, "],\"pages\":[0,{\"next\":12345678901234567890}]}"), false);
}

TEST_SEEDS(records_arrive_byte_for_byte_however_the_input_is_cut)
{
    static const int MOST_BYTES[] = {1, 2, 5, 17, 100};
    for (int trial = 0; trial < 100; trial++) {
        g_autoptr(GString) rows = g_string_new(NULL);
        g_autofree char *text = random_document(random, rows);
        g_autoptr(Reading) whole = read_in_pieces(text, INT_MAX, NULL);
        assert_made(g_strdup(whole->rows->str), rows->str);
        g_autofree char *columns = json_format(whole->batch.accumulator->field_kinds);
        for (size_t i = 0; i < G_N_ELEMENTS(MOST_BYTES); i++) {
            g_autoptr(Reading) cut = read_in_pieces(text, MOST_BYTES[i], random);
            assert_no_error(cut->error);
            assert_made(g_strdup(cut->rows->str), rows->str);
            assert_made(g_strdup(cut->next.text), "12345678901234567890");
            assert_made(json_format(cut->batch.accumulator->field_kinds), columns);
        }
    }
}

TEST_SEEDS(a_document_cut_off_anywhere_is_a_transient_error)
{
    g_autoptr(GString) rows = g_string_new(NULL);
    g_autofree char *text = random_document(random, rows);
    for (size_t length = strlen(text); length-- > 0;) {
        text[length] = '\0';
        g_autoptr(Reading) reading = read_in_pieces(text, 20, random);
        ck_assert_msg(error_is(reading->error, ERROR_TRANSIENT), "no transient error for: %s", text);
        ck_assert(g_str_has_prefix(rows->str, reading->rows->str));
    }
}

static const struct {
    const char *first, *second;
    int kinds;
} KINDS[] = {
    {"null", "null", KIND_NULL},
    {"null", "false", KIND_BOOLEAN},
    {"9223372036854775807", "-9223372036854775808", KIND_INTEGER},
    {"9223372036854775808", "-9223372036854775809", KIND_DECIMAL},
    {"1.0", "1e2", KIND_DECIMAL},
    {"12", "'0042'", KIND_INTEGER | KIND_STRING},
    {"[1]", "{'inner': 'x'}", KIND_NESTED},
};

TEST_EACH(a_field_has_the_kinds_of_all_its_values, KINDS)
{
    g_autofree char *text = g_strdup_printf("{'items': [{'a': %s}, {'a': %s}]}", row->first, row->second);
    g_autoptr(Reading) reading = read_document(text, INT_MAX);
    g_autofree char *expected = g_strdup_printf("{'columns': [['a', %d]]}", row->kinds);
    assert_accumulator(reading->batch.accumulator, expected);
}

TEST(fields_keep_their_names_in_any_order)
{
    g_autoptr(Reading) reading =
        read_document("{'items': [{'Code': 1, 'code': 'x'}, {'code': 'y', '': true, 'Code': 2}]}", INT_MAX);
    assert_accumulator(reading->batch.accumulator, "{'columns': [['Code', 2], ['code', 8], ['', 1]]}");
}

TEST(each_row_has_only_its_own_watermark)
{
    g_autoptr(Reading) reading = read_document(
        "{'items': [{'at': 18446744073709551617}, {}, {'at': null}, {'x': {'at': 1}}, {'at': 'a\\/b'}]}", 1);
    ck_assert_str_eq(reading->watermarks->str, "18446744073709551617 - - - a/b ");
}

static const struct {
    const char *pages, *next;
} WATCHED[] = {
    {"[{'next': 'a'}, {'next': 'b\\n'}, {'next': 'c'}]", "b\n"},
    {"[[1, 2], {'next': false}]", "false"},
    {"[null, {'next': 1.50}]", "1.50"},
    {"[0, {'next': null}]", NULL},
    {"[0, {'next': {'next': 1}}]", NULL},
    {"[0, {'next\\u0000other': 1}]", NULL},
};

TEST_EACH(a_watch_gets_the_scalar_at_its_path, WATCHED)
{
    g_autofree char *text = g_strdup_printf("{'pages': %s, 'items': []}", row->pages);
    g_autoptr(Reading) reading = read_document(text, 1);
    assert_no_error(reading->error);
    assert_made(g_strdup(reading->next.text), row->next);
}

static const char *const WHOLE_VALUES[] = {"{\"a\": [18446744073709551617.10, {}], \"b\" :\"]}\"}", "[]",
                                           "\"a\\\"\\u00e9\"", "-1.50", "true"};

TEST_EACH(a_watch_can_have_the_json_as_it_came, WHOLE_VALUES)
{
    g_autofree char *text = g_strdup_printf("{\"items\": [{}], \"pages\": [0, {\"next\" :\n %s , \"more\": 1}]}", *row);
    for (int piece_bytes = 1; piece_bytes < 9; piece_bytes++) {
        g_autoptr(Reading) reading = read_in_pieces(text, piece_bytes, NULL);
        assert_made(g_strdup(reading->next.json), *row);
    }
}

static const char *const UNHOLDABLE[] = {"left\\u0000right", "ok\\ud83c"};

TEST_EACH(a_watched_value_is_refused_rather_than_altered, UNHOLDABLE)
{
    g_autofree char *text = g_strdup_printf("{'pages': [0, {'next': '%s'}], 'items': []}", *row);
    g_autoptr(Reading) reading = read_document(text, INT_MAX);
    ck_assert_msg(reading->error, "%s was read as %s", *row, reading->next.text);
}

#define UNSTORABLE(what) "record 2 has " what ", which PostgreSQL cannot store"

static const struct {
    const char *record, *message;
} BAD_RECORDS[] = {
    {"{'a': 'left\\u0000right'}", UNSTORABLE("a NUL character in field \"a\"")},
    {"{'a': [{'b': '\\\\\\u0000'}]}", UNSTORABLE("a NUL character in field \"a\"")},
    {"{'a': {'b\\u0000': 1}}", UNSTORABLE("a NUL character in field \"a\"")},
    {"{'a\\u0000': 1}", UNSTORABLE("a NUL character in a field's name")},
    {"{'a': 'ok\\ud83c'}", UNSTORABLE("half a surrogate pair in field \"a\"")},
    {"{'a': '\\udf31\\ud83c'}", UNSTORABLE("half a surrogate pair in field \"a\"")},
    {"{'a': '\\ud83c\\u0041'}", UNSTORABLE("half a surrogate pair in field \"a\"")},
    {"{'a': 1, 'b': 2, '\\u0061': 3}", "record 2 has the field \"a\" twice"},
    {"{'\xc0\x80': 1}", "record 2 has a field name that is not UTF-8"},
    {"null", "record 2 is not an object"},
    {"[{}]", "record 2 is not an object"},
};

TEST_EACH(a_bad_record_is_a_data_error_that_names_it, BAD_RECORDS)
{
    g_autofree char *text = g_strdup_printf("{'items': [{'a': 0}, %s]}", row->record);
    for (int piece_bytes = 1; piece_bytes <= (int)strlen(text); piece_bytes++) {
        g_autoptr(Reading) reading = read_document(text, piece_bytes);
        assert_error(reading->error, ERROR_DATA, row->message);
        ck_assert_str_eq(reading->rows->str, "{\"a\": 0}\n");
    }
}

static const struct {
    const char *text, *message;
} BAD_ANSWERS[] = {
    {"", "the answer is empty, where JSON was expected"},
    {"<html>", "the answer is not valid JSON (lexical error: invalid char in json text.)"},
    {"{'items': [{}", "the JSON is cut off before its end"},
    {"{'items': []} {'items': [{}]}", "the answer is not valid JSON (parse error: trailing garbage)"},
    {"{'problem': 'quota'}", "the answer has no list where the setting records points"},
    {"{'items': null}", "the answer has no list where the setting records points"},
    {"{'items': {'a': []}}", "the answer has no list where the setting records points"},
};

TEST_EACH(a_bad_answer_is_never_an_empty_one, BAD_ANSWERS)
{
    g_autoptr(Reading) reading = read_document(row->text, INT_MAX);
    assert_error(reading->error, ERROR_TRANSIENT, row->message);
}

static const struct {
    size_t depth;
    const char *message;
} DEPTHS[] = {{200, NULL}, {201, "the JSON is nested more than 200 deep"}};

TEST_EACH(depth_is_limited, DEPTHS)
{
    g_autofree char *opening = g_strnfill(row->depth - 3, '[');
    g_autofree char *closing = g_strnfill(row->depth - 3, ']');
    g_autofree char *text = g_strdup_printf("{'items': [{'a': %s%s}]}", opening, closing);
    g_autoptr(Reading) reading = read_document(text, INT_MAX);
    assert_error(reading->error, ERROR_DATA, row->message);
}

TEST(the_number_of_fields_is_limited)
{
    g_autoptr(GString) text = g_string_new("{'items': [");
    for (int i = 0; i <= MAX_INFERRED_FIELDS; i++)
        g_string_append_printf(text, "{'f%d': 1},", i);
    g_autoptr(Reading) reading = read_document(text->str, INT_MAX);
    assert_error(reading->error, ERROR_DATA, "record 1501 brings the different fields to more than 1500");
}

TEST(a_watch_may_look_into_the_records)
{
    static char *const ITEMS[] = {"items", NULL}, *const TAG[] = {"items", "1", "tags", "0", NULL};
    static char *const THIRD[] = {"items", "2", NULL}, *const NEXT[] = {"next", NULL};
    const char *text = "{\"items\": [{\"tags\": [\"a\"]}, {\"x\": {}, \"tags\": [\"b\"]}], \"next\": 7}";

    g_autoptr(Accumulator) accumulator = accumulator_new();
    Batch batch = {.accumulator = accumulator, .emit = connector_drop_row};
    g_autoptr(JsonRecords) records = json_records_new(&batch, NULL);
    g_autoptr(JsonStream) stream = json_stream_new(ITEMS, records);
    g_auto(JsonValue) tag = {0};
    g_auto(JsonValue) third = {0};
    g_auto(JsonValue) next = {0};
    json_stream_watch(stream, TAG, &tag);
    json_stream_watch(stream, THIRD, &third);
    json_stream_watch(stream, NEXT, &next);

    ck_assert(json_stream_feed(stream, text, strlen(text), NULL));
    ck_assert(json_stream_finish(stream, NULL));
    ck_assert_int_eq(json_records_count(records), 2);
    ck_assert_str_eq(tag.text, "b");
    ck_assert_int_eq(third.kind, KIND_NULL);
    ck_assert_str_eq(next.text, "7");
}

TEST(a_string_is_escaped_as_jansson_escapes_it)
{
    g_autoptr(GString) text = g_string_new("é");
    for (int character = 1; character < 128; character++)
        g_string_append_c(text, (char)character);

    g_autoptr(GString) escaped = g_string_new(NULL);
    json_escape_append_string(escaped, text->str, text->len);
    assert_made(json_quote(text->str), escaped->str);
}

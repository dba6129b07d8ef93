#include "worker/connectors/rest/checkpoint.h"

#include "tests/unit/unit.h"

#define AT(value) "{'watermark': {'at': " value "}}"

static json_t *collection_with(const char *window)
{
    json_t *collection = json_of("{'watermark': ['at']}");
    json_object_set_new(collection, "window", json_of(window));
    return collection;
}

static const struct {
    const char *date, *bound;
} CLOCKS[] = {
    {"Sun, 10 Mar 2024 11:58:00 GMT", "{'at': '2024-03-10T11:58:00Z'}"},
    {"Sun, 10 Mar 2024 12:02:00 GMT", "{'at': '2024-03-10T12:00:00Z'}"},
    {"soon", "{'at': '2024-03-10T12:00:00Z'}"},
    {NULL, "{'at': '2024-03-10T12:00:00Z'}"},
};

TEST_EACH(only_a_slow_api_clock_moves_the_bound, CLOCKS)
{
    json_auto_t *collection = collection_with("{}");
    g_autoptr(Accumulator) accumulator = accumulator_of("{'bound': {'at': '2024-03-10T12:00:00Z'}}");
    RestSettings settings = rest_settings_decode(collection);
    rest_checkpoint_cap_at_api_clock(&settings, accumulator, row->date);
    assert_json(accumulator->bounds, row->bound);
}

static const struct {
    const char *window, *seen, *kept, *message;
} CLOSINGS[] = {
    {"{}", AT("'42'"), AT("'42'")},
    {"{}", AT("'2024-03-10T12:00:00.000001700Z'"), AT("'2024-03-10T12:00:00.000001700Z'")},
    {"{'format': 'epoch_seconds'}", AT("'1710072000.9'"), AT("'2024-03-10T12:00:00Z'")},
    {"{'format': 'epoch_millis'}", AT("'1710072000123'"), AT("'2024-03-10T12:00:00.123000Z'")},
    {"{}", AT("'1710072000'"), AT("'1710072000'"),
     "window.format must say what watermark 1710072000 is: epoch_seconds, epoch_millis or number"},
    {"{}", AT("'3/10/24'"), AT("'3/10/24'"),
     "watermark has \"3/10/24\", which is not a number or a time as 2024-01-31T09:00:00Z"},
};

TEST_EACH(a_watermark_becomes_a_position_or_is_refused, CLOSINGS)
{
    json_auto_t *collection = collection_with(row->window);
    g_autoptr(Accumulator) accumulator = accumulator_of(row->seen);
    g_autoptr(GError) error = NULL;
    RestSettings settings = rest_settings_decode(collection);
    ck_assert_int_eq(rest_checkpoint_finish_batch(&settings, accumulator, &error), !row->message);
    assert_error(error, ERROR_CONFIG, row->message);
    assert_accumulator(accumulator, row->kept);
}

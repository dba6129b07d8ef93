/* A plan ends at the real clock, so these tests fix where it starts, and bracket where it ends. */
#include "worker/rest/window.h"

#include "common/watermark.h"
#include "tests/unit/unit.h"

static void plan_clear(Plan *plan)
{
    json_decref(plan->batches);
    json_decref(plan->accumulator);
    json_decref(plan->notices);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Plan, plan_clear)

static json_t *collection_with(const char *window)
{
    json_t *collection = json_of("{'watermark': ['at'], 'request': {'query': {'q': '${window.from} ${window.to}'}}}");
    json_object_set_new(collection, "window", json_of(window));
    return collection;
}

static Plan plan_collection(const json_t *collection, const char *checkpoint, GError **error)
{
    json_auto_t *connection = json_of("{'url': 'http://127.0.0.1'}");
    json_auto_t *base = json_of(checkpoint);
    Source source = {.connection = connection, .settings = collection, .checkpoint = base};
    Plan plan = {.batches = json_array(), .accumulator = json_object(), .notices = json_array()};
    ck_assert_int_eq(window_plan(&source, &plan, error), !error);
    return plan;
}

/* Planning must succeed, or with an `error` must fail. */
static Plan plan_window(const char *window, const char *checkpoint, GError **error)
{
    json_auto_t *collection = collection_with(window);
    return plan_collection(collection, checkpoint, error);
}

static const char *edge(const Plan *plan, size_t batch, const char *variable)
{
    return json_text(json_array_get(plan->batches, batch), variable);
}

#define AT(value) "{'watermark': {'at': " value "}}"
#define NOON AT("'2024-03-10T12:00:00.5Z'")

static const struct {
    const char *window, *checkpoint, *from;
} STARTS[] = {
    {"{}", NULL, NULL},
    {"{'start': '2024-01-01'}", NULL, "2023-12-31T23:59:59Z"},
    {"{'start': '2024-01-01'}", NOON, "2024-03-10T11:49:59Z"},
    {"{'lookback': '0'}", AT("'2024-03-10T13:00:00+01:00'"), "2024-03-10T11:59:59Z"},
    {"{'format': 'date'}", NOON, "2024-03-09"},
    {"{'format': 'epoch_seconds', 'lookback': '1h'}", NOON, "1710068399"},
    {"{'format': 'epoch_millis', 'lookback': '1h'}", NOON, "1710068399000"},
    /* The earliest that can be spelled. */
    {"{'format': 'epoch_seconds', 'start': '0'}", NULL, "0"},
    {"{'start': '0001-01-01'}", NULL, "0001-01-01T00:00:00Z"},
    {"{'format': 'date', 'start': '0001-01-01'}", NULL, "0001-01-01"},
    /* Counters. */
    {"{}", AT("5000"), "3999"},
    {"{}", AT("10"), "0"},
    {"{'format': 'number', 'lookback': '0'}", AT("9007199254740994"), "9007199254740993"},
    {"{'format': 'number', 'lookback': '0'}", AT("'18446744073709551617'"), "18446744073709551616"},
};

TEST_EACH(a_read_starts_one_tick_before_its_lookback, STARTS)
{
    g_auto(Plan) plan = plan_window(row->window, row->checkpoint, NULL);
    ck_assert_uint_eq(json_array_size(plan.batches), 1);
    assert_made(g_strdup(edge(&plan, 0, "window.from")), row->from);
}

TEST(several_fields_start_at_the_lowest_or_with_none)
{
    json_auto_t *collection = json_of("{'watermark': ['a', 'b'], 'window': {'lookback': '0'}}");
    g_auto(Plan) both = plan_collection(collection, "{'watermark': {'a': 100, 'b': 20}}", NULL);
    g_auto(Plan) one = plan_collection(collection, "{'watermark': {'a': 100}}", NULL);
    assert_json(both.batches, "[{'window.from': '19'}]");
    ck_assert(!edge(&one, 0, "window.from"));
}

TEST(a_stateless_read_is_one_batch_and_leaves_no_state)
{
    json_auto_t *collection = json_object();
    g_auto(Plan) plan = plan_collection(collection, NULL, NULL);
    assert_json(plan.batches, "[{}]");
    assert_json(plan.accumulator, "{}");
}

static int64_t edge_s(const Plan *plan, size_t batch, const char *variable)
{
    return g_ascii_strtoll(edge(plan, batch, variable), NULL, 10);
}

TEST(windows_overlap_by_a_tick_and_end_just_past_the_bound)
{
    int64_t before_s = g_get_real_time() / G_USEC_PER_SEC;
    g_auto(Plan) plan =
        plan_window("{'start': '2020-01-01', 'step': 2592000000, 'format': 'epoch_seconds'}", NULL, NULL);
    g_autoptr(GDateTime) bound = watermark_parse_time(json_text(json_get(plan.accumulator, "bound"), "at") ?: "");
    ck_assert_msg(bound, "the plan has no bound");
    int64_t bound_s = g_date_time_to_unix(bound);
    ck_assert(before_s <= bound_s && bound_s <= g_get_real_time() / G_USEC_PER_SEC);

    ck_assert(plan.overlaps);
    assert_json(json_array_get(plan.batches, 0), "{'window.from': '1577836799', 'window.to': '1580428800'}");
    size_t count = json_array_size(plan.batches);
    for (size_t i = 1; i < count; i++)
        ck_assert_int_eq(edge_s(&plan, i, "window.from"), edge_s(&plan, i - 1, "window.to") - 1);
    ck_assert_int_eq(edge_s(&plan, count - 1, "window.to"), bound_s + 1);
}

TEST(a_checkpoint_in_the_future_still_reads_the_present)
{
    g_auto(Plan) plan = plan_window("{'format': 'epoch_seconds'}", AT("'2999-01-01'"), NULL);
    ck_assert_int_lt(edge_s(&plan, 0, "window.from"), g_get_real_time() / G_USEC_PER_SEC);
}

TEST(another_address_starts_over)
{
    g_auto(Plan) plan = plan_window("{'start': '100'}", "{'source': 'another', 'watermark': {'at': 5000}}", NULL);
    ck_assert(plan.restarts);
    assert_json(plan.batches, "[{'window.from': '99'}]");
    assert_made(json_join(plan.notices, "|"), "The API's address has changed, so all rows were read.");
}

TEST(too_many_windows_are_refused)
{
    g_autoptr(GError) error = NULL;
    g_auto(Plan) plan = plan_window("{'start': '2020-01-01', 'step': 1000}", NULL, &error);
    ck_assert_uint_eq(json_array_size(plan.batches), 0);
    assert_error(error, ERROR_CONFIG, "window.step makes more than 50000 windows. Make it longer");
}

static const struct {
    const char *window, *message;
} CHECKS[] = {
    {"{'start': '2024-01-01', 'step': 1000}", NULL},
    {"{'start': 'monday'}", "window.start has \"monday\", which is not a number or a time as 2024-01-31T09:00:00Z"},
    {"{'start': '2024-01-01', 'format': 'number'}", "window.start has \"2024-01-01\", which is not a number"},
    {"{'start': '1700000000'}",
     "window.format must say what window.start 1700000000 is: epoch_seconds, epoch_millis or number"},
    {"{'start': '1', 'step': 1000}", "window.step needs a time in window.start, where the first window begins"},
    {"{'lookback': '-1'}", "window.lookback must be a duration such as 10m, or for a plain number a count"},
};

TEST_EACH(a_window_that_could_not_be_planned_is_refused, CHECKS)
{
    json_auto_t *collection = collection_with(row->window);
    g_autoptr(GError) error = NULL;
    ck_assert_int_eq(window_check(collection, &error), !row->message);
    assert_error(error, ERROR_CONFIG, row->message);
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
    json_auto_t *accumulator = json_of("{'bound': {'at': '2024-03-10T12:00:00Z'}}");
    window_heed_clock(collection, accumulator, row->date);
    assert_json(json_get(accumulator, "bound"), row->bound);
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
    json_auto_t *accumulator = json_of(row->seen);
    g_autoptr(GError) error = NULL;
    ck_assert_int_eq(window_close(collection, accumulator, &error), !row->message);
    assert_error(error, ERROR_CONFIG, row->message);
    assert_json(accumulator, row->kept);
}

#include "worker/connectors/rest/window.h"

#include "tests/unit/unit.h"

/* 2024-10-27T00:30:00.5Z, half an hour before Berlin's clocks go back. */
static const int64_t BOUND_MS = 1729989000500;

static json_t *collection_with(const char *window)
{
    json_t *collection = json_of("{'watermark': ['at'], 'request': {'query': {'q': '${window.from} ${window.to}'}}}");
    json_object_set_new(collection, "window", json_of(window));
    return collection;
}

/* Each batch's request variables. */
static json_t *to_variables(const RestSettings *settings, const json_t *specs)
{
    json_t *all = json_array();
    json_each (json, specs) {
        ListingSpec spec = listing_spec_from_json(json);
        json_t *variables = json_object();
        window_set_variables(settings, &spec, variables);
        json_array_append_new(all, variables);
    }
    return all;
}

static json_t *plan_collection(const json_t *collection, const char *checkpoint, int64_t last_planned_ms,
                               GError **error)
{
    RestSettings settings = rest_settings_decode(collection);
    json_auto_t *stored = json_of(checkpoint);
    WindowSpan span = {
        .watermarks = json_get(stored, "watermark"),
        .last_planned_ms = last_planned_ms,
        .planned_ms = BOUND_MS,
    };
    ListingSpec base = {0};
    json_auto_t *specs = json_array();
    ck_assert_int_eq(window_plan(&settings, &span, &base, specs, error), !error);
    return to_variables(&settings, specs);
}

/* Planning must succeed, or with an `error` must fail. */
static json_t *plan_window(const char *window, const char *checkpoint, GError **error)
{
    json_auto_t *collection = collection_with(window);
    return plan_collection(collection, checkpoint, 0, error);
}

static char *edge(const json_t *plan, const char *variable)
{
    return json_scalar_text(json_get(json_array_get(plan, 0), variable));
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
    {"{'format': 'epoch_micros', 'lookback': '1h'}", NOON, "1710068399000000"},
    {"{'format': 'http'}", NOON, "Sun, 10 Mar 2024 11:49:59 GMT"},
    {"{'format': '%Y/%m/%d %H:%M', 'zone': 'Asia/Kolkata'}", NOON, "2024/03/10 17:19"},
    {"{'format': '%d.%m.%Y', 'start': '02.01.2024'}", NULL, "01.01.2024"},
    {"{'zone': 'Asia/Kolkata', 'start': '2024-01-01'}", NULL, "2023-12-31T18:29:59Z"},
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
    json_auto_t *plan = plan_window(row->window, row->checkpoint, NULL);
    ck_assert_uint_eq(json_array_size(plan), 1);
    assert_made(edge(plan, "window.from"), row->from);
}

TEST(several_fields_start_at_the_lowest_or_with_none)
{
    json_auto_t *collection = json_of("{'watermark': ['a', 'b'], 'window': {'lookback': '0'}}");
    json_auto_t *both = plan_collection(collection, "{'watermark': {'a': 100, 'b': 20}}", 0, NULL);
    json_auto_t *one = plan_collection(collection, "{'watermark': {'a': 100}}", 0, NULL);
    assert_json(both, "[{'window.from': '19'}]");
    assert_json(one, "[{'window.to': '2024-10-27T00:30:01Z'}]");
}

TEST(windows_overlap_by_a_tick_and_end_just_past_the_bound)
{
    json_auto_t *plan = plan_window("{'start': '2024-10-25', 'step': 86400000, 'format': 'epoch_seconds'}", NULL, NULL);
    assert_json(
        plan,
        "[{'window.from': 1729814399, 'window.to': 1729900800}, {'window.from': 1729900799, 'window.to': 1729987200},"
        " {'window.from': 1729987199, 'window.to': 1729989001}]");
}

/* This is the example in window.h, at another time of day. */
TEST(what_the_last_run_covered_joins_the_first_window)
{
    json_auto_t *collection = collection_with("{'step': 3600000}");
    int64_t last_planned_ms = BOUND_MS - 165 * MINUTE_MS;
    json_auto_t *plan = plan_collection(collection, AT("'2024-10-26T21:15:00Z'"), last_planned_ms, NULL);
    assert_json(plan, "[{'window.from': '2024-10-26T21:04:59Z', 'window.to': '2024-10-26T22:45:00Z'},"
                      " {'window.from': '2024-10-26T22:44:59Z', 'window.to': '2024-10-26T23:45:00Z'},"
                      " {'window.from': '2024-10-26T23:44:59Z', 'window.to': '2024-10-27T00:30:01Z'}]");
}

TEST(a_quiet_span_that_has_been_read_is_one_window)
{
    json_auto_t *collection = collection_with("{'step': 86400000}");
    json_auto_t *plan = plan_collection(collection, NOON, BOUND_MS - MINUTE_MS, NULL);
    assert_json(plan, "[{'window.from': '2024-03-10T11:49:59Z', 'window.to': '2024-10-27T00:30:01Z'}]");
}

TEST(a_local_time_that_comes_twice_is_kept_outside_the_window)
{
    json_auto_t *plan = plan_window("{'format': '%F %R', 'zone': 'Europe/Berlin'}", AT("'2024-10-27T00:25:00Z'"), NULL);
    assert_json(plan, "[{'window.from': '2024-10-27 00:14', 'window.to': '2024-10-27 03:31'}]");
}

TEST(a_checkpoint_in_the_future_still_reads_the_present)
{
    json_auto_t *plan = plan_window("{}", AT("'2999-01-01'"), NULL);
    assert_made(edge(plan, "window.from"), "2024-10-27T00:29:59Z");
}

TEST(too_many_windows_are_refused)
{
    g_autoptr(GError) error = NULL;
    json_auto_t *plan = plan_window("{'start': '2020-01-01', 'step': 1000}", NULL, &error);
    assert_json(plan, "[]");
    assert_error(error, ERROR_CONFIG, "window.step makes more than 50000 windows. Make it longer");
}

#define TIED                                                                                                           \
    "more records share the time 1970-01-01T00:00:10Z than the API gives for one query. Narrow the request in "        \
    "another way, as with for_each"

static const struct {
    const char *spec, *reached, *added, *message;
} SPLITS[] = {
    {"{'from': 10000, 'to': 15000}", NULL, "[{'from': 10000, 'to': 12000}, {'from': 12000, 'to': 15000}]"},
    {"{'to': 8000}", NULL, "[{'to': 4000}, {'from': 4000, 'to': 8000}]"},
    {"{'from': 10000, 'to': 15000}", "1970-01-01T00:00:11.5Z", "[{'from': 11000, 'to': 15000}]"},
    {"{'from': 10000, 'to': 11000}", NULL, "[]", TIED},
    {"{'from': 10000, 'to': 15000}", "1970-01-01T00:00:10.5Z", "[]", TIED},
};

TEST_EACH(a_window_is_split_until_it_is_one_tick, SPLITS)
{
    json_auto_t *collection = collection_with("{}");
    RestSettings settings = rest_settings_decode(collection);
    json_auto_t *json = json_of(row->spec);
    ListingSpec spec = listing_spec_from_json(json);
    json_auto_t *added = json_array();
    g_autoptr(GError) error = NULL;
    window_split(&settings, &spec, row->reached, added, &error);
    assert_json(added, row->added);
    assert_error(error, ERROR_PERMANENT, row->message);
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
    RestSettings settings = rest_settings_decode(collection);
    ck_assert_int_eq(window_check(&settings, &error), !row->message);
    assert_error(error, ERROR_CONFIG, row->message);
}

#include "common/base/clock.h"

#include "tests/unit/unit.h"

static const struct {
    const char *text;
    int64_t ms;
    const char *shortest;
} DURATIONS[] = {
    {"250ms", 250, "250ms"},   {"30 s", 30000, "30s"},       {"120s", 120000, "2m"},
    {"1h30m", 5400000, "90m"}, {"1m 1ms", 60001, "60001ms"}, {"720h", 2592000000, "30d"},
};

TEST_EACH(a_duration_is_read_and_spelled_exactly, DURATIONS)
{
    int64_t duration_ms;
    ck_assert(duration_parse(row->text, &duration_ms));
    ck_assert_int_eq(duration_ms, row->ms);
    assert_made(duration_format(duration_ms), row->shortest);
}

TEST(only_zero_needs_no_unit)
{
    int64_t duration_ms = 1;
    ck_assert(duration_parse("0", &duration_ms));
    ck_assert_int_eq(duration_ms, 0);
    ck_assert(!duration_parse("30", &duration_ms));
}

static const char *const MALFORMED[] = {"", "s", "-1s", "1.5h", "1M", "1h30", "99999999999999999999d", "365000d1ms"};

TEST_EACH(a_malformed_or_endless_duration_is_refused, MALFORMED)
{
    int64_t duration_ms;
    ck_assert(!duration_parse(*row, &duration_ms));
}

static const struct {
    int64_t failures;
    int ceiling_ms;
} BACKOFFS[] = {{1, 500}, {2, 1000}, {7, 32000}, {8, 60000}, {INT64_MAX, 60000}};

TEST_EACH(backoff_doubles_up_to_a_minute_with_jitter, BACKOFFS)
{
    g_random_set_seed(1);
    int least_ms = INT_MAX, most_ms = 0;
    for (int i = 0; i < 100; i++) {
        int delay_ms = clock_backoff_ms(row->failures);
        least_ms = MIN(least_ms, delay_ms);
        most_ms = MAX(most_ms, delay_ms);
    }
    ck_assert_int_ge(least_ms, row->ceiling_ms / 2);
    ck_assert_int_lt(least_ms, most_ms);
    ck_assert_int_le(most_ms, row->ceiling_ms);
}

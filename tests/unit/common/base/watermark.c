#include "common/base/watermark.h"

#include <time.h>

#include "tests/unit/unit.h"

enum { PAIRS = 3000, BILLION = 1000000000 };

static int sign(int64_t value)
{
    return (value > 0) - (value < 0);
}

static void assert_order(const char *a, int order, const char *b)
{
    if (sign(watermark_compare(a, b)) != order || sign(watermark_compare(b, a)) != -order)
        ck_abort_msg("%s should be %c %s", a, "<=>"[order + 1], b);
}

static const struct {
    const char *a;
    int order;
    const char *b;
} ORDERS[] = {
    {"9", -1, "100"},
    {"-100", -1, "-9"},
    {"007", 0, "7.00"},
    {"-0.0", 0, "0"},
    {"9007199254740992", -1, "9007199254740993"},
    {"18446744073709551617", 1, "18446744073709551616.999999999999999999"},
    {"2024-01-01T08:00:00.000001200Z", -1, "2024-01-01T08:00:00.000001700Z"},
    {"2024-01-01T09:00:00.000001200+01:00", -1, "2024-01-01T08:00:00.000001700Z"},
    {"2024-01-01T08:00:00Z", -1, "2024-01-01T08:00:00.5Z"},
    {"2024-10-27T02:30:00+02:00", -1, "2024-10-27T02:10:00+01:00"},
    {"2024-01-01 10:00:00+02", 0, "2024-01-01T08:00:00"},
    {"2024-01-01T10:00+02:00", 0, "2024-01-01T08:00:00Z"},
    {"2024-01-01", 0, "2024-01-01T00:00:00Z"},
    {"2024-01-01t08:00:00z", 1, "2024-01-01T09:00:00+02:00"},
    {"2024-01-01t08:00:00z", -1, "2024-01-01T07:00:00-02:00"},
    {"v10", -1, "v9"},
    {"99999999999", -1, "1970-01-01"},
    {"9999-12-31", -1, ""},
};

TEST_EACH(values_compare_by_meaning, ORDERS)
{
    assert_order(row->a, row->order, row->b);
}

/* Spells a count of thousandths, with any number of idle zeros. */
static char *spell_number(GRand *random, int thousandths)
{
    GString *text = g_string_new(thousandths < 0 ? "-" : "");
    g_string_append_printf(text, "%0*d.%03d0", g_rand_int_range(random, 1, 5), abs(thousandths) / 1000,
                           abs(thousandths) % 1000);
    while (text->str[text->len - 1] == '0' && g_rand_int_range(random, 0, 4))
        g_string_truncate(text, text->len - 1);
    return g_string_free(g_string_truncate(text, text->len - g_str_has_suffix(text->str, ".")), false);
}

static int pick_number(GRand *random)
{
    static const int SCALES[] = {1, 10, 100, 1000, 10000, 100000};
    return g_rand_int_range(random, -12, 13) * SCALES[g_rand_int_range(random, 0, G_N_ELEMENTS(SCALES))];
}

TEST_SEEDS(decimals_compare_as_the_integers_they_were_made_from)
{
    for (int i = 0; i < PAIRS; i++) {
        int a = pick_number(random), b = pick_number(random);
        g_autofree char *a_text = spell_number(random, a);
        g_autofree char *b_text = spell_number(random, b);
        assert_order(a_text, sign(a - b), b_text);
    }
}

/* Spells an instant in any zone, through the C library and not GLib. */
static char *spell_time(GRand *random, int64_t unix_ns)
{
    static const struct {
        const char *suffix;
        time_t offset_s;
    } ZONES[] = {{"Z", 0}, {"", 0}, {"+00", 0}, {"+05:30", 19800}, {"-0800", -28800}, {"+14:00", 50400}};
    int zone = g_rand_int_range(random, 0, G_N_ELEMENTS(ZONES));
    time_t local_s = unix_ns / BILLION + ZONES[zone].offset_s;
    char whole[sizeof "2000-01-01T00:00:00"];
    strftime(whole, sizeof whole, g_rand_boolean(random) ? "%FT%T" : "%F %T", gmtime(&local_s));
    if (unix_ns % BILLION == 0)
        return g_strconcat(whole, ZONES[zone].suffix, NULL);
    return g_strdup_printf("%s.%09d%s", whole, (int)(unix_ns % BILLION), ZONES[zone].suffix);
}

TEST_SEEDS(times_compare_as_the_instants_they_were_made_from)
{
    static const int64_t STEPS_NS[] = {1, 1000, BILLION, 3600LL * BILLION};
    for (int i = 0; i < PAIRS; i++) {
        int64_t a = (int64_t)g_rand_int_range(random, BILLION, INT32_MAX) * BILLION + g_rand_int_range(random, -2, 3);
        int64_t b = a + g_rand_int_range(random, -3, 4) * STEPS_NS[g_rand_int_range(random, 0, G_N_ELEMENTS(STEPS_NS))];
        g_autofree char *a_text = spell_time(random, a);
        g_autofree char *b_text = spell_time(random, b);
        assert_order(a_text, sign(a - b), b_text);
    }
}

static const struct {
    const char *text, *utc;
} TIMES[] = {
    {"2024-02-29", "2024-02-29 00:00:00.000000"},
    {"2024-01-01 00:30+01", "2023-12-31 23:30:00.000000"},
    {"2024-12-31T23:59:59.999999999Z", "2024-12-31 23:59:59.999999"},
    {"2023-02-29", NULL},
    {"2024-01-01T", NULL},
    {"20240101", NULL},
};

TEST_EACH(a_time_is_read_to_the_microsecond_or_refused, TIMES)
{
    g_autoptr(GDateTime) time = watermark_parse_time(row->text);
    g_autoptr(GDateTime) utc = time ? g_date_time_to_utc(time) : NULL;
    assert_made(utc ? g_date_time_format(utc, "%F %T.%f") : NULL, row->utc);
}

static const struct {
    const char *setting;
    Lookback expected;
} LOOKBACKS[] = {{NULL, {600000, 1000}}, {"1h", {3600000, 1000}}, {"50", {600000, 50}}, {"0", {0, 0}}};

TEST_EACH(a_lookback_replaces_the_default_of_its_kind, LOOKBACKS)
{
    Lookback lookback;
    ck_assert(lookback_parse(row->setting, &lookback, NULL));
    ck_assert_int_eq(lookback.duration_ms, row->expected.duration_ms);
    ck_assert_int_eq(lookback.count, row->expected.count);
}

static const struct {
    const char *position;
    const char *start;
} STARTS[] = {
    {"5000", "4000"},
    {"1700000000", "1699999400"},
    {"1700000000000", "1699999400000"},
    {"2024-03-01", "2024-02-29"},
    {"2024-03-01 00:05:00.25+02", "2024-02-29 23:55:00+02"},
    {"2024-03-01T12:00:00Z", "2024-03-01T11:50:00Z"},
    {"0001-01-01T00:00:00Z", "0001-01-01T00:00:00Z"},
    {"1.5", "1.5"},
    {"v10", "v10"},
};

TEST_EACH(a_read_starts_before_its_position_and_is_written_alike, STARTS)
{
    Lookback lookback;
    ck_assert(lookback_parse(NULL, &lookback, NULL));
    assert_made(lookback_apply(lookback, row->position), row->start);
}

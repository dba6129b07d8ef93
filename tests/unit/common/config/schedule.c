#include "common/config/schedule.h"

#include "common/config/cron.h"
#include "tests/unit/unit.h"

static int64_t next_tick(const char *cron, const char *zone, int64_t after_s, GError **error)
{
    json_auto_t *schedule = json_pack("{ss ss}", "cron", cron, "zone", zone);
    int64_t tick_s = 0;
    schedule_next(schedule, after_s, &tick_s, error);
    return tick_s;
}

/* Times are in UTC. */
static const struct {
    const char *cron, *zone, *after, *ticks;
} TICKS[] = {
    {"30s", "UTC", "2027-01-01T00:00:30Z", "01 00:01, 01 00:01, 01 00:02"},
    {"24h", "UTC", "2027-01-01T10:00:00Z", "02 00:00, 03 00:00, 04 00:00"},
    {" */20  9-10 * * ? ", "UTC", "2027-01-01T10:20:00Z", "01 10:40, 02 09:00, 02 09:20"},
    {"5/25,1 0 * * *", "UTC", "2027-01-01T00:00:59Z", "01 00:01, 01 00:05, 01 00:30"},
    {"0 0 * Jan SAT-sun", "UTC", "2027-01-01T00:00:00Z", "02 00:00, 03 00:00, 09 00:00"},
    {"0 0 5 * 7", "UTC", "2027-01-01T00:00:00Z", "03 00:00, 05 00:00, 10 00:00"},
    {"0 0 */2 * mon", "UTC", "2027-01-01T00:00:00Z", "11 00:00, 25 00:00, 01 00:00"},
    {"@daily", "Asia/Kathmandu", "2027-01-01T00:00:00Z", "01 18:15, 02 18:15, 03 18:15"},
    /* Clocks go from 02:00 to 03:00 on 28 March, at 01:00 UTC, and back at that time on 31 October. */
    {"15 2 * * *", "Europe/Berlin", "2027-03-27T00:00:00Z", "27 01:15, 28 01:00, 29 00:15"},
    {"15 2 * * *", "Europe/Berlin", "2027-10-30T00:00:00Z", "30 00:15, 31 00:15, 01 01:15"},
    {"15,45 2,3 * * *", "Europe/Berlin", "2027-03-28T00:00:00Z", "28 01:00, 28 01:15, 28 01:45"},
    {"*/15 * * * *", "Europe/Berlin", "2027-03-28T00:30:00Z", "28 00:45, 28 01:00, 28 01:15"},
    {"*/15 * * * *", "Europe/Berlin", "2027-10-31T00:30:00Z", "31 00:45, 31 01:00, 31 01:15"},
    {"30 0-23 * * *", "Europe/Berlin", "2027-10-31T00:00:00Z", "31 00:30, 31 01:30, 31 02:30"},
    {"15 2 * * *", "Australia/Lord_Howe", "2027-10-01T00:00:00Z", "01 15:45, 02 15:30, 03 15:15"},
};

TEST_EACH(a_schedule_ticks_when_it_should, TICKS)
{
    g_autoptr(GDateTime) after = g_date_time_new_from_iso8601(row->after, NULL);
    json_auto_t *ticks = json_array();
    for (int64_t tick_s = g_date_time_to_unix(after); json_array_size(ticks) < 3;) {
        tick_s = next_tick(row->cron, row->zone, tick_s, NULL);
        g_autoptr(GDateTime) tick = g_date_time_new_from_unix_utc(tick_s);
        g_autofree char *text = g_date_time_format(tick, "%d %R");
        json_array_append_new(ticks, json_string(text));
    }
    assert_made(json_join(ticks, ", "), row->ticks);
}

/* With a star in it, a schedule ticks in each minute whose wall time matches, or that ends a gap in which one did. */
static bool should_tick(const Cron *cron, GTimeZone *zone, int64_t time_s)
{
    int64_t walls_s[2];
    for (int i = 0; i < 2; i++) {
        int64_t moment_s = time_s - (int64_t)i * 60;
        walls_s[i] =
            moment_s + g_time_zone_get_offset(zone, g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, moment_s));
    }
    return cron_next(cron, MIN(walls_s[0], walls_s[1] + 60)) <= walls_s[0];
}

TEST_SEEDS(a_rhythm_agrees_with_a_walk_through_every_minute_round_a_change_of_clocks)
{
    static const struct {
        const char *zone;
        int64_t change_s;
    } CHANGES[] = {{"Europe/Berlin", 1806195600},
                   {"Europe/Berlin", 1824944400},
                   {"America/Havana", 1805000400},
                   {"America/Havana", 1825563600}};
    for (size_t i = 0; i < G_N_ELEMENTS(CHANGES); i++) {
        g_autofree char *text = g_strdup_printf("*/%d %d-23/%d * * *", g_rand_int_range(random, 1, 60),
                                                g_rand_int_range(random, 0, 3), g_rand_int_range(random, 1, 4));
        g_autoptr(GTimeZone) zone = g_time_zone_new_identifier(CHANGES[i].zone);
        Cron cron;
        ck_assert(cron_parse(text, &cron, NULL));
        int64_t expected_s = 0;
        for (int64_t time_s = CHANGES[i].change_s + 14400; time_s > CHANGES[i].change_s - 14400; time_s -= 60) {
            if (expected_s)
                ck_assert_int_eq(next_tick(text, CHANGES[i].zone, time_s + g_rand_int_range(random, 0, 60), NULL),
                                 expected_s);
            expected_s = should_tick(&cron, zone, time_s) ? time_s : expected_s;
        }
    }
}

#define FIVE_FIELDS                                                                                                    \
    "cron must be an interval such as 30s, or five fields such as \"*/5 * * * *\": minute, hour, day, month and "      \
    "weekday"
#define NO_ZONE "zone is not in the time zone database. Write it as Europe/Berlin, or UTC"
#define BAD_HOUR(text)                                                                                                 \
    "cron has \"" text "\" as its hour. Give *, a value from 0 to 23, a rising range, or a list of those; a step, as " \
    "in */5, is 23 at most"

static const struct {
    const char *cron, *zone, *message;
} REFUSED[] = {
    {"0 0 * * * *", "UTC", FIVE_FIELDS},
    {"30", "UTC", FIVE_FIELDS},
    {"0 24 * * *", "UTC", BAD_HOUR("24")},
    {"0 22-2 * * *", "UTC", BAD_HOUR("22-2")},
    {"0 */0 * * *", "UTC", BAD_HOUR("*/0")},
    {"0 1,,2 * * *", "UTC", BAD_HOUR("1,,2")},
    {"0 0 30 2 *", "UTC", "cron names a day that none of its months has"},
    {"1500ms", "UTC", "cron is an interval, and must be one or more whole seconds"},
    {"24h", "Europe/Berlin", "zone has no effect on an interval. Remove it, or use five fields"},
    {"@daily", "Europe/Berln", NO_ZONE},
    {"@daily", "UTC+2", NO_ZONE},
    {"@daily", "/etc/localtime", NO_ZONE},
};

TEST_EACH(a_wrong_schedule_is_refused, REFUSED)
{
    g_autoptr(GError) error = NULL;
    ck_assert_int_eq(next_tick(row->cron, row->zone, 1800000000, &error), 0);
    assert_error(error, ERROR_CONFIG, row->message);
}

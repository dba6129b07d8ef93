#include "common/config/rate_settings.h"

#include "common/base/json.h"

enum {
    /* Requests do not arrive as evenly as they leave, so the interval between them is stretched a little. */
    STRETCHED_PERCENT = 105,
    MICROSECONDS_PER_MS = 1000,
};

/* The periods that a rate may give as a bare unit, as in 20/s. */
static const struct {
    const char *name;
    int64_t period_ms;
} UNITS[] = {
    {"s", SECOND_MS},      {"sec", SECOND_MS}, {"second", SECOND_MS}, {"m", MINUTE_MS}, {"min", MINUTE_MS},
    {"minute", MINUTE_MS}, {"h", HOUR_MS},     {"hour", HOUR_MS},     {"d", DAY_MS},    {"day", DAY_MS},
};

/* Reads what follows the slash of a rate: a unit such as "min", or a duration such as "10s". Returns 0 if it is
 * neither. */
static int64_t parse_period_ms(const char *text)
{
    for (size_t i = 0; i < G_N_ELEMENTS(UNITS); i++)
        if (strcmp(text, UNITS[i].name) == 0)
            return UNITS[i].period_ms;

    int64_t period_ms;
    if (!duration_parse(text, &period_ms))
        return 0;
    return period_ms;
}

int64_t rate_settings_interval_us(const json_t *connection)
{
    const char *rate = json_text(connection, "rate");
    if (!rate)
        return 0;

    /* A rate is COUNT/PERIOD, perhaps with spaces around the slash. */
    g_auto(GStrv) halves = g_regex_split_simple("\\s*/\\s*", rate, 0, 0);
    if (g_strv_length(halves) != 2)
        return -1;
    int64_t count;
    if (!g_ascii_string_to_signed(halves[0], 10, 1, INT32_MAX, &count, NULL))
        return -1;
    int64_t period_ms = parse_period_ms(halves[1]);
    if (period_ms == 0)
        return -1;

    /* Adding 1 rounds up, and keeps even the highest rate from giving 0, which would mean that there is none. */
    int64_t stretched_period_us = period_ms * MICROSECONDS_PER_MS / 100 * STRETCHED_PERCENT;
    return stretched_period_us / count + 1;
}

bool rate_settings_check(const json_t *connection, GError **error)
{
    if (rate_settings_interval_us(connection) < 0)
        return fail_setting(error, "rate", "must be a count and a time, as 20/s, 100/10s or 5000/h");
    return true;
}

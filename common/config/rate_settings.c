#include "common/config/rate_settings.h"

#include "common/base/error.h"
#include "common/base/json.h"

#include <string.h>

enum { MARGIN_PERCENT = 105 }; /* since requests do not arrive as evenly as they leave */

int64_t pace_interval_us(const json_t *connection)
{
    static const char *const UNITS[][2] = {{"s", "1s"},   {"sec", "1s"},    {"second", "1s"}, {"m", "1m"},
                                           {"min", "1m"}, {"minute", "1m"}, {"h", "1h"},      {"hour", "1h"},
                                           {"d", "1d"},   {"day", "1d"}};
    if (!json_get(connection, "rate"))
        return 0;
    g_auto(GStrv) parts = g_regex_split_simple("\\s*/\\s*", json_text(connection, "rate"), 0, 0);
    int64_t count, period_ms;
    if (g_strv_length(parts) != 2 || !g_ascii_string_to_signed(parts[0], 10, 1, INT32_MAX, &count, NULL))
        return -1;
    const char *period = parts[1];
    for (size_t i = 0; i < G_N_ELEMENTS(UNITS); i++)
        period = strcmp(parts[1], UNITS[i][0]) == 0 ? UNITS[i][1] : period;
    return duration_parse(period, &period_ms) && period_ms ? period_ms * 1000 / 100 * MARGIN_PERCENT / count + 1 : -1;
}

bool pace_check(const json_t *connection, GError **error)
{
    return pace_interval_us(connection) >= 0 ||
           fail_setting(error, "rate", "must be a count and a time, as 20/s, 100/10s or 5000/h");
}

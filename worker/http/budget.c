#include "worker/http/budget.h"

enum {
    PATIENCE_MS = 2000,
    UNRATED_ASK_MS = 100, /* with no rate, how often to look whether another batch was throttled */
    SHORTEST_PAUSE_MS = 100,
    MARGIN_PERCENT = 105, /* since requests do not arrive as evenly as they leave */
};

/* The microseconds from one request to the next; 0 for no rate, and -1 for one that is malformed. */
static int64_t find_interval_us(const json_t *connection)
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

bool budget_check(const json_t *connection, GError **error)
{
    return find_interval_us(connection) >= 0 ||
           fail_setting(error, "rate", "must be a count and a time, as 20/s, 100/10s or 5000/h");
}

bool budget_spend(const Source *source, bool is_patient, int64_t *asked_ms, GError **error)
{
    int64_t interval_us = find_interval_us(source->connection);
    if (!source->ask || (!interval_us && clock_now_ms() - *asked_ms < UNRATED_ASK_MS))
        return true;
    json_auto_t *turn =
        source->ask(source,
                    json_pack("{ss ss sI sO* so*}", "kind", "spend", "connection", source->name, "interval_us",
                              (json_int_t)interval_us, "burst", json_get(source->connection, "burst"), "patience_ms",
                              is_patient ? NULL : json_integer(PATIENCE_MS)),
                    error);
    *asked_ms = clock_now_ms();
    if (json_flag(turn, "refused"))
        return fail(error, ERROR_RATE_LIMITED, "%s takes no request for another %" G_GINT64_FORMAT " s", source->name,
                    json_int(turn, "wait_ms") / SECOND_MS + 1);
    if (json_int(turn, "wait_ms"))
        g_usleep((gulong)json_int(turn, "wait_ms") * G_TIME_SPAN_MILLISECOND);
    return turn != NULL;
}

bool budget_throttle(const Source *source, int64_t wait_ms, const char *reason, GError **error)
{
    wait_ms = wait_ms < 0 ? wait_ms : CLAMP(wait_ms, SHORTEST_PAUSE_MS, 2 * DAY_MS);
    g_autofree char *told =
        wait_ms < 0 ? g_strdup(reason) : g_strdup_printf("%s, with a wait of %.1f s", reason, (double)wait_ms / 1000);
    json_auto_t *paused =
        !source->ask ? json_object()
                     : source->ask(source,
                                   json_pack("{ss ss ss so*}", "kind", "throttle", "connection", source->name, "reason",
                                             told, "wait_ms", wait_ms < 0 ? NULL : json_integer(wait_ms)),
                                   error);
    return paused && fail(error, ERROR_RATE_LIMITED, "%s", told);
}

#include "worker/interface/rate_limit.h"
#include "common/config/rate_settings.h"

enum {
    PATIENCE_MS = 2000,
    UNRATED_ASK_MS = 100, /* with no rate, how often to look whether another batch was throttled */
    SHORTEST_PAUSE_MS = 100,
};

bool budget_spend(const ConnectorContext *source, bool is_patient, int64_t *asked_ms, GError **error)
{
    int64_t interval_us = pace_interval_us(source->connection);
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

bool budget_throttle(const ConnectorContext *source, int64_t wait_ms, const char *reason, GError **error)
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

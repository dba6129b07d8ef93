#include "worker/http/retry_after.h"

#include <curl/curl.h>

#include "common/base/clock.h"
#include "common/base/watermark.h"

/* 10^9 seconds is over 31 years as a wait, and was reached in 2001 as a Unix time, so the two cannot be confused. */
static const double MAX_WAIT_S = 1e9;

/* A Unix time above this is in milliseconds. In seconds it would lie 30,000 years ahead. */
static const double MAX_UNIX_TIME_S = 1e12;

/* The Unix time by the server's clock if `server_date` gives it, and otherwise by ours. */
static double find_now_s(const char *server_date)
{
    if (server_date) {
        time_t server_now_s = curl_getdate(server_date, NULL);
        if (server_now_s > 0)
            return (double)server_now_s;
    }
    return (double)time(NULL);
}

/* The seconds to wait for a `number` that is a wait or a Unix time, as its size tells. */
static double number_to_wait_s(double number, double now_s)
{
    if (number > MAX_UNIX_TIME_S)
        return number / SECOND_MS - now_s;
    if (number > MAX_WAIT_S)
        return number - now_s;
    return number;
}

/* Sets `*time_s` to the Unix time of a date in ISO 8601 or in HTTP's format. Returns false if `text` is neither. */
static bool parse_date(const char *text, double *time_s)
{
    g_autoptr(GDateTime) iso_date = watermark_parse_time(text);
    if (iso_date) {
        *time_s = (double)g_date_time_to_unix(iso_date);
        return true;
    }

    time_t http_date_s = curl_getdate(text, NULL);
    *time_s = (double)http_date_s;
    return http_date_s > 0;
}

int64_t retry_after_parse_ms(const char *text, const char *server_date)
{
    double now_s = find_now_s(server_date);

    double wait_s;
    if (watermark_kind(text) == WATERMARK_NUMBER) {
        wait_s = number_to_wait_s(g_ascii_strtod(text, NULL), now_s);
    } else {
        double until_s;
        if (!parse_date(text, &until_s))
            return -1;
        wait_s = until_s - now_s;
    }

    return (int64_t)(CLAMP(wait_s, 0, MAX_WAIT_S) * SECOND_MS);
}

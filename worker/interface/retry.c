#include "worker/interface/retry.h"

#include "common/base/clock.h"

/* A paused connection turns a request back at once, so asking again costs the source nothing. */
enum { THROTTLED_POLL_MS = 500 };

Retry retry_new(int64_t timeout_ms, int64_t max_failures)
{
    return (Retry){.deadline_ms = clock_now_ms() + timeout_ms, .max_failures = max_failures};
}

bool retry_wait(Retry *retry, const GError *problem)
{
    if (error_is(problem, ERROR_RATE_LIMITED) && clock_now_ms() < retry->deadline_ms) {
        g_usleep(THROTTLED_POLL_MS * G_TIME_SPAN_MILLISECOND);
        return true;
    }
    if (!error_is_retryable(problem) || retry->failures >= retry->max_failures)
        return false;

    retry->failures++;
    g_usleep((gulong)clock_backoff_ms(retry->failures) * G_TIME_SPAN_MILLISECOND);
    return true;
}

/* Waiting and trying again within one task, where no coordinator would do it: in a live query or a live write.
 *
 *     Retry retry = retry_new(timeout_ms, max_failures);
 *     while (!attempt(&problem)) {
 *         if (!retry_wait(&retry, problem))
 *             return fail;
 *         g_clear_error(&problem);
 *     }
 */
#pragma once

#include <stdint.h>

#include "common/base/error.h"

typedef struct {
    int64_t deadline_ms; /* for waiting out a rate limit */
    int64_t max_failures;
    int64_t failures;
} Retry;

/* Rate limits are waited out for `timeout_ms`, and spend none of the `max_failures` further attempts. */
Retry retry_new(int64_t timeout_ms, int64_t max_failures);

/* If `problem` is worth another attempt, sleeps until it is time for one and returns true. */
bool retry_wait(Retry *retry, const GError *problem);

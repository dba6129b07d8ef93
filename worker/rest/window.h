/* The watermark strategy for an API: from the checkpoint to now, in windows.
 *
 * We cannot know whether an API includes a window's ends, so each window starts one tick before the
 * last one ended, and publishing drops what was read twice. */
#pragma once

#include "worker/connector.h"

/* Checks a collection's `window`. */
bool window_check(const json_t *collection, GError **error);

/* As Strategy.batches. Each batch is an object of request variables. */
bool window_plan(Source *source, Plan *plan, GError **error);

/* Keeps the checkpoint from passing the API's own clock, given a Date header or NULL. */
void window_heed_clock(const json_t *collection, json_t *accumulator, const char *date);

/* Checks that a batch's highest watermarks can be a position, and respells epoch numbers as times. */
bool window_close(const json_t *collection, json_t *accumulator, GError **error);

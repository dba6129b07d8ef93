/* The watermark strategy for an API: from a position to now, in windows.
 *
 * A batch's spec has its window as `from` and `to`: times, or for a counter text. Either may be absent. We cannot
 * know whether an API includes a window's ends, so each request starts one tick early, and publishing drops what
 * was read twice. */
#pragma once

#include "worker/interface/connector.h"

extern const Setting WINDOW_SETTINGS[];

/* Checks a collection's `window`. */
bool window_check(const json_t *collection, GError **error);

/* What there is to read of one listing. */
typedef struct {
    const json_t *position; /* its checkpoint, or NULL */
    int64_t read_to_ms;     /* when that was last read, or 0 */
    const json_t *range;    /* or NULL */
    int64_t bound_ms;
} Span;

/* Appends to `batches` a copy of `base` for each window. */
bool window_plan(const json_t *collection, const Span *span, const json_t *base, json_t *batches, GError **error);

/* A copy of `base` for whatever changes between `bound_ms` and the time that it is read. */
json_t *window_closing(const json_t *collection, int64_t bound_ms, const json_t *base);

void window_set_variables(const json_t *collection, const json_t *spec, json_t *variables);

/* Appends to `added` what is to be read in place of a window that has more rows than the API gives: its two halves
 * or, given the watermark that an ascending listing has `reached`, the rest of it. */
bool window_split(const json_t *collection, const json_t *spec, const char *reached, json_t *added, GError **error);

/* Whether a watermark lies before the window. */
bool window_is_past(const json_t *collection, const json_t *spec, const char *watermark);

/* Keeps the checkpoint from passing a time, and from passing the API's own clock, given a Date header or NULL. */
void window_bound(const json_t *collection, Accumulator *accumulator, int64_t time_ms);
void window_heed_clock(const json_t *collection, Accumulator *accumulator, const char *date);

/* As Strategy.fold, for times in any spelling. */
void window_fold(const ConnectorContext *source, Accumulator *accumulator, const Row *row);

/* Checks that a batch's highest watermarks can be a position, and respells those that are not plain times. */
bool window_close(const json_t *collection, Accumulator *accumulator, GError **error);

/* Time windows: how a collection with a `watermark` asks an API for only what has changed.
 *
 * A run reads from the checkpoint up to the moment at which it was planned. `window.step` cuts that span into windows,
 * each of which is a batch, so that they can be read in parallel and retried one at a time. A request gets its window
 * as ${window.from} and ${window.to}. Three things widen what is asked for:
 *
 * - The lookback. A row may show up in the API some time after the stamp that it carries, so a run begins
 *   `window.lookback` before the checkpoint.
 * - Ticks. A format can show only whole ticks, such as seconds or days, so the span's start is rounded down to a tick
 *   and its end up.
 * - Unknown ends. Some APIs include the ends of a range and others do not, so each request starts one tick before its
 *   window. Rows on an edge may therefore be read twice, and publishing keeps one copy.
 *
 * For example, take a step of 1h, the default lookback of 10m, and a format that shows seconds. The checkpoint is
 * 09:00:00, the last run was planned at 09:30:00, and this one is planned at 12:15:00.5:
 *
 *   window               ${window.from}  ${window.to}
 *   08:50:00 - 10:30:00  08:49:59        10:30:00      what the last run has covered, and one step
 *   10:30:00 - 11:30:00  10:29:59        11:30:00
 *   11:30:00 - 12:15:01  11:29:59        12:15:01      ends on the first tick after the run was planned
 *
 * The first window is longer than a step, because what an earlier run has covered holds few new rows. Without that, a
 * source whose last change was a year ago would cost a year of windows in every run.
 *
 * A watermark that is a counter, such as an id, gets a single window. Its lookback is a count, and its tick is 1. With
 * the default lookback of 1000, a checkpoint of 5000 gives a ${window.from} of 3999.
 *
 * checkpoint.h has the other half of this: how the rows that were read become the next checkpoint. */
#pragma once

#include "worker/connectors/rest/listing_spec.h"
#include "worker/connectors/rest/settings.h"

/* Checks a collection's `window`, and that it fits the request. A failure is a config error about a setting. */
bool window_check(const RestSettings *settings, GError **error);

/* What there is to read of one listing. */
typedef struct {
    const json_t *watermarks; /* {field: value} from the listing's checkpoint; NULL if it has none */
    int64_t last_planned_ms;  /* when the last run that read the listing was planned; 0 if that is unknown */
    const char *range_from;   /* the option --from, or NULL */
    const char *range_to;     /* the option --to, or NULL */
    int64_t planned_ms;       /* when this run was planned, which is where it ends unless there is a `range_to` */
} WindowSpan;

/* Cuts `span` into windows, and appends to the array `specs` a copy of `base` for each. Fails with a config error if
 * an end of the span is neither a time nor a counter, or if `window.step` makes too many windows. */
bool window_plan(const RestSettings *settings, const WindowSpan *span, const ListingSpec *base, json_t *specs,
                 GError **error);

/* Appends to `specs` a copy of `base` for whatever changes between `planned_ms` and the moment at which it is read. */
void window_plan_closing(const RestSettings *settings, int64_t planned_ms, const ListingSpec *base, json_t *specs);

/* Sets ${window.from} and ${window.to} in `variables`, for the window of `spec`. An open edge leaves its variable
 * unset, except that a window which starts at a time always gets an end. */
void window_set_variables(const RestSettings *settings, const ListingSpec *spec, json_t *variables);

/* For a window that has more records than the API gives for one query: appends to `specs` what to read in its place.
 *
 * If the records came oldest first, pass the watermark of the last one as `reached`. What was read then stands, and one
 * spec is added for the rest of the window. Otherwise pass NULL, and the window's two halves are added.
 *
 * Fails with ERROR_PERMANENT if the request cannot express a narrower window, or the window is a single tick. */
bool window_split(const RestSettings *settings, const ListingSpec *spec, const char *reached, json_t *specs,
                  GError **error);

/* Whether `watermark` is older than anything that the window of `spec` asks for. */
bool window_starts_after(const RestSettings *settings, const ListingSpec *spec, const char *watermark);

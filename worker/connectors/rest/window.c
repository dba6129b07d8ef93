#include "worker/connectors/rest/window.h"

#include <string.h>

#include "common/base/watermark.h"
#include "worker/connectors/rest/template.h"
#include "worker/connectors/rest/time_format.h"

enum { MAX_WINDOWS = 50000 };

static const WindowEdge OPEN_EDGE = {.kind = WINDOW_EDGE_OPEN};

static WindowEdge time_edge(int64_t time_ms)
{
    return (WindowEdge){.kind = WINDOW_EDGE_TIME, .time_ms = time_ms};
}

/* Returns an edge that borrows `counter`, or an open edge if that is NULL. */
static WindowEdge counter_edge(const char *counter)
{
    if (!counter)
        return OPEN_EDGE;
    return (WindowEdge){.kind = WINDOW_EDGE_COUNTER, .counter = counter};
}

/* Appends to `specs` a copy of `base` that has the given window in place of its own. */
static void add_window(json_t *specs, const ListingSpec *base, WindowEdge from, WindowEdge to)
{
    ListingSpec spec = *base;
    spec.from = from;
    spec.to = to;
    json_array_append_new(specs, listing_spec_to_json(&spec));
}

/* Rounds down to a multiple of `unit`, also for a negative value, which C's division would round up. */
static int64_t round_down(int64_t value, int64_t unit)
{
    int64_t excess = (value % unit + unit) % unit;
    return value - excess;
}

/* Returns the first whole tick that is later than `time_ms`. */
static int64_t next_tick_after(const TimeFormat *format, int64_t time_ms)
{
    return round_down(time_ms, format->tick_ms) + format->tick_ms;
}

bool window_check(const RestSettings *settings, GError **error)
{
    const WindowSettings *window = &settings->window;
    if (!time_format_check(window, error))
        return false;

    Lookback lookback;
    if (!lookback_parse(window->lookback, &lookback, error))
        return false;

    g_auto(TimeFormat) format = time_format_of(window);
    if (window->start && !time_format_check_value(&format, window->start, "window.start", error))
        return false;

    const UsedVariables *uses = &settings->uses;
    if ((uses->window_from || uses->window_to) && json_array_size(settings->watermark) == 0)
        return fail_setting(error, "watermark",
                            "is missing, though the request uses a window. Name the field that the API filters on");

    if (window->step_ms == 0)
        return true;
    if (!uses->window_from || !uses->window_to)
        return fail_setting(error, "window.step", "needs both \"${window.from}\" and \"${window.to}\" in the request");
    if (!window->start || time_format_is_counter(&format, window->start))
        return fail_setting(error, "window.step", "needs a time in window.start, where the first window begins");
    return true;
}

/* Returns the lowest of the checkpoint's `watermarks` for the array of `fields`, newly allocated. Returns NULL if any
 * field has none, because nothing then says how far that field has been read. */
static char *find_lowest_watermark(const json_t *watermarks, const json_t *fields)
{
    g_autofree char *lowest = NULL;
    json_each (field, fields) {
        g_autofree char *watermark = json_scalar_text(json_get(watermarks, json_string_value(field)));
        if (!watermark)
            return NULL;

        if (!lowest || watermark_compare(watermark, lowest) < 0) {
            g_free(lowest);
            lowest = g_steal_pointer(&watermark);
        }
    }
    return g_steal_pointer(&lowest);
}

/* Returns `counter` less `amount`, newly allocated. Digits after a decimal point are dropped.
 *
 * An id may be too large for any integer type, so this subtracts digit by digit, as one does on paper. Few APIs take a
 * negative id, so the result stops at 0, unless the counter is negative already. */
static char *subtract_from_counter(const char *counter, int64_t amount)
{
    if (counter[0] == '-') {
        /* The limit leaves room to subtract the largest lookback without an overflow. */
        int64_t value = g_ascii_strtoll(counter, NULL, 10);
        return g_strdup_printf("%" G_GINT64_FORMAT, MAX(value, INT64_MIN / 2) - amount);
    }

    g_autofree char *digits = g_strndup(counter, strcspn(counter, "."));
    int64_t owed = amount; /* what is still to be subtracted, in units of the present digit */
    for (size_t place = strlen(digits); place > 0; place--) {
        int digit = g_ascii_digit_value(digits[place - 1]) - (int)(owed % 10);
        owed /= 10;
        if (digit < 0) {
            digit += 10;
            owed++;
        }
        digits[place - 1] = (char)('0' + digit);
    }

    const char *without_leading_zeros = digits + strspn(digits, "0");
    bool is_below_zero = owed > 0;
    if (is_below_zero || *without_leading_zeros == '\0')
        return g_strdup("0");
    return g_strdup(without_leading_zeros);
}

/* The two ends of a read, as the checkpoint, the options or the settings spell them. */
typedef struct {
    char *start;       /* NULL to read from the very beginning */
    const char *end;   /* NULL to read up to the moment of planning */
    Lookback lookback; /* zero unless `start` is from the checkpoint */
} ReadEnds;

static void read_ends_clear(ReadEnds *ends)
{
    g_free(ends->start);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ReadEnds, read_ends_clear)

/* Fills in `ends`, which starts out zeroed. A read starts at the checkpoint, or else at --from, or else at
 * `window.start`. Fails if an end is neither a time nor a counter. */
static bool find_read_ends(const RestSettings *settings, const WindowSpan *span, const TimeFormat *format,
                           ReadEnds *ends, GError **error)
{
    const char *start_origin = "watermark";
    ends->start = find_lowest_watermark(span->watermarks, settings->watermark);
    if (ends->start) {
        if (!lookback_parse(settings->window.lookback, &ends->lookback, error))
            return false;
    } else if (span->range_from) {
        start_origin = "--from";
        ends->start = g_strdup(span->range_from);
    } else {
        start_origin = "window.start";
        ends->start = g_strdup(settings->window.start);
    }
    ends->end = span->range_to;

    if (ends->start && !time_format_check_value(format, ends->start, start_origin, error))
        return false;
    if (ends->end && !time_format_check_value(format, ends->end, "--to", error))
        return false;
    return true;
}

/* Whether a read goes by a counter. Where the format does not say, the first end that the read has decides. */
static bool reads_by_counter(const TimeFormat *format, const ReadEnds *ends)
{
    if (format->kind == TIME_FORMAT_COUNTER)
        return true;
    if (ends->start)
        return time_format_is_counter(format, ends->start);
    return ends->end && time_format_is_counter(format, ends->end);
}

static void add_counter_window(const ReadEnds *ends, const ListingSpec *base, json_t *specs)
{
    /* Going back by one more than the lookback serves an API that leaves out the start of a range. */
    g_autofree char *from = NULL;
    if (ends->start)
        from = subtract_from_counter(ends->start, ends->lookback.count + 1);

    add_window(specs, base, counter_edge(from), counter_edge(ends->end));
}

/* The times that a read covers. */
typedef struct {
    int64_t start_ms;        /* with the lookback already taken off */
    int64_t end_ms;          /* a whole tick */
    int64_t last_planned_ms; /* earlier runs have covered everything up to here; 0 if that is unknown */
} TimeRange;

/* Cuts `range` into windows of `step_ms`, or with a step of 0 makes it one window, and appends a copy of `base` to
 * `specs` for each. All edges fall on whole ticks. Fails, and appends nothing, if there would be too many. */
static bool add_time_windows(const TimeRange *range, int64_t step_ms, int64_t tick_ms, const ListingSpec *base,
                             json_t *specs, GError **error)
{
    /* A checkpoint may lie in the future. The last tick is read even then, so that there is always a window. */
    int64_t from_ms = MIN(round_down(range->start_ms, tick_ms), range->end_ms - tick_ms);

    int64_t length_ms = range->end_ms - from_ms;
    if (step_ms > 0)
        length_ms = MAX(round_down(step_ms, tick_ms), tick_ms);

    /* What an earlier run has covered holds few new rows, so all of it joins the first window. */
    int64_t uncovered_from_ms = from_ms;
    if (range->last_planned_ms != 0)
        uncovered_from_ms = MAX(from_ms, round_down(range->last_planned_ms, tick_ms));
    int64_t to_ms = uncovered_from_ms + length_ms;

    if ((range->end_ms - to_ms) / length_ms >= MAX_WINDOWS)
        return fail_setting(error, "window.step", "makes more than %d windows. Make it longer", MAX_WINDOWS);

    while (from_ms < range->end_ms) {
        add_window(specs, base, time_edge(from_ms), time_edge(MIN(to_ms, range->end_ms)));
        from_ms = to_ms;
        to_ms += length_ms;
    }
    return true;
}

bool window_plan(const RestSettings *settings, const WindowSpan *span, const ListingSpec *base, json_t *specs,
                 GError **error)
{
    g_auto(TimeFormat) format = time_format_of(&settings->window);
    g_auto(ReadEnds) ends = {0};
    if (!find_read_ends(settings, span, &format, &ends, error))
        return false;

    if (reads_by_counter(&format, &ends)) {
        add_counter_window(&ends, base, specs);
        return true;
    }

    int64_t latest_ms = span->planned_ms;
    if (ends.end)
        time_format_read(&format, ends.end, &latest_ms);
    int64_t end_ms = next_tick_after(&format, latest_ms);

    /* With no start there is nothing to cut into steps, so one window reads everything up to the end. */
    int64_t start_ms;
    if (!ends.start || !time_format_read(&format, ends.start, &start_ms)) {
        add_window(specs, base, OPEN_EDGE, time_edge(end_ms));
        return true;
    }

    TimeRange range = {
        .start_ms = start_ms - ends.lookback.duration_ms,
        .end_ms = end_ms,
        .last_planned_ms = span->last_planned_ms,
    };
    return add_time_windows(&range, settings->window.step_ms, format.tick_ms, base, specs, error);
}

void window_plan_closing(const RestSettings *settings, int64_t planned_ms, const ListingSpec *base, json_t *specs)
{
    g_auto(TimeFormat) format = time_format_of(&settings->window);
    Lookback lookback;
    lookback_parse(settings->window.lookback, &lookback, NULL);

    int64_t from_ms = round_down(planned_ms - lookback.duration_ms, format.tick_ms);
    add_window(specs, base, time_edge(from_ms), OPEN_EDGE);
}

/* Returns the time at which a window ends. One with an open end must reach past the present by the API's clock, which
 * may differ from ours, so it ends a day from now. */
static int64_t find_end_ms(const ListingSpec *spec, const TimeFormat *format)
{
    if (spec->to.kind != WINDOW_EDGE_OPEN)
        return spec->to.time_ms;

    int64_t now_ms = g_get_real_time() / G_TIME_SPAN_MILLISECOND;
    return next_tick_after(format, now_ms + DAY_MS);
}

void window_set_variables(const RestSettings *settings, const ListingSpec *spec, json_t *variables)
{
    g_auto(TimeFormat) format = time_format_of(&settings->window);

    if (spec->from.kind == WINDOW_EDGE_TIME) {
        /* Starting one tick early serves an API that leaves out the start of a range. */
        int64_t from_ms = spec->from.time_ms - format.tick_ms;
        template_set_variable(variables, "window.from", time_format_spell_edge(&format, from_ms, WINDOW_SIDE_START));
    } else if (spec->from.kind == WINDOW_EDGE_COUNTER) {
        template_set_variable(variables, "window.from", json_string(spec->from.counter));
    }

    if (spec->from.kind == WINDOW_EDGE_TIME || spec->to.kind == WINDOW_EDGE_TIME) {
        int64_t to_ms = find_end_ms(spec, &format);
        template_set_variable(variables, "window.to", time_format_spell_edge(&format, to_ms, WINDOW_SIDE_END));
    } else if (spec->to.kind == WINDOW_EDGE_COUNTER) {
        template_set_variable(variables, "window.to", json_string(spec->to.counter));
    }
}

/* Whether the request can ask for a part of a window of times. Going on from the watermark `reached` needs only
 * ${window.from}. Halving, for which `reached` is NULL, needs ${window.to} as well. */
static bool can_split(const RestSettings *settings, const ListingSpec *spec, const TimeFormat *format,
                      const char *reached)
{
    if (!settings->uses.window_from)
        return false;
    if (reached)
        return !time_format_is_counter(format, reached);

    if (!settings->uses.window_to)
        return false;
    if (spec->from.kind == WINDOW_EDGE_OPEN)
        return spec->to.kind == WINDOW_EDGE_TIME;
    return spec->from.kind == WINDOW_EDGE_TIME;
}

bool window_split(const RestSettings *settings, const ListingSpec *spec, const char *reached, json_t *specs,
                  GError **error)
{
    g_auto(TimeFormat) format = time_format_of(&settings->window);
    if (!can_split(settings, spec, &format, reached))
        return fail(error, ERROR_PERMANENT,
                    "the listing cannot be split. That needs times in ${window.from}, and either ${window.to} or "
                    "page.order: oldest_first");

    /* An open start has a `time_ms` of 0, so such a window is halved as if it began in 1970. */
    int64_t cut_ms = spec->from.time_ms / 2 + find_end_ms(spec, &format) / 2;
    if (reached && !time_format_read(&format, reached, &cut_ms)) {
        /* The watermark is neither a counter nor a time, so this check fails and says why. */
        return time_format_check_value(&format, reached, "watermark", error);
    }
    cut_ms = round_down(cut_ms, format.tick_ms);

    if (cut_ms <= spec->from.time_ms) {
        g_autofree char *time = time_format_spell_utc(cut_ms);
        return fail(error, ERROR_PERMANENT,
                    "more records share the time %s than the API gives for one query. Narrow the request in another "
                    "way, as with for_each",
                    time);
    }

    /* Where the listing has reached the cut, the part before the cut has been read already. */
    if (!reached)
        add_window(specs, spec, spec->from, time_edge(cut_ms));
    add_window(specs, spec, time_edge(cut_ms), spec->to);
    return true;
}

bool window_starts_after(const RestSettings *settings, const ListingSpec *spec, const char *watermark)
{
    if (spec->from.kind == WINDOW_EDGE_OPEN)
        return false;
    if (spec->from.kind == WINDOW_EDGE_COUNTER)
        return watermark_compare(watermark, spec->from.counter) < 0;

    g_auto(TimeFormat) format = time_format_of(&settings->window);
    int64_t time_ms;
    if (!time_format_read(&format, watermark, &time_ms))
        return false;

    /* A request asks for one tick more than its window. */
    return time_ms < spec->from.time_ms - format.tick_ms;
}

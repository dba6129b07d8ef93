#include "worker/connectors/rest/window.h"

#include <curl/curl.h>

#include "common/base/watermark.h"
#include "common/protocol/accumulator.h"
#include "worker/connectors/rest/request.h"
#include "worker/connectors/rest/time_format.h"

enum { MAX_WINDOWS = 50000 };

/* As seconds this is the year 2001. A counter and a time cannot be told apart above it. */
static const char LEAST_EPOCH[] = "1000000000";

const Setting WINDOW_SETTINGS[] = {
    {"start", SETTING_TEXT, .identity = true, .help = "Where a first read begins: a date, a time or a number."},
    {"step", SETTING_DURATION, .min = 1000, .max = 36500 * DAY_MS,
     .help = "The length of one window. Each is a batch. Needs `start`, and `${window.to}` in the request."},
    {"format", SETTING_TEXT,
     .help = "How the API spells times: `rfc3339` (the default), `date`, `http`, `epoch_seconds`, `epoch_millis`, "
             "`epoch_micros`, or a pattern such as `%Y-%m-%d %H:%M`. `number` is for a counter."},
    {"zone", SETTING_TEXT, .help = "The time zone of dates, patterns, and times that name none. By default, UTC."},
    {"lookback", SETTING_TEXT,
     .help = "How far before the checkpoint to start: a duration for a time (default 10m), a count for a counter "
             "(default 1000)."},
    {"retention", SETTING_DURATION,
     .help = "How long a feed keeps its events. After a longer gap, its `backfill` runs again."},
    {},
};

/* For a collection that has been checked. */
static TimeFormat format_of(const json_t *collection)
{
    TimeFormat format;
    time_format_init(&format, json_get(collection, "window"), NULL);
    return format;
}

static bool is_counter(const char *text, const TimeFormat *format)
{
    if (watermark_kind(text) != WATERMARK_NUMBER)
        return false;
    return strcmp(format->name, "number") == 0 || (!*format->name && watermark_compare(text, LEAST_EPOCH) < 0);
}

static bool check_position(const char *text, const TimeFormat *format, const char *setting, GError **error)
{
    int64_t time_ms;
    bool counts = strcmp(format->name, "number") == 0;
    if (is_counter(text, format) || (!counts && time_format_read(format, text, &time_ms)))
        return true;
    if (watermark_kind(text) == WATERMARK_NUMBER)
        return fail_setting(error, "window.format", "must say what %s %s is: epoch_seconds, epoch_millis or number",
                            setting, text);
    return fail_setting(error, setting, "has \"%.100s\", which is not %s", text,
                        counts ? "a number" : "a number or a time as 2024-01-31T09:00:00Z");
}

bool window_check(const json_t *collection, GError **error)
{
    const json_t *window = json_get(collection, "window");
    const char *start = json_text(window, "start");
    g_auto(TimeFormat) format = {0};
    Lookback lookback;
    if (!time_format_init(&format, window, error) || !lookback_parse(json_text(window, "lookback"), &lookback, error) ||
        (start && !check_position(start, &format, "window.start", error)))
        return false;
    bool uses_from = request_uses(collection, "window.from"), uses_to = request_uses(collection, "window.to");
    if ((uses_from || uses_to) && !json_array_size(json_get(collection, "watermark")))
        return fail_setting(error, "watermark",
                            "is missing, though the request uses a window. Name the field that "
                            "the API filters on");
    if (!json_get(window, "step"))
        return true;
    if (!uses_from || !uses_to)
        return fail_setting(error, "window.step", "needs both \"${window.from}\" and \"${window.to}\" in the request");
    if (!start || is_counter(start, &format))
        return fail_setting(error, "window.step", "needs a time in window.start, where the first window begins");
    return true;
}

/* The lowest of the fields' positions; NULL if any has none. */
static char *lowest_position(const json_t *checkpoint, const json_t *fields)
{
    g_autofree char *lowest = NULL;
    json_each (field, fields) {
        g_autofree char *position =
            json_scalar_text(json_get(json_get(checkpoint, "watermark"), json_string_value(field)));
        if (!position)
            return NULL;
        if (!lowest || watermark_compare(position, lowest) < 0) {
            g_free(lowest);
            lowest = g_steal_pointer(&position);
        }
    }
    return g_steal_pointer(&lowest);
}

/* In decimal digits, since an id may be too large for any integer type. Few APIs take a negative id, so
 * a counter stops at 0 unless it is below that already. */
static char *count_back(const char *position, int64_t count)
{
    if (*position == '-')
        return g_strdup_printf("%" G_GINT64_FORMAT, MAX(g_ascii_strtoll(position, NULL, 10), INT64_MIN / 2) - count);
    g_autofree char *digits = g_strndup(position, strcspn(position, "."));
    for (size_t i = strlen(digits); i-- > 0;) {
        int digit = digits[i] - '0' - (int)(count % 10);
        digits[i] = (char)('0' + (digit + 10) % 10);
        count = count / 10 + (digit < 0);
    }
    const char *significant = digits + strspn(digits, "0");
    return g_strdup(count || !*significant ? "0" : significant);
}

static int64_t round_down(int64_t value, int64_t unit)
{
    return value - (value % unit + unit) % unit;
}

/* Takes over `from` and `to`, which may be NULL. */
static void add_window(json_t *batches, const json_t *base, json_t *from, json_t *to)
{
    json_t *spec = json_copy((json_t *)base);
    json_object_del(spec, "from");
    json_object_del(spec, "to");
    json_object_update_new(spec, json_pack("{so* so*}", "from", from, "to", to));
    json_array_append_new(batches, spec);
}

/* What an earlier run has read holds few rows that are new, so it is one window, however long. */
static bool add_windows(const json_t *collection, const Span *span, int64_t tick_ms, const int64_t edges_ms[2],
                        const json_t *base, json_t *batches, GError **error)
{
    int64_t end_ms = round_down(edges_ms[1], tick_ms) + tick_ms;
    int64_t from_ms = MIN(round_down(edges_ms[0], tick_ms), end_ms - tick_ms);
    int64_t step_ms = json_int(json_get(collection, "window"), "step") ?: end_ms - from_ms;
    step_ms = MAX(round_down(step_ms, tick_ms), tick_ms);
    int64_t to_ms = MAX(from_ms, span->read_to_ms ? round_down(span->read_to_ms, tick_ms) : from_ms) + step_ms;
    if ((end_ms - to_ms) / step_ms >= MAX_WINDOWS)
        return fail_setting(error, "window.step", "makes more than %d windows. Make it longer", MAX_WINDOWS);
    for (; from_ms < end_ms; from_ms = to_ms, to_ms += step_ms)
        add_window(batches, base, json_integer(from_ms), json_integer(MIN(to_ms, end_ms)));
    return true;
}

bool window_plan(const json_t *collection, const Span *span, const json_t *base, json_t *batches, GError **error)
{
    const json_t *window = json_get(collection, "window");
    g_auto(TimeFormat) format = format_of(collection);
    g_autofree char *position = lowest_position(span->position, json_get(collection, "watermark"));
    const char *start = position ?: json_text(span->range, "from") ?: json_text(window, "start");
    const char *end = json_text(span->range, "to");
    Lookback lookback = {0};
    if ((start && !check_position(start, &format, span->range ? "--from" : "watermark", error)) ||
        (end && !check_position(end, &format, "--to", error)) ||
        (position && !lookback_parse(json_text(window, "lookback"), &lookback, error)))
        return false;
    if (strcmp(format.name, "number") == 0 || is_counter(start ?: end ?: "", &format)) {
        g_autofree char *from = start ? count_back(start, lookback.count + 1) : NULL;
        add_window(batches, base, json_string(from), json_string(end));
        return true;
    }
    int64_t edges_ms[2] = {0, span->bound_ms};
    if (end)
        time_format_read(&format, end, &edges_ms[1]);
    if (start && time_format_read(&format, start, &edges_ms[0])) {
        edges_ms[0] -= lookback.duration_ms;
        return add_windows(collection, span, format.tick_ms, edges_ms, base, batches, error);
    }
    add_window(batches, base, NULL, json_integer(round_down(edges_ms[1], format.tick_ms) + format.tick_ms));
    return true;
}

json_t *window_closing(const json_t *collection, int64_t bound_ms, const json_t *base)
{
    g_auto(TimeFormat) format = format_of(collection);
    Lookback lookback;
    lookback_parse(json_text(json_get(collection, "window"), "lookback"), &lookback, NULL);
    json_t *spec = json_copy((json_t *)base);
    json_object_set_new(spec, "from", json_integer(round_down(bound_ms - lookback.duration_ms, format.tick_ms)));
    return spec;
}

/* A window with no end reaches past the moment at which it is read, by whatever clock. */
static int64_t end_of(const json_t *spec, const TimeFormat *format)
{
    return json_get(spec, "to") ? json_int(spec, "to")
                                : round_down(g_get_real_time() / 1000 + DAY_MS, format->tick_ms) + format->tick_ms;
}

void window_set_variables(const json_t *collection, const json_t *spec, json_t *variables)
{
    g_auto(TimeFormat) format = format_of(collection);
    json_t *from = json_get(spec, "from"), *to = json_get(spec, "to");
    if (json_is_integer(from))
        json_object_set_new(variables, "window.from",
                            time_format_spell(&format, json_integer_value(from) - format.tick_ms, -1));
    else
        json_object_set(variables, "window.from", from);
    if (json_is_integer(to) || json_is_integer(from))
        json_object_set_new(variables, "window.to", time_format_spell(&format, end_of(spec, &format), 1));
    else
        json_object_set(variables, "window.to", to);
}

bool window_split(const json_t *collection, const json_t *spec, const char *reached, json_t *added, GError **error)
{
    g_auto(TimeFormat) format = format_of(collection);
    json_t *from = json_get(spec, "from"), *to = json_get(spec, "to");
    bool has_variables = request_uses(collection, "window.from") && (reached || request_uses(collection, "window.to"));
    bool has_times = reached ? !is_counter(reached, &format) : !json_is_string(from) && (from || json_is_integer(to));
    if (!has_variables || !has_times)
        return fail(error, ERROR_PERMANENT,
                    "the listing cannot be split. That needs times in ${window.from}, and either ${window.to} or "
                    "page.order: oldest_first");
    int64_t middle_ms = json_integer_value(from) / 2 + end_of(spec, &format) / 2;
    if (reached && !time_format_read(&format, reached, &middle_ms))
        return check_position(reached, &format, "watermark", error);
    middle_ms = round_down(middle_ms, format.tick_ms);
    if (middle_ms <= json_integer_value(from)) {
        g_autofree char *time = time_spell_position(middle_ms);
        return fail(error, ERROR_PERMANENT,
                    "more records share the time %s than the API gives for one query. Narrow the request in another "
                    "way, as with for_each",
                    time);
    }
    if (!reached)
        add_window(added, spec, json_incref(from), json_integer(middle_ms));
    add_window(added, spec, json_integer(middle_ms), json_incref(to));
    return true;
}

bool window_is_past(const json_t *collection, const json_t *spec, const char *watermark)
{
    g_auto(TimeFormat) format = format_of(collection);
    int64_t time_ms;
    if (json_text(spec, "from"))
        return watermark_compare(watermark, json_text(spec, "from")) < 0;
    return json_get(spec, "from") && time_format_read(&format, watermark, &time_ms) &&
           time_ms < json_int(spec, "from") - format.tick_ms;
}

void window_bound(const json_t *collection, Accumulator *accumulator, int64_t time_ms)
{
    g_autofree char *bound = time_spell_position(time_ms);
    json_each (field, json_get(collection, "watermark"))
        accumulator_lower_bound(accumulator, json_string_value(field), bound);
}

void window_heed_clock(const json_t *collection, Accumulator *accumulator, const char *date)
{
    time_t now_s = date ? curl_getdate(date, NULL) : -1;
    if (now_s > 0)
        window_bound(collection, accumulator, now_s * SECOND_MS);
}

/* `text` as a time in UTC, newly allocated; NULL if it is no time. */
static char *respell(const json_t *collection, const char *text)
{
    g_auto(TimeFormat) format = format_of(collection);
    int64_t time_ms;
    return time_format_read(&format, text, &time_ms) ? time_spell_position(time_ms) : NULL;
}

void window_fold(const ConnectorContext *source, Accumulator *accumulator, const Row *row)
{
    json_each (field, row->watermarks ? json_get(source->settings, "watermark") : NULL) {
        const char *text = row->watermarks[field_index];
        g_autofree char *time = text && watermark_kind(text) == WATERMARK_TEXT ? respell(source->settings, text) : NULL;
        if (text)
            accumulator_raise_watermark(accumulator, json_string_value(field), time ?: text);
    }
}

bool window_close(const json_t *collection, Accumulator *accumulator, GError **error)
{
    g_auto(TimeFormat) format = format_of(collection);
    json_each_member (field, highest, accumulator->watermarks) {
        const char *text = json_string_value(highest);
        if (!check_position(text, &format, "watermark", error))
            return false;
        g_autofree char *time =
            watermark_kind(text) == WATERMARK_NUMBER || format.has_zone ? respell(collection, text) : NULL;
        if (time)
            json_string_set(highest, time);
    }
    return true;
}

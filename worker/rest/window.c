#include "worker/rest/window.h"

#include <curl/curl.h>

#include "common/accumulator.h"
#include "common/watermark.h"
#include "worker/rest/request.h"

enum { MAX_WINDOWS = 50000 };

/* The years 1 to 9999. */
static const int64_t EARLIEST_MS = -62135596800000, LATEST_MS = 253402300799000;

/* As seconds this is the year 2001. A counter and a time cannot be told apart above it. */
static const char LEAST_EPOCH[] = "1000000000";

static const char *format_of(const json_t *collection)
{
    return json_text(json_get(collection, "window"), "format") ?: "";
}

static int64_t epoch_unit_ms(const char *format)
{
    return strcmp(format, "epoch_seconds") == 0 ? SECOND_MS : strcmp(format, "epoch_millis") == 0;
}

/* GLib does not pad %Y, so the year is written as its century and the rest. */
static char *spell(int64_t time_ms, const char *clock)
{
    g_autoptr(GDateTime) epoch = g_date_time_new_from_unix_utc(0);
    g_autoptr(GDateTime) time =
        g_date_time_add(epoch, CLAMP(time_ms, EARLIEST_MS, LATEST_MS) * G_TIME_SPAN_MILLISECOND);
    g_autofree char *pattern = g_strconcat("%C%y-%m-%d", clock, NULL);
    return g_date_time_format(time, pattern);
}

/* A time in a checkpoint, to the millisecond. */
static char *spell_position(int64_t time_ms)
{
    return spell(time_ms, time_ms % SECOND_MS ? "T%T.%fZ" : "T%TZ");
}

/* A window's end in a request. Takes whole ticks. */
static json_t *spell_edge(int64_t time_ms, const char *format)
{
    int64_t unit_ms = epoch_unit_ms(format);
    if (unit_ms)
        return json_sprintf("%" G_GINT64_FORMAT, MAX(time_ms, 0) / unit_ms);
    g_autofree char *text = spell(time_ms, strcmp(format, "date") == 0 ? "" : "T%TZ");
    return json_string(text);
}

/* Reads an ISO 8601 time, or an epoch number where the format is one. Rounds down. */
static bool read_time(const char *text, const char *format, int64_t *time_ms)
{
    int64_t unit_ms = epoch_unit_ms(format);
    if (unit_ms && watermark_kind(text) == WATERMARK_NUMBER) {
        *time_ms = CLAMP(g_ascii_strtoll(text, NULL, 10), 0, LATEST_MS / unit_ms) * unit_ms;
        return true;
    }
    g_autoptr(GDateTime) time = watermark_parse_time(text);
    if (time)
        *time_ms = g_date_time_to_unix(time) * SECOND_MS + g_date_time_get_microsecond(time) / 1000;
    return time != NULL;
}

static bool is_counter(const char *text, const char *format)
{
    if (watermark_kind(text) != WATERMARK_NUMBER)
        return false;
    return strcmp(format, "number") == 0 || (!*format && watermark_compare(text, LEAST_EPOCH) < 0);
}

static bool check_position(const char *text, const char *format, const char *setting, GError **error)
{
    int64_t time_ms;
    if (is_counter(text, format) || (strcmp(format, "number") != 0 && read_time(text, format, &time_ms)))
        return true;
    if (watermark_kind(text) == WATERMARK_NUMBER)
        return fail_setting(error, "window.format", "must say what %s %s is: epoch_seconds, epoch_millis or number",
                            setting, text);
    return fail_setting(error, setting, "has \"%.100s\", which is not %s", text,
                        strcmp(format, "number") == 0 ? "a number" : "a number or a time as 2024-01-31T09:00:00Z");
}

bool window_check(const json_t *collection, GError **error)
{
    const json_t *window = json_get(collection, "window");
    const char *start = json_text(window, "start");
    Lookback lookback;
    if (!lookback_parse(json_text(window, "lookback"), &lookback, error) ||
        (start && !check_position(start, format_of(collection), "window.start", error)))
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
    if (!start || is_counter(start, format_of(collection)))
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

static void plan_counter(const char *position, int64_t lookback, Plan *plan)
{
    g_autofree char *from = count_back(position, lookback + 1);
    json_array_append_new(plan->batches, json_pack("{ss}", "window.from", from));
}

static int64_t round_down(int64_t value, int64_t unit)
{
    return value - (value % unit + unit) % unit;
}

static bool plan_windows(const json_t *collection, int64_t from_ms, int64_t bound_ms, Plan *plan, GError **error)
{
    const char *format = format_of(collection);
    int64_t tick_ms = strcmp(format, "date") == 0 ? DAY_MS : SECOND_MS;
    int64_t end_ms = round_down(bound_ms, tick_ms) + tick_ms;
    from_ms = MIN(round_down(from_ms, tick_ms), end_ms - tick_ms);
    int64_t step_ms = json_int(json_get(collection, "window"), "step") ?: end_ms - from_ms;
    step_ms = MAX(round_down(step_ms, tick_ms), tick_ms);
    if ((end_ms - from_ms) / step_ms > MAX_WINDOWS)
        return fail_setting(error, "window.step", "makes more than %d windows. Make it longer", MAX_WINDOWS);
    for (; from_ms < end_ms; from_ms += step_ms)
        json_array_append_new(plan->batches,
                              json_pack("{so so}", "window.from", spell_edge(from_ms - tick_ms, format), "window.to",
                                        spell_edge(MIN(from_ms + step_ms, end_ms), format)));
    plan->overlaps = true;
    return true;
}

static void lower_bounds(const json_t *collection, json_t *accumulator, int64_t time_ms)
{
    g_autofree char *bound = spell_position(time_ms);
    json_each (field, json_get(collection, "watermark"))
        accumulator_lower_bound(accumulator, json_string_value(field), bound);
}

bool window_plan(Source *source, Plan *plan, GError **error)
{
    const json_t *collection = source->settings, *window = json_get(collection, "window");
    const json_t *fields = json_get(collection, "watermark");
    const char *format = format_of(collection);
    plan->format = ROWS_JSON;
    if (!json_array_size(fields))
        return json_array_append_new(plan->batches, json_object()) == 0;

    int64_t bound_ms = g_get_real_time() / 1000;
    lower_bounds(collection, plan->accumulator, bound_ms);
    g_autofree char *address =
        g_strndup(json_text(source->connection, "url"), strcspn(json_text(source->connection, "url"), "?"));
    bool restarts =
        source_restart_if_changed(source, plan, address, "The API's address has changed, so all rows were read.");

    g_autofree char *position = restarts ? NULL : lowest_position(source->checkpoint, fields);
    Lookback lookback = {0};
    if (position && (!check_position(position, format, "watermark", error) ||
                     !lookback_parse(json_text(window, "lookback"), &lookback, error)))
        return false;
    const char *start = position ?: json_text(window, "start");
    int64_t start_ms;
    if (start && read_time(start, format, &start_ms))
        return plan_windows(collection, start_ms - lookback.duration_ms, bound_ms, plan, error);
    if (start) {
        plan_counter(start, lookback.count, plan);
        return true;
    }
    /* With no start, the first read is one window that has only an end. */
    if (!plan_windows(collection, bound_ms, bound_ms, plan, error))
        return false;
    json_t *only = json_array_get(plan->batches, 0);
    json_object_del(only, "window.from");
    if (strcmp(format, "number") == 0)
        json_object_del(only, "window.to");
    return true;
}

void window_heed_clock(const json_t *collection, json_t *accumulator, const char *date)
{
    time_t now_s = date ? curl_getdate(date, NULL) : -1;
    if (now_s > 0)
        lower_bounds(collection, accumulator, now_s * SECOND_MS);
}

bool window_close(const json_t *collection, json_t *accumulator, GError **error)
{
    const char *format = format_of(collection);
    json_each_member (field, highest, json_get(accumulator, "watermark")) {
        const char *text = json_string_value(highest);
        int64_t time_ms;
        if (!check_position(text, format, "watermark", error))
            return false;
        if (watermark_kind(text) == WATERMARK_NUMBER && read_time(text, format, &time_ms)) {
            g_autofree char *time = spell_position(time_ms);
            json_string_set(highest, time);
        }
    }
    return true;
}

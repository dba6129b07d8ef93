#include "worker/connectors/rest/checkpoint.h"

#include <curl/curl.h>

#include "common/base/watermark.h"
#include "common/protocol/accumulator.h"
#include "worker/connectors/rest/time_format.h"

/* Returns the time in a checkpoint's `read_to`, rounded down to a second, or 0 if there is none. */
static int64_t decode_planned_ms(const json_t *json)
{
    const char *text = json_text(json, "read_to");
    if (!text)
        return 0;

    g_autoptr(GDateTime) time = watermark_parse_time(text);
    if (!time)
        return 0;
    return g_date_time_to_unix(time) * SECOND_MS;
}

RestCheckpoint rest_checkpoint_decode(const json_t *json)
{
    return (RestCheckpoint){
        .watermarks = json_get(json, "watermark"),
        .resume = json_get(json, "resume"),
        .planned_ms = decode_planned_ms(json),
        /* Every run stores `source`, through source_restart_if_changed(). */
        .is_from_run = json_get(json, "source") != NULL,
    };
}

void rest_checkpoint_set_planned(const RestSettings *settings, Accumulator *accumulator, int64_t planned_ms)
{
    g_autofree char *planned = time_format_spell_utc(planned_ms);
    json_object_set_new(accumulator->state, "read_to", json_string(planned));
    rest_checkpoint_cap(settings, accumulator, planned_ms);
}

void rest_checkpoint_set_resume(Accumulator *accumulator, json_t *resume)
{
    json_object_set_new(accumulator->state, "resume", resume);
}

void rest_checkpoint_cap(const RestSettings *settings, Accumulator *accumulator, int64_t time_ms)
{
    g_autofree char *bound = time_format_spell_utc(time_ms);
    json_each (field, settings->watermark)
        accumulator_lower_bound(accumulator, json_string_value(field), bound);
}

void rest_checkpoint_cap_at_api_clock(const RestSettings *settings, Accumulator *accumulator, const char *date)
{
    if (!date)
        return;

    time_t api_time_s = curl_getdate(date, NULL);
    if (api_time_s > 0)
        rest_checkpoint_cap(settings, accumulator, api_time_s * SECOND_MS);
}

/* Returns `watermark` as ISO 8601 in UTC, newly allocated, or NULL if it is no time. */
static char *convert_to_utc(const TimeFormat *format, const char *watermark)
{
    int64_t time_ms;
    if (!time_format_read(format, watermark, &time_ms))
        return NULL;
    return time_format_spell_utc(time_ms);
}

/* Raises a field's watermark by a value that is neither a number nor ISO 8601. A time such as "10.03.2024" does not
 * sort by its bytes, so it is converted before it is compared. A value that is no time at all is kept as it is, and
 * rest_checkpoint_finish_batch() reports it. */
static void raise_text_watermark(const ConnectorContext *source, Accumulator *accumulator, const char *field,
                                 const char *watermark)
{
    WindowSettings window = rest_settings_decode_window(source->settings);
    g_auto(TimeFormat) format = time_format_of(&window);
    g_autofree char *utc = convert_to_utc(&format, watermark);
    accumulator_raise_watermark(accumulator, field, utc ?: watermark);
}

void rest_checkpoint_fold(const ConnectorContext *source, Accumulator *accumulator, const Row *row)
{
    if (!row->watermarks)
        return;

    const json_t *fields = json_get(source->settings, "watermark");
    json_each (field, fields) {
        const char *watermark = row->watermarks[field_index];
        if (!watermark)
            continue;

        /* Numbers and ISO 8601 times compare as they are, so only the highest is converted, when the batch ends. */
        if (watermark_kind(watermark) == WATERMARK_TEXT)
            raise_text_watermark(source, accumulator, json_string_value(field), watermark);
        else
            accumulator_raise_watermark(accumulator, json_string_value(field), watermark);
    }
}

bool rest_checkpoint_finish_batch(const RestSettings *settings, Accumulator *accumulator, GError **error)
{
    g_auto(TimeFormat) format = time_format_of(&settings->window);
    json_each_member (field, highest, accumulator->watermarks) {
        const char *watermark = json_string_value(highest);
        if (!time_format_check_value(&format, watermark, "watermark", error))
            return false;

        /* With no `window.zone`, an ISO 8601 time stays as the API gave it, and so keeps all of its digits. */
        if (watermark_kind(watermark) != WATERMARK_NUMBER && !format.has_zone)
            continue;

        /* A counter has no time, and stays as it is too. */
        g_autofree char *utc = convert_to_utc(&format, watermark);
        if (utc)
            json_string_set(highest, utc);
    }
    return true;
}

#include "worker/connectors/rest/feed.h"

#include "common/base/watermark.h"
#include "common/protocol/accumulator.h"
#include "worker/connectors/rest/checkpoint.h"
#include "worker/connectors/rest/time_format.h"

/* Returns the path to the position in the response to `resume.initial`, which the caller frees. */
static Path *parse_initial_value_path(const ResumeSettings *resume, GError **error)
{
    return path_parse(resume->initial_value, PATH_BODY, "resume.initial.value", error);
}

static bool check_resume(const RestSettings *settings, json_t *secrets, GError **error)
{
    const ResumeSettings *resume = &settings->resume;
    if ((resume->url && resume->value) || (!resume->url && !resume->value))
        return fail_setting(error, "resume", "must have one of url and value");
    if (resume->value && !settings->uses.resume)
        return fail_setting(error, "resume.value", "needs \"${resume}\" in the request, or as page.first");
    if (settings->uses.window_from || settings->uses.window_to)
        return fail_setting(error, "resume", "cannot stand beside a window in the request. Remove one of the two");

    if (!resume->has_initial)
        return true;
    url_collect_secrets(resume->initial_request.path, secrets);
    g_autoptr(Path) value_path = parse_initial_value_path(resume, error);
    return value_path != NULL;
}

/* Whether the feed's present position is known without reading it: from the API or, for a watermark, the clock. */
static bool can_find_present_position(const RestSettings *settings)
{
    if (settings->resume.is_set)
        return settings->resume.has_initial;
    return settings->watermark != NULL;
}

bool feed_check(const RestSettings *settings, json_t *secrets, GError **error)
{
    if (settings->resume.is_set && !check_resume(settings, secrets, error))
        return false;

    if (settings->has_backfill && !can_find_present_position(settings))
        return fail_setting(error, "backfill",
                            "needs a watermark of times, or resume.initial, so that the feed's position can be noted "
                            "before the backfill runs");
    if (settings->has_backfill && settings->for_each)
        return fail_setting(error, "backfill", "cannot stand beside for_each. Remove one of the two");
    if (settings->window.has_retention && !settings->has_backfill)
        return fail_setting(error, "window.retention",
                            "needs a backfill, which runs when the feed has gone unread for longer than this");
    return true;
}

json_t *feed_fetch_initial_position(const ConnectorContext *source, const RestSettings *settings, GError **error)
{
    g_autoptr(Api) api = api_new(source, REST_SILENCE_S);
    g_autofree char *base_url = api_base_url(api, error);
    if (!base_url)
        return NULL;

    g_auto(RestRequest) request = {0};
    if (!request_build(&request, &settings->resume.initial_request, base_url, NULL, NULL, error))
        return NULL;

    g_autoptr(Path) value_path = parse_initial_value_path(&settings->resume, NULL);
    g_auto(JsonValue) position = {0};
    if (!request_fetch_value(api, &request, value_path, false, &position, error))
        return NULL;

    if (!position.text || !g_utf8_validate(position.text, -1, NULL)) {
        error_set_setting(error, "resume.initial.value", "points at no value in the answer");
        return NULL;
    }
    return source_seal(source, position.text, SEAL_IF_SECRET);
}

bool feed_has_dropped_events(const RestSettings *settings, int64_t last_planned_ms, int64_t planned_ms)
{
    const WindowSettings *window = &settings->window;
    if (!window->has_retention || last_planned_ms == 0)
        return false;

    /* A run also needs the events within its lookback. Only half the retention is allowed for those, because a longer
     * lookback would otherwise have every run start a backfill. */
    Lookback lookback;
    lookback_parse(window->lookback, &lookback, NULL);
    int64_t lookback_ms = MIN(lookback.duration_ms, window->retention_ms / 2);

    int64_t unread_ms = planned_ms - last_planned_ms;
    return unread_ms + lookback_ms > window->retention_ms;
}

bool feed_plan_backfill(const ConnectorContext *source, const RestSettings *settings, int64_t planned_ms, Plan *plan,
                        GError **error)
{
    /* The old checkpoint is dropped. The feed itself reads no row, which must not be taken for an empty source. */
    plan->runs_backfill = true;
    plan->ignores_checkpoint = true;
    plan->accumulator->is_partial = true;

    if (settings->resume.is_set) {
        json_t *position = feed_fetch_initial_position(source, settings, error);
        if (!position)
            return false;
        rest_checkpoint_set_resume(plan->accumulator, position);
        return true;
    }

    g_autofree char *now = time_format_spell_utc(planned_ms);
    json_each (field, settings->watermark)
        accumulator_raise_watermark(plan->accumulator, json_string_value(field), now);
    return true;
}

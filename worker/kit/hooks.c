#include "worker/kit/hooks.h"

#include "common/clock.h"
#include "common/error.h"
#include "worker/format/json_text.h"
#include "worker/kit/call.h"
#include "worker/kit/reading.h"

static char *ask_for_text(Source *source, const char *hook, const char *member, const char *otherwise, GError **error)
{
    json_auto_t *done = call_hook(source, &(Call){hook}, error);
    return done ? json_text_unquote(json_text(done, member)) ?: g_strdup(otherwise) : NULL;
}

static char *ping(Source *source, GError **error)
{
    return ask_for_text(source, "ping", "detail", "it answered", error);
}

static char *peek(Source *source, int64_t *wait_ms, GError **error)
{
    return ask_for_text(source, "peek", "mark", "", error);
}

static json_t *discover(Source *source, GError **error)
{
    json_auto_t *done = call_hook(source, &(Call){"discover"}, error);
    json_auto_t *names = json_text_parse(done, "tables");
    json_auto_t *tables = json_array();
    json_each (name, names)
        if (json_is_string(name))
            json_array_append_new(tables,
                                  json_pack("{sO sO s{sO}}", "name", name, "label", name, "settings", "table", name));
    if (done && (!json_is_array(names) || json_array_size(tables) != json_array_size(names)))
        error_set(error, ERROR_PERMANENT, "discover must give tables, a list of names");
    else if (done)
        return g_steal_pointer(&tables);
    return NULL;
}

static json_t *subscribe(Source *source, const char *verb, const json_t *last, GError **error)
{
    json_auto_t *members = json_object();
    json_text_put_value(members, "url", json_incref(json_get(source->settings, "arrival_url")));
    json_text_put_value(members, "secret", json_incref(json_get(source->settings, "arrival_secret")));
    json_text_put(members, "subscription", json_text(last, "subscription"));
    json_auto_t *done = call_hook(source, &(Call){verb, members}, error);
    json_auto_t *lasts_ms = json_text_parse(done, "expires_in_ms");
    return done ? json_pack("{ss sI}", "subscription", json_text(done, "subscription") ?: json_text(last, "subscription") ?: "null", "renew_ms",
                            (json_int_t)(lasts_ms ? CLAMP(json_number_value(lasts_ms) / 2, 0, DAY_MS) : DAY_MS)) : NULL;
}

const Connector KIT_HOOKS = {
    .strategy = {.batches = reading_plan, .fold = connector_fold_watermarks, .merge = reading_merge},
    .ping = ping,
    .discover = discover,
    .read = reading_read,
    .peek = peek,
    .subscribe = subscribe,
};

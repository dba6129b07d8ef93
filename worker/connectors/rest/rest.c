#include "worker/connectors/rest/rest.h"

#include "worker/connectors/rest/added_fields.h"
#include "worker/connectors/rest/listing.h"
#include "worker/connectors/rest/pager.h"
#include "worker/connectors/rest/plan.h"
#include "worker/connectors/rest/request.h"
#include "worker/connectors/rest/window.h"
#include "worker/connectors/rest/write.h"
#include <string.h>

static const Setting CONNECTION[] = {API_SETTINGS("5m"), {"auth", SETTING_GROUP, .members = AUTH_SETTINGS}, {}};

static const Setting COLLECTION[] = {
    {"request", SETTING_GROUP, .members = REQUEST_SETTINGS},
    {"records", SETTING_TEXT, .default_value = "body", .identity = true, .help = "A path to the list of records."},
    {"page", SETTING_GROUP, .members = PAGE_SETTINGS},
    {"window", SETTING_GROUP, .members = WINDOW_SETTINGS},
    {"resume", SETTING_GROUP, .members = RESUME_SETTINGS, .is_optional = true},
    {"for_each", SETTING_ANY,
     .help = "A list of maps, or a collection's name. The request is made for each item or row, as `${parent.NAME}`."},
    {"add", SETTING_PAIRS, .help = "Fields to add to each record, as `{team: parent.team, at: record.meta.updated}`."},
    {"tree", SETTING_GROUP, .members = TREE_SETTINGS, .is_optional = true},
    {"backfill", SETTING_TEXT, .help = "For a feed of events, the collection that lists what there was before them."},
    {"filters", SETTING_PAIRS,
     .help = "For live queries: by field, the parameter that asks for the rows where it has one value."},
    RULES_SETTING,
    {},
};

static bool check_collection(const json_t *collection, json_t *secrets, GError **error)
{
    g_autoptr(Rules) rules = rules_new(collection, NULL, error);
    return rules && request_check(collection, secrets, error) && pages_check(collection, error) &&
           pager_check(collection, error) && window_check(collection, error) &&
           rest_plan_check(collection, secrets, error);
}

static char *ping(ConnectorContext *source, GError **error)
{
    g_autoptr(Api) api = api_new(source, REST_SILENCE_S);
    g_autofree char *base = api_base(api, error);
    if (!base)
        return NULL;
    g_autoptr(GError) problem = NULL;
    /* Many an API has nothing at its base address. That it says so shows that it is there. */
    if (!api_call(api, &(HttpCall){.url = base}, &(ApiReader){0}, &problem) &&
        !(http_status(api_http(api)) / 100 == 4 && error_is(problem, ERROR_PERMANENT))) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return NULL;
    }
    return g_strdup_printf("GET %s answered %ld", base, http_status(api_http(api)));
}

static char *probe(ConnectorContext *source, GError **error)
{
    json_auto_t *spec = rest_plan_sample(source, error);
    return !spec ? NULL : json_is_null(spec) ? g_strdup("for_each has no item") : listing_probe(source, spec, error);
}

static bool read_batch(ConnectorContext *source, Batch *batch, GError **error)
{
    return rest_plan_check_address(source, batch, error) && listing_read(source, batch, error);
}

static void narrow(json_t *settings, const json_t *query, json_t *pushed)
{
    json_t *request = json_get(settings, "request");
    json_each (condition, json_get(query, "where")) {
        const char *parameter = json_text(json_get(settings, "filters"), json_text(condition, "field"));
        if (!parameter || !json_text_is(condition, "op", "=") || strstr(json_text(condition, "value"), "${") ||
            json_get(json_get(request, "query"), parameter))
            continue;
        json_object_update_missing_new(request, json_pack("{s{}}", "query"));
        json_object_set(json_get(request, "query"), parameter, json_get(condition, "value"));
        json_array_append(pushed, json_get(condition, "phrase"));
    }
}

const Connector REST_CONNECTOR = {
    .spec = {"rest", "An HTTP API that answers in JSON.", CONNECTION, COLLECTION, api_check_connection,
             check_collection, api_needs_coordinator,
             .capabilities = CAN_READ | CAN_BATCHES | CAN_WATERMARK | CAN_CHECKPOINT | CAN_FILTER | CAN_COUNT |
                             CAN_EVALUATE | CAN_WRITE | CAN_REMOVE | CAN_REMOVE_ALL,
             .target_settings = REST_TARGET_SETTINGS, .check_target = rest_check_target},
    .inspect = &(const InspectOps){.ping = ping, .probe = probe},
    .read = &(const ReadOps){.batches = rest_plan, .read = read_batch, .fold = window_fold},
    .write = &(const WriteOps){.write = rest_write, .remove_all = rest_remove_all},
    .query = &(const QueryOps){.narrow = narrow},
};

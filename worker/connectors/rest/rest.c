#include "worker/connectors/rest/rest.h"

#include <string.h>

#include "worker/connectors/rest/checkpoint.h"
#include "worker/connectors/rest/feed.h"
#include "worker/connectors/rest/items.h"
#include "worker/connectors/rest/page_reader.h"
#include "worker/connectors/rest/pager.h"
#include "worker/connectors/rest/plan.h"
#include "worker/connectors/rest/read.h"
#include "worker/connectors/rest/request_check.h"
#include "worker/connectors/rest/target_check.h"
#include "worker/connectors/rest/target_settings.h"
#include "worker/connectors/rest/window.h"
#include "worker/connectors/rest/write.h"
#include "worker/query/query.h"

static const Setting REST_CONNECTION_SETTINGS[] = {
    API_SETTINGS("5m"),
    {"auth", SETTING_GROUP, .members = AUTH_SETTINGS},
    {},
};

/* Checks what the table of settings cannot: that the paths parse, and that the settings make sense together. Adds the
 * secrets that are only a part of a setting's value to the array `secrets`. */
static bool check_collection(const json_t *collection, json_t *secrets, GError **error)
{
    g_autoptr(Rules) rules = rules_new(collection, NULL, error);
    if (!rules)
        return false;

    RestSettings settings = rest_settings_decode(collection);
    if (!request_check(&settings, secrets, error))
        return false;
    if (!page_reader_check(&settings, error))
        return false;
    if (!pager_check(&settings, error))
        return false;
    if (!window_check(&settings, error))
        return false;
    if (!items_check(&settings, error))
        return false;
    return feed_check(&settings, secrets, error);
}

/* Requests the connection's base address, and returns a line about the answer, newly allocated. */
static char *ping(ConnectorContext *source, GError **error)
{
    g_autoptr(Api) api = api_new(source, REST_SILENCE_S);
    g_autofree char *base_url = api_base_url(api, error);
    if (!base_url)
        return NULL;

    HttpCall call = {.url = base_url};
    ApiReader ignore_body = {0};
    g_autoptr(GError) cause = NULL;
    bool has_succeeded = api_call(api, &call, &ignore_body, &cause);
    long status = http_status(api_http(api));

    /* Many an API has nothing at its base address, and a 4xx that says so shows that it is there. Refused credentials
     * and throttling are 4xx too, but their errors have other classes, and still fail. */
    if (!has_succeeded) {
        bool is_plain_4xx = status / 100 == 4 && error_is(cause, ERROR_PERMANENT);
        if (!is_plain_4xx) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return NULL;
        }
    }
    return g_strdup_printf("GET %s answered %ld", base_url, status);
}

/* Makes the first request of a collection's first run, and returns lines about it, newly allocated. */
static char *probe(ConnectorContext *source, GError **error)
{
    json_auto_t *specs = rest_plan_first_listing(source, error);
    if (!specs)
        return NULL;
    if (json_array_size(specs) == 0)
        return g_strdup("for_each has no item");
    return rest_read_first_page(source, json_array_get(specs, 0), error);
}

static bool read_batch(ConnectorContext *source, Batch *batch, GError **error)
{
    if (!rest_plan_check_address(source, batch, error))
        return false;
    return rest_read_batch(source, batch, error);
}

/* Lets the API do some of a live query's filtering. For each condition of the form field = value whose field is in
 * `filters`, adds a parameter to `request.query` in `settings`, and the condition's phrase to the array `pushed`. */
static void narrow(json_t *settings, const Query *query, Names *pushed)
{
    const json_t *filters = json_get(settings, "filters");
    json_t *request = json_get(settings, "request");

    list_each (const QueryCondition, condition, query->where) {
        const char *parameter = json_text(filters, condition->field);
        if (!parameter || strcmp(condition->comparison, "=") != 0)
            continue;

        /* Parameters are templates, so a value with "${" in it would be taken for a variable. */
        const char *value = condition->value;
        if (strstr(value, "${"))
            continue;

        /* Replacing a parameter that the request has already could make the API give rows that it otherwise hides. */
        if (json_get(json_get(request, "query"), parameter))
            continue;

        if (!json_object_get(request, "query"))
            json_object_set_new(request, "query", json_object());
        json_object_set_new(json_get(request, "query"), parameter, json_string(value));
        json_array_append_new(pushed, json_string(condition->phrase));
    }
}

const Connector REST_CONNECTOR = {
    .spec =
        {
            .name = "rest",
            .help = "An HTTP API that answers in JSON, JSON lines or CSV.",
            .connection_settings = REST_CONNECTION_SETTINGS,
            .collection_settings = REST_COLLECTION_SETTINGS,
            .check_connection = api_check_connection,
            .check_collection = check_collection,
            .needs_coordinator = api_needs_coordinator,
            .capabilities = CAN_READ | CAN_BATCHES | CAN_WATERMARK | CAN_CHECKPOINT | CAN_FILTER | CAN_COUNT |
                            CAN_EVALUATE | CAN_WRITE | CAN_REMOVE | CAN_REMOVE_ALL,
            .target_settings = REST_TARGET_SETTINGS,
            .check_target = rest_target_check,
        },
    .inspect = &(const InspectOps){.ping = ping, .probe = probe},
    .read = &(const ReadOps){.batches = rest_plan, .read = read_batch, .fold = rest_checkpoint_fold},
    .write = &(const WriteOps){.write = rest_write, .remove_all = rest_remove_all},
    .query = &(const QueryOps){.narrow = narrow},
};

#include "worker/rest/rest.h"

#include "worker/rest/http.h"
#include "worker/rest/pager.h"
#include "worker/rest/request.h"
#include "worker/rest/window.h"

static const Setting AUTH[] = {
    {"bearer", SETTING_TEXT, .secret = true, .help = "A token, sent as `Authorization: Bearer TOKEN`."},
    {"header", SETTING_PAIRS, .secret = true, .help = "Headers that hold credentials, as `{X-Api-Key: KEY}`."},
    {},
};

static const Setting CONNECTION[] = {
    {"url", SETTING_TEXT, .required = true, .help = "The API's base address. No request leaves its origin."},
    {"auth", SETTING_GROUP, .members = AUTH},
    {"headers", SETTING_PAIRS, .help = "Headers for every request."},
    {"timeout", SETTING_DURATION, .fallback = "5m", .min = 100, .max = DAY_MS,
     .help = "The deadline of one request. Connecting has 10 s at most, and silence 60 s."},
    {},
};

static const Setting REQUEST[] = {
    {"path", SETTING_TEXT, .identity = true, .help = "Added to the connection's `url`."},
    {"query", SETTING_PAIRS, .identity = true,
     .help = "Parameters. Values may use `${page}`, `${window.from}` and `${window.to}`; one that is unset leaves "
             "its parameter out."},
    {"headers", SETTING_PAIRS, .help = "Headers, with the same variables."},
    {},
};

static const Setting PAGE[] = {
    {"next", SETTING_TEXT, .help = "A path to the next value of `${page}`; `last.id` reads the page's last record."},
    {"url", SETTING_TEXT, .help = "A path to the next page's address; `link.next` reads the Link header."},
    {"first", SETTING_TEXT, .help = "The value of `${page}` in the first request."},
    {"more", SETTING_TEXT, .help = "A path to a flag that is true while there are more pages."},
    {"done", SETTING_TEXT, .help = "A path to a flag that is true on the last page."},
    {"total", SETTING_TEXT, .help = "A path to the number of records in all pages. Ending short of it is an error."},
    {},
};

static const Setting WINDOW[] = {
    {"start", SETTING_TEXT, .identity = true, .help = "Where a first read begins: a date, a time or a number."},
    {"step", SETTING_DURATION, .min = 1000, .max = 36500 * DAY_MS,
     .help = "The length of one window. Each is a batch. Needs `start`, and `${window.to}` in the request."},
    {"format", SETTING_TEXT, .choices = SETTING_CHOICES("rfc3339", "date", "epoch_seconds", "epoch_millis", "number"),
     .help = "How `${window.from}` and `${window.to}` are written. By default `rfc3339` for times, and `number` "
             "for a counter."},
    {"lookback", SETTING_TEXT,
     .help = "How far before the checkpoint to start: a duration for a time (default 10m), a count for a counter "
             "(default 1000)."},
    {},
};

static const Setting COLLECTION[] = {
    {"request", SETTING_GROUP, .members = REQUEST},
    {"records", SETTING_TEXT, .fallback = "body", .identity = true, .help = "A path to the list of records."},
    {"page", SETTING_GROUP, .members = PAGE},
    {"window", SETTING_GROUP, .members = WINDOW},
    {},
};

static bool check_collection(const json_t *collection, GError **error)
{
    return request_check(collection, error) && pager_check(collection, error) && window_check(collection, error);
}

static char *ping(Source *source, GError **error)
{
    g_autoptr(Http) http = http_new(source->connection);
    const char *url = json_text(source->connection, "url");
    g_autoptr(GError) problem = NULL;
    /* Many an API has nothing at its base address. That it says so shows that it is there. */
    if (!http_get(http, url, NULL, NULL, NULL, &problem) &&
        !(http_status(http) / 100 == 4 && error_is(problem, ERROR_PERMANENT))) {
        http_explain(http, &problem);
        g_propagate_error(error, g_steal_pointer(&problem));
        return NULL;
    }
    return g_strdup_printf("GET %s answered %ld", url, http_status(http));
}

static bool read_batch(Source *source, Batch *batch, GError **error)
{
    return pager_read(source, batch, error) && window_close(source->settings, batch->accumulator, error);
}

const Connector REST_CONNECTOR = {
    .spec = {"rest", "An HTTP API that answers in JSON.", CONNECTION, COLLECTION, http_check_connection,
             check_collection},
    .strategy = {.batches = window_plan, .fold = connector_fold_watermarks},
    .ping = ping,
    .read = read_batch,
};

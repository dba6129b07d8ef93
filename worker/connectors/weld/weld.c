#include "worker/connectors/weld/weld.h"

#include "common/base/redact.h"
#include "common/base/secret.h"
#include "common/protocol/accumulator.h"
#include "worker/connectors/weld/schema.h"

enum { MAX_IDLE_CALLS = 6, MAX_EMPTY_CALLS = 10000, MAX_STATE_BYTES = 1 << 20, SECRET_LENGTH = 20 };

static const Setting CONNECTION[] = {
    API_SETTINGS("15m"),
    {"token", SETTING_TEXT, .secret = true, .help = "Sent as `Authorization: Bearer TOKEN`."},
    {},
};

static const Setting COLLECTION[] = {
    {"table", SETTING_TEXT, .required = true, .identity = true, .help = "One of the tables in the connector's schema."},
    {"cut_after", SETTING_DURATION, .default_value = "10m",
     .help = "How long a run follows `hasMore` before it lands, and the next goes on."},
    {},
};

static char *ping(ConnectorContext *source, GError **error)
{
    g_autoptr(Api) api = api_new(source, 0);
    json_auto_t *tables = weld_fetch_tables(api, error);
    return tables ? g_strdup_printf("a Weld connector with %zu tables", json_object_size(tables)) : NULL;
}

static json_t *discover(ConnectorContext *source, GError **error)
{
    g_autoptr(Api) api = api_new(source, 0);
    json_auto_t *tables = weld_fetch_tables(api, error);
    return connector_list_tables(tables);
}

static bool batches(ConnectorContext *source, Plan *plan, GError **error)
{
    g_autoptr(Api) api = api_new(source, 0);
    json_auto_t *tables = weld_fetch_tables(api, error);
    if (!tables)
        return false;
    const char *name = json_text(source->settings, "table"), *url = json_text(source->connection, "url");
    if (!json_object_get(tables, name)) {
        json_auto_t *known = json_array();
        json_each_member (other, table, tables)
            json_array_append_new(known, json_string(other));
        g_autofree char *hint = settings_suggest(name, known);
        return fail_setting(error, "table", "names \"%s\", which %s does not have. %s", name, source->name, hint);
    }
    plan_stream(plan)->format = ROWS_JSON;
    plan->is_incremental = true;
    weld_describe_table(json_get(tables, name), plan);
    g_autofree char *address = g_strndup(url, strcspn(url, "?"));
    const json_t *kept = json_get(source->checkpoint, "state");
    source_restart_if_changed(source, plan, address, "The connector's address has changed, so all rows were read.");
    g_autofree char *state = kept && !plan->ignores_checkpoint ? source_unseal(source, kept, error) : g_strdup("{}");
    if (!state)
        return false;
    plan->ignores_checkpoint |= strcmp(state, "{}") == 0 || collection_replaces_table(source->collection);

    /* A complete read must land whole if it is to delete, or with no key to tell the rows that are there. */
    if (!plan->ignores_checkpoint ||
        (collection_is_keyed(source->collection, json_array_size(plan_stream(plan)->key)) && !source->must_be_whole))
        json_object_set_new(plan->context, "cut_at_ms",
                            json_integer(g_get_real_time() / 1000 + json_int(source->settings, "cut_after")));
    json_t *spec = plan->ignores_checkpoint
                       ? json_object()
                       : json_pack("{sO sO*}", "state", kept, "chain", json_get(source->checkpoint, "chain"));
    return json_array_append_new(plan->batches, spec) == 0;
}

/* One batch's calls. */
typedef struct {
    const ConnectorContext *source;
    Api *api;
    JsonRecords *records;
    char *state; /* JSON text */
    JsonValue next_state, has_more;
    int idle_calls;
    json_t *history; /* {calls, empty, landmark} since the chain began, in whichever run */
} Chain;

static void chain_clear(Chain *chain)
{
    api_free(chain->api);
    json_records_free(chain->records);
    g_free(chain->state);
    json_decref(chain->history);
    json_value_clear(&chain->next_state);
    json_value_clear(&chain->has_more);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Chain, chain_clear)

static Chain chain_new(const ConnectorContext *source, Batch *batch)
{
    Chain chain = {source, api_new(source, 0), json_records_new(batch, NULL), .next_state.wants_json = true,
                   .history = json_deep_copy(json_get(batch->spec, "chain")) ?: json_object()};
    api_hide_bodies(chain.api);
    return chain;
}

static JsonStream *open_reply(void *context)
{
    static char *const INSERT[] = {"insert", NULL}, *const STATE[] = {"state", NULL},
                       *const HAS_MORE[] = {"hasMore", NULL};
    Chain *chain = context;
    json_value_clear(&chain->next_state);
    json_value_clear(&chain->has_more);
    JsonStream *stream = json_stream_new(INSERT, chain->records);
    json_stream_watch(stream, STATE, &chain->next_state);
    json_stream_watch(stream, HAS_MORE, &chain->has_more);
    return stream;
}

/* An error page may echo the state. */
static void redact_within(const json_t *value, const char *name)
{
    if (json_string_length(value) >= SECRET_LENGTH || (json_is_string(value) && redact_name_is_sensitive(name)))
        redact_add(json_string_value(value));
    json_each (entry, value)
        redact_within(entry, name);
    json_each_member (key, member, value)
        redact_within(member, key);
}

static bool has_more(const Chain *chain)
{
    return g_strv_contains(SETTING_CHOICES("true", "1"), chain->has_more.text ?: "");
}

/* Brent's method finds any cycle of states, and remembers just one of them. */
static bool check_advancing(const Chain *chain, const char *next, bool had_rows, GError **error)
{
    json_auto_t *state = json_string(next);
    g_autofree char *digest = secret_digest(chain->source->state_key, state);
    int64_t calls = json_int(chain->history, "calls") + 1, empty = had_rows ? 0 : json_int(chain->history, "empty") + 1;
    if (json_text_is(chain->history, "landmark", digest))
        return fail(error, ERROR_PERMANENT, "the connector says hasMore, but its states repeat, so it would never end");
    if (empty > MAX_EMPTY_CALLS)
        return fail(error, ERROR_PERMANENT, "the connector has said hasMore %d times with no rows, and may never end",
                    MAX_EMPTY_CALLS);
    return json_object_update_new(chain->history,
                                  json_pack("{sI sI ss*}", "calls", (json_int_t)calls, "empty", (json_int_t)empty,
                                            "landmark", calls & (calls - 1) ? NULL : digest)) == 0;
}

static bool call(Chain *chain, GError **error)
{
    g_autofree char *name = json_format(json_get(chain->source->settings, "table"));
    g_autofree char *body = g_strdup_printf("{\"name\":%s,\"state\":%s}", name, chain->state);
    HttpCall request = {"POST", json_text(chain->source->connection, "url"), .body = body,
                        .content_type = "application/json"};
    json_auto_t *state = json_loads(chain->state, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
    redact_within(state, "");
    int64_t before = json_records_count(chain->records);
    if (!api_call(chain->api, &request, &(ApiReader){open_reply, chain}, error))
        return false;
    const char *next = chain->next_state.json ?: "{}", *more = chain->has_more.text;
    if (strlen(next) > MAX_STATE_BYTES || !g_utf8_validate(next, -1, NULL))
        return fail(error, ERROR_PERMANENT, "the connector's state is over the limit of 1 MiB, or is not UTF-8");
    if (chain->has_more.kind != KIND_NULL && !g_strv_contains(SETTING_CHOICES("true", "false", "1", "0"), more ?: ""))
        return fail(error, ERROR_PERMANENT, "the connector's hasMore is neither true nor false");
    bool stands = strcmp(next, chain->state) == 0 && has_more(chain);
    /* With no rows, it may be waiting for an export of its own. */
    chain->idle_calls = stands ? chain->idle_calls + 1 : 0;
    if (stands && (json_records_count(chain->records) > before || chain->idle_calls > MAX_IDLE_CALLS))
        return fail(error, ERROR_PERMANENT,
                    "the connector says hasMore, but its state does not change, so it would never end");
    if (stands)
        g_usleep((gulong)clock_backoff_ms(chain->idle_calls) * G_TIME_SPAN_MILLISECOND);
    else if (!has_more(chain))
        json_object_clear(chain->history);
    else if (!check_advancing(chain, next, json_records_count(chain->records) > before, error))
        return false;
    g_free(chain->state);
    chain->state = g_strdup(next);
    return true;
}

/* Sets `*is_open` if a remainder is to go on from the chain's state. */
static bool follow(Chain *chain, Batch *batch, bool *is_open, GError **error)
{
    int64_t deadline_ms = clock_now_ms() + MIN(json_int(chain->source->settings, "timeout") / 4, 5 * MINUTE_MS);
    for (bool has_progress = false;; has_progress = true) {
        g_autoptr(GError) problem = NULL;
        int64_t before = json_records_count(chain->records);
        if (!call(chain, &problem)) {
            *is_open = has_progress && json_records_count(chain->records) == before &&
                       (error_is(problem, ERROR_RATE_LIMITED) || error_is(problem, ERROR_TRANSIENT));
            if (!*is_open)
                g_propagate_error(error, g_steal_pointer(&problem));
            return *is_open;
        }
        bool is_due =
            json_get(batch->context, "cut_at_ms") && g_get_real_time() / 1000 >= json_int(batch->context, "cut_at_ms");
        if (has_more(chain) && is_due && !chain->idle_calls)
            batch->accumulator->has_more = true;
        *is_open = has_more(chain) && !is_due && clock_now_ms() > deadline_ms;
        if (!has_more(chain) || (is_due && !chain->idle_calls) || *is_open)
            return true;
    }
}

static bool read_batch(ConnectorContext *source, Batch *batch, GError **error)
{
    g_auto(Chain) chain = chain_new(source, batch);
    const json_t *kept = json_get(batch->spec, "state");
    chain.state = kept ? source_unseal(source, kept, error) : g_strdup("{}");
    bool is_open = false;
    if (!chain.state || !follow(&chain, batch, &is_open, error))
        return false;
    json_t *sealed = source_seal(source, chain.state, true);
    json_object_set_new(batch->accumulator->state, "state", sealed);
    json_object_set(batch->accumulator->state, "chain", chain.history);
    batch->remainder = is_open ? json_pack("{sO sO}", "state", sealed, "chain", chain.history) : NULL;
    return true;
}

static char *probe(ConnectorContext *source, GError **error)
{
    Batch batch = {.emit = connector_drop_row};
    g_auto(Chain) chain = chain_new(source, &batch);
    chain.state = g_strdup("{}");
    if (!call(&chain, error))
        return NULL;
    g_autofree char *request = http_describe(api_http(chain.api));
    return g_strdup_printf("request:   %s\nstatus:    %ld\nrecords:   %" G_GINT64_FORMAT "\nnext page: %s", request,
                           http_status(api_http(chain.api)), json_records_count(chain.records),
                           has_more(&chain) ? "hasMore" : "none");
}

static bool check_collection(const json_t *collection, json_t *secrets, GError **error)
{
    return !json_get(collection, "watermark") ||
           fail_setting(error, "watermark", "has no use here: a Weld connector keeps its own state");
}

const Connector WELD_CONNECTOR = {
    .spec = {"weld", "A service that was written as a custom connector for Weld.", CONNECTION, COLLECTION,
             api_check_connection, check_collection,
             .capabilities = CAN_DISCOVER | CAN_READ | CAN_CHECKPOINT | CAN_COUNT | CAN_EVALUATE},
    .inspect = &(const InspectOps){.ping = ping, .probe = probe, .discover = discover},
    .read = &(const ReadOps){.batches = batches, .read = read_batch},
};

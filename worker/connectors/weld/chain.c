#include "worker/connectors/weld/chain.h"

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/redact.h"
#include "common/base/secret.h"

#include <string.h>

enum {
    MAX_IDLE_ANSWERS = 6,
    MAX_EMPTY_ANSWERS = 10000,
    MAX_STATE_BYTES = 1 << 20,
    MIN_TOKEN_LENGTH = 20, /* a string in the state that is this long may be a token, whatever its name */
};

/* What is picked out of one answer while its rows stream past. */
typedef struct {
    JsonRecords *records;
    JsonValue state;
    JsonValue has_more;
} Answer;

static void clear_answer(Answer *answer)
{
    json_value_clear(&answer->state);
    json_value_clear(&answer->has_more);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Answer, clear_answer)

static WeldHistory history_from_json(const json_t *json)
{
    return (WeldHistory){
        .answer_count = json_int(json, "calls"),
        .empty_count = json_int(json, "empty"),
        .landmark = g_strdup(json_text(json, "landmark")),
    };
}

json_t *weld_chain_history_to_json(const WeldChain *chain)
{
    const WeldHistory *history = &chain->history;
    if (history->answer_count == 0)
        return json_object();

    return json_pack("{sI sI ss*}", "calls", (json_int_t)history->answer_count, "empty",
                     (json_int_t)history->empty_count, "landmark", history->landmark);
}

static void clear_history(WeldHistory *history)
{
    g_free(history->landmark);
    *history = (WeldHistory){0};
}

WeldChain *weld_chain_new(const ConnectorContext *source, Batch *batch, const char *state, const json_t *history)
{
    WeldChain *chain = g_new(WeldChain, 1);
    *chain = (WeldChain){
        .source = source,
        .api = api_new(source, 0),
        .records = json_records_new(batch, NULL),
        .state = g_strdup(state),
        .history = history_from_json(history),
    };

    /* An answer has a new state in it, whose tokens are not yet known to redaction. */
    api_hide_bodies(chain->api);
    return chain;
}

void weld_chain_free(WeldChain *chain)
{
    api_free(chain->api);
    json_records_free(chain->records);
    g_free(chain->state);
    clear_history(&chain->history);
    g_free(chain);
}

/* Registers for redaction each string in `value` that may be a token, by its length or by the name of its member.
 * `name` is that of the member that holds `value`. */
static void redact_possible_tokens(const json_t *value, const char *name)
{
    if (json_is_string(value) && (json_string_length(value) >= MIN_TOKEN_LENGTH || redact_name_is_sensitive(name)))
        redact_add(json_string_value(value));

    json_each (item, value)
        redact_possible_tokens(item, name);
    json_each_member (member_name, member, value)
        redact_possible_tokens(member, member_name);
}

/* Returns a new stream that reads the body of a response into the Answer in `context`. It is called again if the
 * request is repeated with a new token, so it first clears the Answer. api_call() repeats no request whose answer gave
 * rows. */
static JsonStream *open_answer(void *context)
{
    static char *const INSERT_PATH[] = {"insert", NULL};
    static char *const STATE_PATH[] = {"state", NULL};
    static char *const HAS_MORE_PATH[] = {"hasMore", NULL};

    Answer *answer = context;
    clear_answer(answer);

    JsonStream *stream = json_stream_new(INSERT_PATH, answer->records);
    json_stream_watch(stream, STATE_PATH, &answer->state);
    json_stream_watch(stream, HAS_MORE_PATH, &answer->has_more);
    return stream;
}

/* Posts {name, state} to the connector. Emits the answer's rows, and fills in `*answer` with the rest of it. */
static bool request_rows(const WeldChain *chain, Answer *answer, GError **error)
{
    /* An error page may echo the state that it was sent. */
    json_auto_t *state = json_loads(chain->state, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
    redact_possible_tokens(state, "");

    const ConnectorContext *source = chain->source;
    g_autofree char *quoted_table = json_quote(json_text(source->settings, "table"));
    g_autofree char *body = g_strdup_printf("{\"name\":%s,\"state\":%s}", quoted_table, chain->state);
    HttpCall request = {
        .method = "POST",
        .url = json_text(source->connection, "url"),
        .body = body,
        .content_type = "application/json",
    };
    return api_call(chain->api, &request, &(ApiReader){.open = open_answer, .context = answer}, error);
}

/* Sets `*has_more` from an answer's `hasMore`. Connectors give that as a boolean, as 1 or 0, or as a string of one of
 * those. If it is null or absent, there is no more. Any other value fails, since a guess could end the read early. */
static bool decode_has_more(const JsonValue *value, bool *has_more, GError **error)
{
    bool is_true = g_strcmp0(value->text, "true") == 0 || g_strcmp0(value->text, "1") == 0;
    bool is_false = g_strcmp0(value->text, "false") == 0 || g_strcmp0(value->text, "0") == 0;
    if (!is_true && !is_false && value->kind != KIND_NULL)
        return fail(error, ERROR_PERMANENT, "the connector's hasMore is neither true nor false");

    *has_more = is_true;
    return true;
}

/* Handles an answer that says `hasMore` but leaves the state as it was. With no rows, the connector may be waiting for
 * an export of its own, so this sleeps before the next request, a few times. Otherwise it fails. */
static bool wait_for_idle_connector(WeldChain *chain, bool had_rows, GError **error)
{
    chain->idle_count++;
    if (had_rows || chain->idle_count > MAX_IDLE_ANSWERS)
        return fail(error, ERROR_PERMANENT,
                    "the connector says hasMore, but its state does not change, so it would never end");

    g_usleep((gulong)clock_backoff_ms(chain->idle_count) * G_TIME_SPAN_MILLISECOND);
    return true;
}

static bool is_power_of_two(int64_t number)
{
    return (number & (number - 1)) == 0;
}

/* Adds to the chain's history an answer that says `hasMore` and gives the new state `next_state`. Fails if the states
 * go round in a cycle, or if too many answers in a row have had no rows. chain.h explains how a cycle is found. */
static bool record_progress(WeldChain *chain, const char *next_state, bool had_rows, GError **error)
{
    const ConnectorContext *source = chain->source;
    WeldHistory *history = &chain->history;

    json_auto_t *state = json_string(next_state);
    g_autofree char *digest = secret_digest(source->state_key, state);
    if (g_strcmp0(history->landmark, digest) == 0)
        return fail(error, ERROR_PERMANENT, "the connector says hasMore, but its states repeat, so it would never end");

    if (had_rows)
        history->empty_count = 0;
    else
        history->empty_count++;
    if (history->empty_count > MAX_EMPTY_ANSWERS)
        return fail(error, ERROR_PERMANENT, "the connector has said hasMore %d times with no rows, and may never end",
                    MAX_EMPTY_ANSWERS);

    history->answer_count++;
    if (is_power_of_two(history->answer_count)) {
        g_free(history->landmark);
        history->landmark = g_steal_pointer(&digest);
    }
    return true;
}

bool weld_chain_advance(WeldChain *chain, GError **error)
{
    int64_t rows_before = json_records_count(chain->records);
    g_auto(Answer) answer = {.records = chain->records, .state = {.wants_json = true}};
    if (!request_rows(chain, &answer, error))
        return false;
    bool had_rows = json_records_count(chain->records) > rows_before;

    /* A connector that gives no state starts from the beginning in every run. */
    const char *next_state = answer.state.json;
    if (!next_state)
        next_state = WELD_FIRST_STATE;
    if (strlen(next_state) > MAX_STATE_BYTES || !g_utf8_validate(next_state, -1, NULL))
        return fail(error, ERROR_PERMANENT, "the connector's state is over the limit of 1 MiB, or is not UTF-8");
    if (!decode_has_more(&answer.has_more, &chain->has_more, error))
        return false;

    if (chain->has_more && strcmp(next_state, chain->state) == 0)
        return wait_for_idle_connector(chain, had_rows, error);
    chain->idle_count = 0;

    if (!chain->has_more)
        clear_history(&chain->history);
    else if (!record_progress(chain, next_state, had_rows, error))
        return false;

    g_free(chain->state);
    chain->state = g_strdup(next_state);
    return true;
}

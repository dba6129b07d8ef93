#include "worker/connectors/rest/write_answer.h"

#include <string.h>

#include "common/base/redact.h"
#include "worker/connectors/rest/write_complaint.h"
#include "worker/format/json/raw_json.h"

enum {
    MAX_QUOTED_BYTES = 500, /* of the API's reason for refusing a row */
    MAX_ANSWER_MIB = 256,
    STATUS_CREATED = 201,
    STATUS_MULTI_STATUS = 207,
};

/* Where an answer about a list usually has its reports, and its count of the rows that were taken. */
static const char *const RESULT_NAMES[] = {"results", "items", "responses", "records", "data", "result", "rows", NULL};
static const char *const COUNT_NAMES[] = {"accepted", "processed", "received", "succeeded", NULL};

/* The answer to one request. */
typedef struct {
    const RowWriter *writer;
    const RestTarget *target;
    const TargetRequest *request;
    RowGroup group;
    const char *body;
    const json_t *parts; /* of the body, as raw_json.h makes them; NULL unless it is an object or an array */
} Answer;

char *write_answer_fetch(RowWriter *writer, const RestRequest *request, GError **error)
{
    /* Only the first request may give up when the connection's rate has no turn for it. After that, rows may have
     * arrived, or a slow rate would never let a lookup be followed by its write. */
    g_autoptr(Spill) text = NULL;
    ApiReader reader = {.text = &text, .is_patient = writer->has_asked};
    writer->has_asked = true;
    if (!api_call(writer->api, &request->call, &reader, error))
        return NULL;

    size_t size = (size_t)spill_size(text);
    if (size > (size_t)MAX_ANSWER_MIB << 20) {
        error_set(error, ERROR_PERMANENT, "the answer is over the limit of %d MiB. Lower batch_rows", MAX_ANSWER_MIB);
        return NULL;
    }
    g_autofree char *body = g_malloc0(size + 1);
    if (size > 0 && !spill_read(text, 0, body, size, error))
        return NULL;

    const char *byte_order_mark = "\xEF\xBB\xBF";
    if (g_str_has_prefix(body, byte_order_mark))
        memset(body, ' ', strlen(byte_order_mark));
    g_strstrip(body);
    return g_steal_pointer(&body);
}

char *write_answer_quote(const char *text)
{
    /* The text is redacted before it is cut, since half a secret would not be recognised. */
    g_autofree char *redacted = redact(text);
    return g_strndup(redacted, MAX_QUOTED_BYTES);
}

char *write_answer_pick(const RowWriter *writer, const Path *path, const char *json)
{
    if (!path)
        return NULL;

    g_auto(JsonValue) value = {0};
    if (path->root == PATH_HEADER)
        rules_pick_from_headers(api_http(writer->api), path, &value);
    else
        json_value_pick(&value, json, strlen(json), path->steps);
    if (!value.text || !*value.text || !g_utf8_validate(value.text, -1, NULL))
        return NULL;

    if (path->root == PATH_HEADER && g_ascii_strcasecmp(path->steps[0], "location") == 0)
        return url_last_segment(value.text);
    return g_steal_pointer(&value.text);
}

/* Sets an error that names the request and quotes its answer, and returns false. */
static bool fail_unproven(const Answer *answer, const char *problem, GError **error)
{
    error_set(error, ERROR_PERMANENT, "%s", problem);
    http_add_error_context(api_http(answer->writer->api), true, error);
    return false;
}

/* `row` is NULL for what the answer says about all rows. */
static SentRow describe_sent_row(const Answer *answer, const TargetRow *row)
{
    SentRow sent = {.is_graphql = answer->request->settings.graphql != NULL};
    if (row) {
        sent.record = row->outgoing->record;
        sent.key = answer->writer->delivery->key;
        sent.columns = answer->writer->delivery->types;
    }
    return sent;
}

/* Returns what a report has at `into.error`, newly allocated, or NULL if that is null, false, or something empty. */
static char *read_stated_error(const Answer *answer, const char *report, const SentRow *sent)
{
    static const char *const NO_ERROR[] = {"false", "0", "\"\"", "[]", "{}", NULL};

    /* The path is bare, but users may begin it with `body` as they do the others. */
    char **steps = answer->target->error->steps;
    g_auto(JsonValue) reason = {.wants_json = true};
    json_value_pick(&reason, report, strlen(report), steps);
    if (!reason.json && strcmp(steps[0], "body") == 0 && steps[1]) {
        steps++;
        json_value_pick(&reason, report, strlen(report), steps);
    }

    if (!reason.json || g_strv_contains(NO_ERROR, reason.json))
        return NULL;
    if (write_complaint_is_own_field(report, steps[0], sent))
        return NULL;
    return write_answer_quote(reason.text ?: reason.json);
}

/* Returns why a report, which is JSON, says that a write has failed, newly allocated. Returns NULL if it does not. */
static char *find_complaint(const Answer *answer, const char *report, const TargetRow *row)
{
    const RestTarget *target = answer->target;
    SentRow sent = describe_sent_row(answer, row);

    /* The default of `into.error` is one of the usual names, for which write_complaint.c knows the harmless values. */
    bool is_default = strcmp(target->error->steps[0], "error") == 0 && !target->error->steps[1];
    bool complains = !target->trusts_status && write_complaint_is_in_json(report, &sent);
    if (complains || !is_default || (target->trusts_status && target->results)) {
        char *stated = read_stated_error(answer, report, &sent);
        if (stated)
            return stated;
    }
    return complains ? write_answer_quote(report) : NULL;
}

/* Sets a row's outcome from its own report. */
static void apply_report(const Answer *answer, TargetRow *row, const char *report)
{
    /* A row may have several entries, and the first complaint stands. */
    Outcome *outcome = &row->outcome;
    if (outcome->kind == OUTCOME_DECLINED)
        return;

    outcome->reason = find_complaint(answer, report, row);
    outcome->kind = outcome->reason ? OUTCOME_DECLINED : OUTCOME_TAKEN;

    /* A row may exist despite a complaint, and its id then keeps it from being created again. GraphQL reports an error
     * in one field of a mutation's result, and "201 Created" says as much. */
    bool says_created = http_status(api_http(answer->writer->api)) == STATUS_CREATED && !answer->request->is_bulk;
    if (outcome->reason && !answer->request->settings.graphql && !says_created)
        return;
    if (!outcome->id)
        outcome->id = write_answer_pick(answer->writer, answer->target->remote_id, report);
    if (!outcome->version)
        outcome->version = write_answer_pick(answer->writer, answer->target->remote_version, report);
}

/* Gives every row that has no outcome yet one of `kind`. `reason` may be NULL. */
static void settle_rest(const Answer *answer, OutcomeKind kind, const char *reason)
{
    for (size_t i = 0; i < answer->group.count; i++) {
        Outcome *outcome = &answer->group.rows[i]->outcome;
        if (outcome->kind == OUTCOME_NONE)
            *outcome = (Outcome){.kind = kind, .reason = g_strdup(reason)};
    }
}

/* Applies a complaint that is about the request as a whole. Of several rows, some may have been taken all the same. */
static bool apply_complaint(const Answer *answer, const char *complaint, GError **error)
{
    if (answer->group.count != 1)
        return fail_unproven(answer, "the answer reports a failure, and does not say which rows were taken", error);

    settle_rest(answer, OUTCOME_DECLINED, complaint);
    return true;
}

/* Returns the values of the key in a JSON object as one text, newly allocated, or NULL if it lacks one. */
static char *join_key(const char *object, const json_t *key)
{
    json_auto_t *members = raw_json_split(object);
    json_auto_t *values = json_array();
    json_each (field, key) {
        g_autofree char *text = raw_json_unquote(json_text(members, json_string_value(field)));
        if (!text)
            return NULL;
        json_array_append_new(values, json_string_nocheck(text));
    }
    return json_format(values);
}

/* Some APIs return their results in any order, and a row must not get another's id. So if each entry has the key of a
 * different row, this returns a new array of the entries in the order of the rows. Otherwise it returns NULL. */
static json_t *order_by_key(const Answer *answer, const json_t *entries)
{
    const json_t *key = answer->writer->delivery->key;
    const Path *id = answer->target->remote_id;
    if (json_array_size(key) == 0 || (!id && !answer->target->remote_version))
        return NULL;

    /* An `id` that the API has just chosen may happen to equal the `id` of one of our rows. */
    if (id && id->steps[0] && json_has_text(key, id->steps[0]))
        return NULL;

    json_auto_t *by_key = json_object();
    json_each (entry, entries) {
        g_autofree char *entry_key = join_key(json_string_value(entry), key);
        if (!entry_key)
            return NULL;
        json_object_set(by_key, entry_key, entry);
    }

    json_auto_t *ordered = json_array();
    for (size_t i = 0; i < answer->group.count; i++) {
        g_autofree char *row_key = join_key(answer->group.rows[i]->outgoing->record, key);
        if (!row_key || !json_get(by_key, row_key))
            return NULL;
        json_array_append(ordered, json_get(by_key, row_key));
        json_object_del(by_key, row_key);
    }
    return g_steal_pointer(&ordered);
}

/* Returns a new array of the place of each entry's row in the request, which the entry has at `into.index`. */
static GArray *read_places(const Answer *answer, const json_t *entries, GError **error)
{
    g_autoptr(GArray) places = g_array_new(false, false, sizeof(uint64_t));
    json_each (entry, entries) {
        g_autofree char *text = write_answer_pick(answer->writer, answer->target->index, json_string_value(entry));
        uint64_t place;
        if (!text || !g_ascii_string_to_unsigned(text, 10, 0, answer->group.count - 1, &place, NULL)) {
            fail_unproven(answer,
                          "an entry of the reply does not have the place of a row, counted from 0, where into.index "
                          "points",
                          error);
            return NULL;
        }
        g_array_append_val(places, place);
    }
    return g_steal_pointer(&places);
}

/* Applies entries that are about only some of the rows, and say which at `into.index`. The other rows were taken. */
static bool apply_indexed_entries(const Answer *answer, const json_t *entries, GError **error)
{
    g_autoptr(GArray) places = read_places(answer, entries, error);
    if (!places)
        return false;

    json_each (entry, entries) {
        TargetRow *row = answer->group.rows[g_array_index(places, uint64_t, entry_index)];
        apply_report(answer, row, json_string_value(entry));
    }
    settle_rest(answer, OUTCOME_TAKEN, NULL);
    return true;
}

/* Applies one entry to each row. */
static void apply_entries(const Answer *answer, const json_t *entries)
{
    json_auto_t *ordered = order_by_key(answer, entries);
    json_each (entry, ordered ?: entries)
        apply_report(answer, answer->group.rows[entry_index], json_string_value(entry));
}

/* Returns new parts of the list of reports on the rows, or NULL if the answer has none. */
static json_t *find_entries(const Answer *answer)
{
    if (answer->target->results) {
        g_auto(JsonValue) list = {.wants_json = true};
        json_value_pick(&list, answer->body, strlen(answer->body), answer->target->results->steps);
        return raw_json_split(list.json);
    }

    if (answer->target->trusts_status)
        return NULL;
    if (json_is_array(answer->parts))
        return json_incref((json_t *)answer->parts);
    for (const char *const *name = RESULT_NAMES; *name; name++) {
        const char *json = json_text(answer->parts, *name);
        if (json && *json == '[')
            return raw_json_split(json);
    }
    return NULL;
}

/* Whether the answer has a count such as `accepted` that is below the number of rows. */
static bool counts_too_few(const Answer *answer)
{
    for (const char *const *name = COUNT_NAMES; *name; name++) {
        const char *json = json_text(answer->parts, *name);
        if (json && g_ascii_string_to_unsigned(json, 10, 0, answer->group.count - 1, NULL, NULL))
            return true;
    }
    return false;
}

/* Whether any of `entries` refuses its row. They then explain a complaint about the whole, as `errors: true`. */
static bool has_refusal(const Answer *answer, const json_t *entries)
{
    json_each (entry, entries) {
        const TargetRow *row = NULL;
        if (!answer->target->index && entry_index < answer->group.count)
            row = answer->group.rows[entry_index];

        g_autofree char *complaint = find_complaint(answer, json_string_value(entry), row);
        if (complaint)
            return true;
    }
    return false;
}

/* Applies an answer to a list that has no report on each row. */
static bool apply_summary(const Answer *answer, GError **error)
{
    if (http_status(api_http(answer->writer->api)) == STATUS_MULTI_STATUS)
        return fail_setting(error, "into.results",
                            "is needed, since the answer 207 says that only some rows were taken");
    if (!answer->target->trusts_status && counts_too_few(answer))
        return apply_complaint(answer, "the answer does not count it as taken", error);

    settle_rest(answer, OUTCOME_TAKEN, NULL);
    return true;
}

static bool apply_list_answer(const Answer *answer, GError **error)
{
    json_auto_t *entries = find_entries(answer);
    if (json_is_object(answer->parts)) {
        g_autofree char *complaint = find_complaint(answer, answer->body, NULL);
        if (complaint && !has_refusal(answer, entries))
            return apply_complaint(answer, complaint, error);
    }

    /* With `into.index`, the list may be absent if all went well. */
    if (answer->target->index && !json_is_object(entries))
        return apply_indexed_entries(answer, entries, error);
    if (!entries && !answer->target->results)
        return apply_summary(answer, error);

    if (json_array_size(entries) != answer->group.count) {
        const char *place = answer->target->results ? "where into.results points" : "to match the rows";
        g_autofree char *problem =
            g_strdup_printf("the reply has no list of %zu entries %s. If it lists only some rows, set into.index",
                            answer->group.count, place);
        return fail_unproven(answer, problem, error);
    }
    apply_entries(answer, entries);
    return true;
}

/* Returns why a GraphQL answer does not show that its mutations were carried out, or NULL if it does. */
static const char *find_missing_result(const Answer *answer)
{
    json_auto_t *results = raw_json_split(json_text(answer->parts, "data"));
    if (json_object_size(results) == 0)
        return "the GraphQL answer has no data";

    /* The removal of a row that is not there usually gives null, as REST would give 404. */
    bool removes = answer->request->kind == REQUEST_REMOVE || answer->request->kind == REQUEST_REMOVE_ALL;
    json_each_member (name, json, results) {
        if (strcmp(json_string_value(json), "false") == 0)
            return "the mutation returned false";
        if (strcmp(json_string_value(json), "null") == 0 && !removes)
            return "the mutation returned null";
    }
    return NULL;
}

/* Fails if a body that is neither a JSON object nor an array cannot have come from the API's own code for the write. */
static bool check_plain_text(const Answer *answer, GError **error)
{
    g_autofree char *content_type = http_header(api_http(answer->writer->api), "Content-Type");
    if (write_complaint_is_web_page(answer->body, content_type))
        return fail_unproven(answer,
                             "the answer is a web page, which is no proof that anything was written. Check the "
                             "connection's url and auth. If the API does answer so, set into.proof: status",
                             error);
    if (*answer->body == '{' || g_str_has_prefix(answer->body, "[{"))
        return fail_unproven(answer, "the answer is not valid JSON, and so no proof that anything was written", error);
    return true;
}

/* Returns why the answer as a whole refuses its rows, newly allocated, or NULL. This covers what no report can show. */
static char *find_general_complaint(const Answer *answer)
{
    if (!answer->parts && write_complaint_is_in_text(answer->body))
        return write_answer_quote(answer->body);
    if (!answer->request->settings.graphql)
        return NULL;

    const char *missing = find_missing_result(answer);
    if (!missing)
        return NULL;
    return find_complaint(answer, answer->body, NULL) ?: g_strdup(missing);
}

bool write_answer_apply(const RowWriter *writer, const TargetRequest *request, RowGroup group, const char *body,
                        GError **error)
{
    json_auto_t *parts = raw_json_split(body);
    Answer answer = {
        .writer = writer, .target = writer->target, .request = request, .group = group, .body = body, .parts = parts};

    if (!writer->target->trusts_status) {
        if (!parts && !check_plain_text(&answer, error))
            return false;
        g_autofree char *complaint = find_general_complaint(&answer);
        if (complaint)
            return apply_complaint(&answer, complaint, error);
    }

    if (group.count == 0) {
        g_autofree char *complaint = find_complaint(&answer, body, NULL);
        return !complaint || apply_complaint(&answer, complaint, error);
    }

    /* `into.results` is about the requests that carry rows, and not about removals. */
    bool has_results = writer->target->results && request->kind != REQUEST_REMOVE;
    if (request->is_bulk || has_results)
        return apply_list_answer(&answer, error);
    if (http_status(api_http(writer->api)) == STATUS_MULTI_STATUS)
        return apply_summary(&answer, error);

    apply_report(&answer, group.rows[0], body);
    return true;
}

#include "worker/connectors/rest/write_send.h"

#include <string.h>

#include "common/base/redact.h"
#include "worker/connectors/rest/write_answer.h"
#include "worker/connectors/rest/write_request.h"

enum {
    STATUS_BAD_REQUEST = 400,
    STATUS_NOT_FOUND = 404,
    STATUS_CONFLICT = 409,
    STATUS_GONE = 410,
    STATUS_PRECONDITION_FAILED = 412,
    STATUS_TOO_LARGE = 413,
    STATUS_UNPROCESSABLE = 422,
    STATUS_PRECONDITION_REQUIRED = 428,
    STATUS_UNAVAILABLE = 503,
};

/* Returns the status of the last response, if the response rules made it a plain failure. Returns 0 if no response
 * came, or if the rules ask for something else, such as a retry. */
static long find_failure_status(const Api *api)
{
    if (api_action(api) != DO_FAIL || !api_was_answered(api))
        return 0;
    return http_status(api_http(api));
}

bool write_send_found_nothing(const RowWriter *writer)
{
    long status = find_failure_status(writer->api);
    return status == STATUS_NOT_FOUND || status == STATUS_GONE;
}

/* What the status of a failed request says about the rows in it. OUTCOME_NONE blames the settings or the API. */
static OutcomeKind judge_status(const RowWriter *writer, const TargetRequest *request, size_t row_count)
{
    long status = find_failure_status(writer->api);
    if (row_count == 0)
        return OUTCOME_NONE;
    if (status == STATUS_BAD_REQUEST || status == STATUS_TOO_LARGE || status == STATUS_UNPROCESSABLE)
        return OUTCOME_INVALID;
    if (status == STATUS_CONFLICT)
        return OUTCOME_DECLINED;

    /* For a list, the statuses below are more likely about the address than about any row. */
    if (row_count > 1)
        return OUTCOME_NONE;
    if (write_send_found_nothing(writer))
        return request->is_bulk ? OUTCOME_INVALID : OUTCOME_GONE;
    if (status == STATUS_PRECONDITION_FAILED ||
        (status == STATUS_PRECONDITION_REQUIRED && writer->target->remote_version))
        return OUTCOME_DECLINED;

    /* A 2xx is a failure only where a response rule has made it one, or else its body could not be read. */
    if (status / 100 == 2 && api_is_action_from_settings(writer->api))
        return OUTCOME_DECLINED;
    return OUTCOME_NONE;
}

/* Whether the last request, which failed, has surely changed nothing. */
static bool had_no_effect(const Api *api)
{
    if (!api_was_sent(api))
        return true;
    if (!api_was_answered(api))
        return false;

    /* A proxy also answers 503 when it has lost the server's answer, but then it names no time to come back. */
    const Http *http = api_http(api);
    bool is_put_off = http_status(http) == STATUS_UNAVAILABLE && http_retry_after_ms(http) >= 0;
    return http_status(http) / 100 == 4 || api_action(api) == DO_THROTTLE || is_put_off || http_leads_to_login(http);
}

/* Fails with `cause` or, if that is about a redirect which was not followed, with an error that explains it. */
static bool fail_request(const RowWriter *writer, const GError *cause, GError **error)
{
    const Http *http = api_http(writer->api);
    g_autofree char *location = http_header(http, "Location");
    if (find_failure_status(writer->api) / 100 != 3 || !location) {
        g_propagate_error(error, g_error_copy(cause));
        return false;
    }

    /* The address may hold secrets that we have never seen. */
    redact_add_path_tokens(location);
    error_set(
        error, ERROR_PERMANENT,
        "HTTP %ld leads to %.*s, which is no proof that anything was written. Check the connection's url and auth",
        http_status(http), (int)strcspn(location, "?#"), location);
    error_set_summary(error, "a write was redirected to another page");
    http_add_error_context(http, false, error);
    return false;
}

/* Sends each half of a group in a request of its own. */
static bool send_halves(RowWriter *writer, const TargetRequest *request, RowGroup group, GError **error)
{
    RowGroup first = {.rows = group.rows, .count = group.count / 2};
    RowGroup second = {.rows = group.rows + first.count, .count = group.count - first.count};
    if (!write_send(writer, request, first, error))
        return false;
    return write_send(writer, request, second, error);
}

/* Deals with `cause`, the error of the request for `group`. If the rows are to blame, finds those at fault. Otherwise
 * fails with that error. */
static bool handle_failed_request(RowWriter *writer, const TargetRequest *request, RowGroup group, const GError *cause,
                                  GError **error)
{
    if (!had_no_effect(writer->api))
        writer->has_written = true;

    OutcomeKind kind = judge_status(writer, request, group.count);
    if (kind == OUTCOME_NONE)
        return fail_request(writer, cause, error);
    if (group.count > 1)
        return send_halves(writer, request, group, error);

    const Http *http = api_http(writer->api);
    g_autofree char *answer = write_answer_quote(http_body_start(http)->str);
    char *reason = g_strdup_printf("HTTP %ld: %s", http_status(http), g_strchomp(answer));
    group.rows[0]->outcome = (Outcome){.kind = kind, .reason = reason};
    return true;
}

bool write_send(RowWriter *writer, const TargetRequest *request, RowGroup group, GError **error)
{
    g_autofree char *base_url = api_base_url(writer->api, error);
    if (!base_url)
        return false;

    g_auto(RestRequest) built = {0};
    g_autoptr(GError) cause = NULL;
    if (!write_request_build(&built, writer->target, request, group, base_url, &cause)) {
        group.rows[0]->outcome = (Outcome){.kind = OUTCOME_INVALID, .reason = g_strdup(cause->message)};
        return true;
    }

    g_autofree char *body = write_answer_fetch(writer, &built, &cause);
    if (!body)
        return handle_failed_request(writer, request, group, cause, error);

    writer->has_written = true;
    return write_answer_apply(writer, request, group, body, error);
}

#include "worker/connectors/rest/write_complaint.h"

#include <string.h>

#include "worker/connectors/rest/echoed_value.h"
#include "worker/connectors/rest/error_answer.h"
#include "worker/format/json/raw_json.h"

/* How many maps deep a complaint is looked for. GraphQL's data.createBook.userErrors needs two. */
enum { MAX_DEPTH = 2 };

typedef enum {
    NAME_OF_ERROR,
    NAME_OF_SUCCESS,
    NAME_OF_STATUS,
    NAME_OF_STATE,
    NAME_OF_CODE,
    NAME_OF_ENVELOPE,
    NAME_OF_ACTION,
    VALUE_HARMLESS,
    VALUE_SUCCESS_CODE,
    VALUE_FALSE,
    VALUE_FAILED_STATUS,
    TEXT_FAILED,
    TEXT_WEB_PAGE,
    TEXT_ONE_WORD,
    PATTERN_COUNT,
} Pattern;

static const char *const PATTERNS[] = {
    [NAME_OF_ERROR] = "^((has|is|user|validation|field|write|insert|num)[-_]?)?"
                      "(err(ors?)?|fault|failed|failures?|rejected|exception)"
                      "([-_]?(message|msg|code|description|no|count|record|row|item|string)s?)?\\z",
    [NAME_OF_SUCCESS] = "^(is[-_]?)?(ok|success(ful)?|succeeded|accepted|acknowledged)\\z",
    [NAME_OF_STATUS] = "^(stat(us)?|result|outcome|code|status[-_]?code)\\z",

    /* Of the names above, those that a stored thing may well have: a job has failed, an invitation is not accepted. */
    [NAME_OF_STATE] = "^(stat|result|outcome|code)|fail|rejected|accepted|acknowledged|exception|count",

    [NAME_OF_CODE] = "(code|no)\\z",
    [NAME_OF_ENVELOPE] = "^(data|result|response|status|_?meta(data)?|response[-_]?(metadata|status|header))\\z",

    /* Elasticsearch puts the report on each row under the name of what was done to it. */
    [NAME_OF_ACTION] = "^(index|create|update|delete)\\z",

    [VALUE_HARMLESS] = "^(null|\\[\\s*\\]|\\{\\s*\\}|\"\"|"
                       "\"?(false|0+|ok|success(ful)?|succeeded|none|no[ _]errors?)[.!]?\"?)\\z",
    [VALUE_SUCCESS_CODE] = "^\"?20\\d\"?\\z",
    [VALUE_FALSE] = "^\"?(false|0|no)\"?\\z",
    [VALUE_FAILED_STATUS] = "^\"?(false|[45]\\d\\d|err(or)?|fail(ed|ure)?|rejected|denied|invalid|nok|ko|not[ _]?ok|"
                            "unauthori[sz]ed|forbidden)\"?\\z",

    [TEXT_FAILED] = "^\"?(false|err(or)?|fatal|fail(ed|ure)?|invalid|(access |permission )?denied|unauthori[sz]ed|"
                    "forbidden|not (ok|found|authori[sz]ed|logged in))(\\b|_)|"
                    "^<.*<(\\w+:)?(error|fault)(\\s[^>]*[^/>])?>\\s*(?!</|0<|false<)\\S|^<(\\w+:)?(error|fault)\\b",
    [TEXT_WEB_PAGE] = "^(<\\?xml[^>]*>\\s*)?(<!--.*?-->\\s*)*<(!doctype\\s+html|html|head|body|script|meta|form)\\b",
    [TEXT_ONE_WORD] = "^[\\w-]*[.!]?\\z",
};

/* Each entry of a long list is tried against the patterns, so they are compiled only once. */
static bool matches(Pattern pattern, const char *text)
{
    static GRegex *compiled[PATTERN_COUNT];
    GRegexCompileFlags flags = G_REGEX_CASELESS | G_REGEX_RAW | G_REGEX_DOTALL;
    if (g_once_init_enter(&compiled[pattern]))
        g_once_init_leave(&compiled[pattern], g_regex_new(PATTERNS[pattern], flags, 0, NULL));
    return g_regex_match(compiled[pattern], text, 0, NULL);
}

/* How much of the row one map of an answer repeats. */
typedef enum {
    COPY_NONE,
    COPY_KEY,    /* a field of its key, as an error may too */
    COPY_FIELDS, /* another of its fields, that no error would have */
} Copy;

static Copy measure_copy(const json_t *members, const json_t *sent, const SentRow *row)
{
    Copy copy = COPY_NONE;
    json_each_member (name, json, members) {
        bool is_field = json_get(sent, name) || json_get(row->columns, name);
        if (!is_field || error_answer_is_usual_name(name))
            continue;
        if (!json_has_text(row->key, name))
            return COPY_FIELDS;
        copy = COPY_KEY;
    }
    return copy;
}

/* Whether every field that was sent, and there are several, is among `members` with its value. */
static bool repeats_all(const json_t *members, const json_t *sent)
{
    json_each_member (name, json, sent) {
        if (!echoed_value_is_same(json_string_value(json), json_text(members, name)))
            return false;
    }
    return json_object_size(sent) > 1;
}

static bool has_every_column(const json_t *members, const json_t *columns)
{
    json_each_member (name, type, columns) {
        if (!json_get(members, name))
            return false;
    }
    return true;
}

static bool is_own_field(const json_t *members, const char *name, const SentRow *row)
{
    json_auto_t *sent = raw_json_split(row->record);
    Copy copy = measure_copy(members, sent, row);

    const char *sent_value = json_text(sent, name);
    if (sent_value)
        return echoed_value_is_same(sent_value, json_text(members, name)) &&
               (copy != COPY_NONE || repeats_all(members, sent));

    /* A removal and a PATCH send only some of the row's fields, and may be answered with all. */
    if (json_get(row->columns, name))
        return copy == COPY_FIELDS || has_every_column(members, row->columns);
    return false;
}

/* Whether a map describes a thing which the API has stored, such as a job that has failed, and not
 * the request. A failed request would also say why. */
static bool is_stored_thing(const json_t *members, const SentRow *row)
{
    json_auto_t *sent = raw_json_split(row->record);
    bool gives_reason = json_get(members, "message") || json_get(members, "reason");
    return measure_copy(members, sent, row) == COPY_FIELDS && !gives_reason;
}

/* Whether the value of a member such as `error` says that there is none. It may be a map, as {"code": 0}. */
static bool is_harmless(const char *name, const char *json)
{
    if (matches(VALUE_HARMLESS, json) || (matches(NAME_OF_CODE, name) && matches(VALUE_SUCCESS_CODE, json)))
        return true;

    json_auto_t *members = raw_json_split(json);
    const char *code = json_text(members, "code");
    return code && strcmp(code, "null") != 0 && strcmp(code, "\"\"") != 0 && is_harmless("code", code);
}

/* Whether one member of a map reports a failure, if it is the API that speaks there. */
static bool sounds_like_failure(const json_t *members, const char *name, const SentRow *row)
{
    const char *json = json_text(members, name);
    bool is_bad = false;
    if (matches(NAME_OF_ERROR, name))
        is_bad = !is_harmless(name, json);
    else if (matches(NAME_OF_SUCCESS, name))
        is_bad = matches(VALUE_FALSE, json);
    else if (matches(NAME_OF_STATUS, name))
        is_bad = matches(VALUE_FAILED_STATUS, json);

    if (is_bad && matches(NAME_OF_STATE, name))
        return !is_stored_thing(members, row);
    return is_bad;
}

/* Whether the map at `name`, among `members` that are `depth` maps deep, may be a report on the request. */
static bool may_be_report(const json_t *members, const char *name, int depth, const SentRow *row)
{
    if (depth >= MAX_DEPTH)
        return false;
    if (matches(NAME_OF_ENVELOPE, name))
        return true;
    if (depth == 0)
        return json_object_size(members) == 1 && matches(NAME_OF_ACTION, name);

    /* Under `data`, GraphQL has the result of each mutation. */
    return row->is_graphql || strstr(json_text(members, name), "\"userErrors\"");
}

static bool has_complaint(const char *object, int depth, const SentRow *row)
{
    json_auto_t *members = raw_json_split(object);
    json_each_member (name, json, members) {
        const char *value = json_string_value(json);
        bool complains;
        if (*value == '{' && may_be_report(members, name, depth, row))
            complains = has_complaint(value, depth + 1, row);
        else
            complains = sounds_like_failure(members, name, row);

        if (complains && !is_own_field(members, name, row))
            return true;
    }
    return false;
}

bool write_complaint_is_in_json(const char *answer, const SentRow *row)
{
    if (*answer == '{')
        return has_complaint(answer, 0, row);
    if (*answer != '[')
        return write_complaint_is_in_text(answer);

    json_auto_t *entries = raw_json_split(answer);
    json_each (entry, entries) {
        if (has_complaint(json_string_value(entry), 0, row))
            return true;
    }
    return false;
}

bool write_complaint_is_own_field(const char *answer, const char *name, const SentRow *row)
{
    json_auto_t *members = raw_json_split(answer);
    return is_own_field(members, name, row);
}

bool write_complaint_is_in_text(const char *text)
{
    return matches(TEXT_FAILED, text);
}

bool write_complaint_is_web_page(const char *text, const char *content_type)
{
    if (matches(TEXT_WEB_PAGE, text))
        return true;

    /* Several frameworks call any text HTML, even a mere "OK". */
    bool is_called_html = content_type && strstr(content_type, "html");
    return is_called_html && !matches(TEXT_ONE_WORD, text);
}

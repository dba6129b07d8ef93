#include "worker/http/rules.h"

#include <curl/curl.h>

#include "common/base/watermark.h"
#include "common/config/match.h"

static const char *const ACTIONS[] = {
    [DO_FAIL] = "fail", "retry", "throttle", "reauth", "skip", "split", "reset", NULL};

const Setting RULE_SETTINGS[] = {
    {"status", SETTING_NAMES, .help = "The statuses that it is for, as `403` or `5xx`. By default, any."},
    {"match", SETTING_OBJECT, .help = "A match on `body` and `header` paths."},
    {"do", SETTING_TEXT, .required = true, .choices = ACTIONS + DO_FAIL, .help = "What the response means."},
    {"until", SETTING_TEXT,
     .help = "For `throttle`, a path to a time, or to a number of seconds. By default, Retry-After."},
    {"wait", SETTING_DURATION, .help = "For `throttle`, the wait if the response names none. By default, a backoff."},
    {},
};

/* With ' for ". `if` is a setting of the collection's without which the rule is left out. */
static const char USUAL_RULES[] =
    "[{'status': ['403', '429'], 'match': {'header.retry-after': {'present': true}}, 'do': 'throttle'},"
    " {'status': ['403', '429'], 'match': {'header.x-ratelimit-remaining': '0'}, 'do': 'throttle',"
    "  'until': 'header.x-ratelimit-reset'},"
    " {'status': ['429'], 'do': 'throttle'},"
    " {'status': ['401'], 'do': 'reauth'},"
    " {'status': ['408', '425', '5xx'], 'do': 'retry'},"
    " {'status': ['410'], 'do': 'reset', 'if': 'resume'},"
    " {'match': {'body.errors[0]': {'present': true}}, 'do': 'fail', 'if': 'graphql'},"
    " {'status': ['1xx', '3xx', '4xx', '6xx'], 'do': 'fail'}]";

typedef struct {
    json_t *settings;
    bool is_users;
    GPtrArray *conditions;
    Path *until;
    JsonValue *found; /* one for each condition, and then for `until` */
} Rule;

struct Rules {
    GArray *rules;
};

static void rule_clear(void *data)
{
    Rule *rule = data;
    for (unsigned i = 0; i <= rule->conditions->len; i++)
        json_value_clear(&rule->found[i]);
    g_free(rule->found);
    g_ptr_array_unref(rule->conditions);
    g_clear_pointer(&rule->until, path_free);
    json_decref(rule->settings);
}

static bool add_rule(Rules *rules, json_t *settings, bool is_users, GError **error)
{
    json_each (status, json_get(settings, "status"))
        if (!g_regex_match_simple("^[1-6](\\d\\d|xx)\\z", json_string_value(status), 0, 0))
            return fail_setting(error, "status", "must be as 403 or 5xx, or a list of such");
    if (!json_get(settings, "status") && !json_get(settings, "match"))
        return fail_setting(error, "", "needs a status or a match, or it would be for every response");
    unsigned roots = PATH_BODY | PATH_HEADER;
    g_autoptr(Path) until =
        json_get(settings, "until") ? path_parse(json_text(settings, "until"), roots, "until", error) : NULL;
    GPtrArray *conditions =
        until || !json_get(settings, "until") ? match_parse(json_get(settings, "match"), roots, "match", error) : NULL;
    if (conditions)
        g_array_append_vals(rules->rules,
                            &(Rule){json_incref(settings), is_users, conditions, g_steal_pointer(&until),
                                    g_new0(JsonValue, conditions->len + 1)},
                            1);
    return conditions != NULL;
}

static bool add_users_rules(Rules *rules, const json_t *owner, GError **error)
{
    json_each (settings, json_get(owner, "responses")) {
        if (!add_rule(rules, settings, true, error)) {
            error_nest_entry(error, settings_index);
            error_nest_setting(error, "responses");
            return false;
        }
    }
    return true;
}

Rules *rules_new(const json_t *collection, const json_t *connection, GError **error)
{
    g_autoptr(Rules) rules = g_new(Rules, 1);
    rules->rules = g_array_new(false, false, sizeof(Rule));
    g_array_set_clear_func(rules->rules, rule_clear);
    if (!add_users_rules(rules, collection, error) || !add_users_rules(rules, connection, error))
        return NULL;
    g_autofree char *text = g_strdelimit(g_strdup(USUAL_RULES), "'", '"');
    json_auto_t *usual = json_parse(text, strlen(text), NULL);
    json_each (settings, usual) {
        const char *needed = json_text(settings, "if");
        if (!needed || json_get(collection, needed) || json_get(json_get(collection, "request"), needed))
            add_rule(rules, settings, false, NULL);
    }
    return g_steal_pointer(&rules);
}

void rules_free(Rules *rules)
{
    g_array_unref(rules->rules);
    g_free(rules);
}

static const Path *path_of(const Rule *rule, unsigned index)
{
    return index < rule->conditions->len ? ((Condition *)rule->conditions->pdata[index])->path : rule->until;
}

void rules_watch(Rules *rules, JsonStream *stream)
{
    for (unsigned r = 0; r < rules->rules->len; r++) {
        const Rule *rule = &g_array_index(rules->rules, Rule, r);
        for (unsigned i = 0; i <= rule->conditions->len; i++) {
            json_value_clear(&rule->found[i]);
            if (path_of(rule, i) && path_of(rule, i)->root == PATH_BODY)
                json_stream_watch(stream, path_of(rule, i)->steps, &rule->found[i]);
        }
    }
}

void rules_pick_from_headers(const Http *http, const Path *path, JsonValue *found)
{
    if (!path || (path->root != PATH_HEADER && path->root != PATH_LINK))
        return;
    json_value_clear(found);
    found->text = (path->root == PATH_HEADER ? http_header : http_link)(http, path->steps[0]);
    found->kind = found->text ? KIND_STRING : KIND_NULL;
}

static bool matches(const Rule *rule, const Http *http)
{
    g_autofree char *status = g_strdup_printf("%ld", http_status(http));
    const char class[] = {status[0], 'x', 'x', '\0'};
    const json_t *statuses = json_get(rule->settings, "status");
    if (statuses && !json_has_text(statuses, status) && !json_has_text(statuses, class))
        return false;
    for (unsigned i = 0; i <= rule->conditions->len; i++) {
        JsonValue *found = &rule->found[i];
        rules_pick_from_headers(http, path_of(rule, i), found);
        if (i < rule->conditions->len &&
            !condition_holds(rule->conditions->pdata[i], found->kind != KIND_NULL, found->text))
            return false;
    }
    return true;
}

/* Seconds from now; or a Unix time in seconds or milliseconds, or a date, by the server's own clock. */
static int64_t read_wait_ms(const char *text, const Http *http)
{
    g_autofree char *date = http_header(http, "Date");
    double now_s = (double)(date && curl_getdate(date, NULL) > 0 ? curl_getdate(date, NULL) : time(NULL)), wait_s;
    g_autoptr(GDateTime) iso = watermark_parse_time(text);
    if (watermark_kind(text) == WATERMARK_NUMBER) {
        double number = g_ascii_strtod(text, NULL);
        wait_s = number > 1e12 ? number / 1000 - now_s : number > 1e9 ? number - now_s : number;
    } else if (iso || curl_getdate(text, NULL) > 0) {
        wait_s = (double)(iso ? g_date_time_to_unix(iso) : curl_getdate(text, NULL)) - now_s;
    } else {
        return -1;
    }
    return (int64_t)(CLAMP(wait_s, 0, 1e9) * 1000);
}

static int64_t find_wait_ms(const Rule *rule, const Http *http)
{
    g_autofree char *retry_after = http_header(http, "Retry-After");
    const char *said = rule->found[rule->conditions->len].text ?: retry_after;
    int64_t wait_ms = said ? read_wait_ms(said, http) : -1;
    return wait_ms < 0 && json_get(rule->settings, "wait") ? json_int(rule->settings, "wait") : wait_ms;
}

Verdict rules_judge(Rules *rules, const Http *http)
{
    for (unsigned r = 0; r < rules->rules->len; r++) {
        const Rule *rule = &g_array_index(rules->rules, Rule, r);
        if (!matches(rule, http))
            continue;
        Action action = DO_FAIL;
        while (!json_text_is(rule->settings, "do", ACTIONS[action]))
            action++;
        return (Verdict){action, rule->is_users, find_wait_ms(rule, http)};
    }
    return (Verdict){http_status(http) / 100 == 2 ? DO_ACCEPT : DO_FAIL};
}

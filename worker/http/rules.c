#include "worker/http/rules.h"

#include "common/config/match.h"
#include "worker/http/retry_after.h"

/* How a rule's `do` spells each action. DO_ACCEPT has no name. The NULL ends the list for Setting.choices. */
static const char *const ACTION_NAMES[] = {
    [DO_FAIL] = "fail", [DO_RETRY] = "retry", [DO_THROTTLE] = "throttle", [DO_REAUTH] = "reauth",
    [DO_SKIP] = "skip", [DO_SPLIT] = "split", [DO_RESET] = "reset",       NULL,
};

const Setting RULE_SETTINGS[] = {
    {"status", SETTING_NAMES, .help = "The statuses that it is for, as `403` or `5xx`. By default, any."},
    {"match", SETTING_OBJECT, .help = "A match on `body` and `header` paths."},
    {"do", SETTING_TEXT, .required = true, .choices = &ACTION_NAMES[DO_FAIL], .help = "What the response means."},
    {"until", SETTING_TEXT,
     .help = "For `throttle`, a path to a time, or to a number of seconds. By default, Retry-After."},
    {"wait", SETTING_DURATION, .help = "For `throttle`, the wait if the response names none. By default, a backoff."},
    {},
};

typedef struct {
    const char *settings;  /* the rule as a user would write it, in JSON with ' for " */
    const char *only_with; /* a setting of the collection or of its request, without which the rule is left out */
} BuiltInRule;

/* The rules that follow the user's own, in order. */
static const BuiltInRule BUILT_IN_RULES[] = {
    /* Some APIs report their rate limit as a 403. Only its headers tell that from a true refusal. */
    {.settings = "{'status': ['403', '429'], 'match': {'header.retry-after': {'present': true}}, 'do': 'throttle'}"},
    {.settings = "{'status': ['403', '429'], 'match': {'header.x-ratelimit-remaining': '0'}, 'do': 'throttle',"
                 " 'until': 'header.x-ratelimit-reset'}"},
    {.settings = "{'status': ['429'], 'do': 'throttle'}"},
    {.settings = "{'status': ['401'], 'do': 'reauth'}"},
    {.settings = "{'status': ['408', '425', '5xx'], 'do': 'retry'}"},
    /* "410 Gone" is how a feed says that the position which we resume from is too old. */
    {.settings = "{'status': ['410'], 'do': 'reset'}", .only_with = "resume"},
    /* GraphQL reports its errors inside a 200. */
    {.settings = "{'match': {'body.errors[0]': {'present': true}}, 'do': 'fail'}", .only_with = "graphql"},
    {.settings = "{'status': ['1xx', '3xx', '4xx', '6xx'], 'do': 'fail'}"},
};

typedef struct {
    /* The responses that the rule is for. */
    json_t *statuses;      /* an array of texts such as "403" and "5xx", or NULL for any status */
    GPtrArray *conditions; /* of Condition, all of which must hold */

    /* What it makes of them. */
    Action action;
    Path *until;             /* where a response says how long to wait, or NULL */
    int64_t default_wait_ms; /* the wait if the response does not say, or -1 */
    bool is_from_settings;

    /* What the last response had at the rule's paths. */
    JsonValue *condition_values; /* one for each condition */
    JsonValue until_value;
} Rule;

struct Rules {
    GPtrArray *list; /* of Rule, in the order in which they are tried */
};

/* Forgets what the last response had at the paths of `rule`. */
static void forget_values(Rule *rule)
{
    for (unsigned i = 0; i < rule->conditions->len; i++)
        json_value_clear(&rule->condition_values[i]);
    json_value_clear(&rule->until_value);
}

static void rule_free(void *data)
{
    Rule *rule = data;
    forget_values(rule);
    g_free(rule->condition_values);
    json_decref(rule->statuses);
    g_ptr_array_unref(rule->conditions);
    g_clear_pointer(&rule->until, path_free);
    g_free(rule);
}

/* The action that a rule's `do` names. The settings table has already refused any other word. */
static Action find_action(const char *name)
{
    for (Action action = DO_FAIL; ACTION_NAMES[action]; action++)
        if (g_strcmp0(ACTION_NAMES[action], name) == 0)
            return action;
    return DO_FAIL;
}

/* Fails unless the rule with these settings says which responses it is for, and each of its statuses is well formed. */
static bool check_scope(const json_t *settings, GError **error)
{
    const json_t *statuses = json_get(settings, "status");
    json_each (status, statuses)
        if (!g_regex_match_simple("^[1-6](\\d\\d|xx)\\z", json_string_value(status), 0, 0))
            return fail_setting(error, "status", "must be as 403 or 5xx, or a list of such");

    if (!statuses && !json_get(settings, "match"))
        return fail_setting(error, "", "needs a status or a match, or it would be for every response");
    return true;
}

/* Returns a new rule for one entry of `responses`. An error is about a setting within that entry. */
static Rule *rule_new(const json_t *settings, GError **error)
{
    enum { ROOTS = PATH_BODY | PATH_HEADER };

    if (!check_scope(settings, error))
        return NULL;

    g_autoptr(Path) until = NULL;
    if (json_get(settings, "until")) {
        until = path_parse(json_text(settings, "until"), ROOTS, "until", error);
        if (!until)
            return NULL;
    }
    GPtrArray *conditions = match_parse(json_get(settings, "match"), ROOTS, "match", error);
    if (!conditions)
        return NULL;

    Rule *rule = g_new(Rule, 1);
    *rule = (Rule){
        .statuses = json_incref(json_get(settings, "status")),
        .conditions = conditions,
        .action = find_action(json_text(settings, "do")),
        .until = g_steal_pointer(&until),
        .default_wait_ms = -1,
        .condition_values = g_new0(JsonValue, conditions->len),
    };
    if (json_get(settings, "wait"))
        rule->default_wait_ms = json_int(settings, "wait");
    return rule;
}

/* Adds the `responses` of `owner`, which is the settings of a collection or a connection, or NULL. */
static bool add_rules_from_settings(Rules *rules, const json_t *owner, GError **error)
{
    json_each (entry, json_get(owner, "responses")) {
        Rule *rule = rule_new(entry, error);
        if (!rule) {
            error_nest_entry(error, entry_index);
            error_nest_setting(error, "responses");
            return false;
        }

        rule->is_from_settings = true;
        g_ptr_array_add(rules->list, rule);
    }
    return true;
}

/* Whether `collection`, which may be NULL, has the setting `name`, either itself or in its `request`. */
static bool has_setting(const json_t *collection, const char *name)
{
    const json_t *request = json_get(collection, "request");
    return json_get(collection, name) || json_get(request, name);
}

/* Adds those of BUILT_IN_RULES that apply to `collection`, which may be NULL. */
static void add_built_in_rules(Rules *rules, const json_t *collection)
{
    for (size_t i = 0; i < G_N_ELEMENTS(BUILT_IN_RULES); i++) {
        const BuiltInRule *built_in = &BUILT_IN_RULES[i];
        if (built_in->only_with && !has_setting(collection, built_in->only_with))
            continue;

        g_autofree char *text = g_strdup(built_in->settings);
        g_strdelimit(text, "'", '"');
        json_auto_t *settings = json_parse(text, strlen(text), NULL);
        g_ptr_array_add(rules->list, rule_new(settings, NULL));
    }
}

Rules *rules_new(const json_t *collection, const json_t *connection, GError **error)
{
    g_autoptr(Rules) rules = g_new(Rules, 1);
    rules->list = g_ptr_array_new_with_free_func(rule_free);

    /* The first rule that matches decides, so the most specific come first. */
    if (!add_rules_from_settings(rules, collection, error))
        return NULL;
    if (!add_rules_from_settings(rules, connection, error))
        return NULL;
    add_built_in_rules(rules, collection);

    return g_steal_pointer(&rules);
}

void rules_free(Rules *rules)
{
    g_ptr_array_unref(rules->list);
    g_free(rules);
}

/* Has `stream` fill in `value`, if `path` leads into the body. `path` may be NULL. */
static void watch_if_in_body(JsonStream *stream, const Path *path, JsonValue *value)
{
    if (path && path->root == PATH_BODY)
        json_stream_watch(stream, path->steps, value);
}

void rules_watch(Rules *rules, JsonStream *stream)
{
    for (unsigned rule_index = 0; rule_index < rules->list->len; rule_index++) {
        Rule *rule = rules->list->pdata[rule_index];
        forget_values(rule);

        for (unsigned i = 0; i < rule->conditions->len; i++) {
            const Condition *condition = rule->conditions->pdata[i];
            watch_if_in_body(stream, condition->path, &rule->condition_values[i]);
        }
        watch_if_in_body(stream, rule->until, &rule->until_value);
    }
}

void rules_pick_from_headers(const Http *http, const Path *path, JsonValue *found)
{
    if (!path || (path->root != PATH_HEADER && path->root != PATH_LINK))
        return;

    json_value_clear(found);
    if (path->root == PATH_HEADER)
        found->text = http_header(http, path->steps[0]);
    else
        found->text = http_link(http, path->steps[0]);

    found->kind = KIND_NULL;
    if (found->text)
        found->kind = KIND_STRING;
}

/* Whether `rule` is for any status, or lists this one either exactly, as 503, or by its class, as 5xx. */
static bool is_for_status(const Rule *rule, long status)
{
    if (!rule->statuses)
        return true;

    g_autofree char *exact = g_strdup_printf("%ld", status);
    const char class[] = {exact[0], 'x', 'x', '\0'};
    return json_has_text(rule->statuses, exact) || json_has_text(rule->statuses, class);
}

/* Whether the last response of `http` matches `rule`. Values in the body have been picked out as it streamed by, and
 * those in headers are picked out here. */
static bool rule_matches(Rule *rule, const Http *http)
{
    if (!is_for_status(rule, http_status(http)))
        return false;

    for (unsigned i = 0; i < rule->conditions->len; i++) {
        const Condition *condition = rule->conditions->pdata[i];
        JsonValue *value = &rule->condition_values[i];
        rules_pick_from_headers(http, condition->path, value);

        bool is_present = value->kind != KIND_NULL;
        if (!match_condition_holds(condition, is_present, value->text))
            return false;
    }
    return true;
}

/* How long to pause for the last response of `http`, which has matched `rule`. The response says so at the rule's
 * `until`, or else in Retry-After. If it does not, or cannot be understood, the rule's `wait` applies, or else -1. */
static int64_t find_wait_ms(Rule *rule, const Http *http)
{
    rules_pick_from_headers(http, rule->until, &rule->until_value);
    g_autofree char *retry_after = http_header(http, "Retry-After");
    const char *stated = rule->until_value.text;
    if (!stated)
        stated = retry_after;
    if (!stated)
        return rule->default_wait_ms;

    g_autofree char *server_date = http_header(http, "Date");
    int64_t wait_ms = retry_after_parse_ms(stated, server_date);
    if (wait_ms < 0)
        return rule->default_wait_ms;
    return wait_ms;
}

Verdict rules_judge(Rules *rules, const Http *http)
{
    for (unsigned i = 0; i < rules->list->len; i++) {
        Rule *rule = rules->list->pdata[i];
        if (!rule_matches(rule, http))
            continue;

        return (Verdict){
            .action = rule->action,
            .is_from_settings = rule->is_from_settings,
            .wait_ms = find_wait_ms(rule, http),
        };
    }

    if (http_is_success(http))
        return (Verdict){.action = DO_ACCEPT};
    return (Verdict){.action = DO_FAIL};
}

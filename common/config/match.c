#include "common/config/match.h"

#include "common/base/json.h"
#include "common/base/watermark.h"
#include "common/config/setting.h"

static const Setting TESTS[] = {{"present", SETTING_BOOLEAN}, {"contains", SETTING_TEXT}, {"above", SETTING_TEXT}, {}};

static void condition_free(void *data)
{
    Condition *condition = data;
    path_free(condition->path);
    json_decref(condition->texts);
    g_free(condition);
}

static bool parse_test(const json_t *given, Condition *condition, GError **error)
{
    json_auto_t *test = settings_parse(SETTING_TABLES(TESTS), given, error);
    if (!test)
        return false;
    if (json_object_size(test) != 1)
        return fail_setting(error, "", "must have one of present, contains and above");
    json_array_append(condition->texts, json_get(test, "contains") ?: json_get(test, "above"));
    condition->test = json_get(test, "contains")   ? MATCH_CONTAINS
                      : json_get(test, "above")    ? MATCH_ABOVE
                      : json_flag(test, "present") ? MATCH_PRESENT
                                                   : MATCH_ABSENT;
    return condition->test != MATCH_ABOVE || watermark_kind(json_text(test, "above")) == WATERMARK_NUMBER ||
           fail_setting(error, "above", "must be a number");
}

static bool parse_values(json_t *given, Condition *condition, GError **error)
{
    json_auto_t *values = json_is_array(given) ? json_incref(given) : json_pack("[O]", given);
    json_each (value, values) {
        g_autofree char *text = json_scalar_text(value);
        if (!text)
            return fail_setting(error, "", "must be a value, a list of values, or a test such as {present: true}");
        json_array_append_new(condition->texts, json_string(text));
    }
    return json_array_size(values) || fail_setting(error, "", "is an empty list, which nothing would match");
}

GPtrArray *match_parse(const json_t *given, unsigned roots, const char *setting, GError **error)
{
    if (given && !json_object_size(given)) {
        error_set_setting(error, setting, "must be a map of paths to values, as {status: deleted}");
        return NULL;
    }
    g_autoptr(GPtrArray) conditions = g_ptr_array_new_with_free_func(condition_free);
    json_each_member (text, expected, given) {
        g_autofree char *inner = g_strconcat(setting, ".", text, NULL);
        Path *path = path_parse(text, roots, inner, error);
        if (!path)
            return NULL;
        Condition *condition = g_new(Condition, 1);
        *condition = (Condition){path, json_is_null(expected) ? MATCH_ABSENT : MATCH_ONE_OF, json_array()};
        g_ptr_array_add(conditions, condition);
        if (!json_is_null(expected) && !(json_is_object(expected) ? parse_test(expected, condition, error)
                                                                  : parse_values(expected, condition, error))) {
            error_nest_setting(error, inner);
            return NULL;
        }
    }
    return g_steal_pointer(&conditions);
}

bool condition_holds(const Condition *condition, bool is_present, const char *text)
{
    const char *operand = json_string_value(json_array_get(condition->texts, 0));
    switch (condition->test) {
    case MATCH_PRESENT:
        return is_present;
    case MATCH_ABSENT:
        return !is_present;
    case MATCH_ONE_OF:
        return text && json_has_text(condition->texts, text);
    case MATCH_CONTAINS:
        return text && strstr(text, operand);
    case MATCH_ABOVE:
        return text && watermark_kind(text) == WATERMARK_NUMBER && watermark_compare(text, operand) > 0;
    }
    g_assert_not_reached();
}

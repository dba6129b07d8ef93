#include "common/config/match.h"

#include "common/base/json.h"
#include "common/base/watermark.h"
#include "common/config/setting.h"

/* The tests that are written as a map, such as {present: true}. */
static const Setting TEST_SETTINGS[] = {
    {"present", SETTING_BOOLEAN},
    {"contains", SETTING_TEXT},
    {"above", SETTING_TEXT},
    {},
};

static void condition_free(void *data)
{
    Condition *condition = data;
    path_free(condition->path);
    json_decref(condition->texts);
    g_free(condition);
}

/* Fills in the test and the texts of `condition` from a map with one of TEST_SETTINGS. */
static bool parse_named_test(const json_t *given, Condition *condition, GError **error)
{
    json_auto_t *test = settings_parse(SETTING_TABLES(TEST_SETTINGS), given, error);
    if (!test)
        return false;
    if (json_object_size(test) != 1)
        return fail_setting(error, "", "must have one of present, contains and above");

    json_t *contained = json_get(test, "contains");
    json_t *bound = json_get(test, "above");
    if (contained) {
        condition->test = MATCH_CONTAINS;
        json_array_append(condition->texts, contained);
    } else if (bound) {
        if (watermark_kind(json_string_value(bound)) != WATERMARK_NUMBER)
            return fail_setting(error, "above", "must be a number");
        condition->test = MATCH_ABOVE;
        json_array_append(condition->texts, bound);
    } else if (json_flag(test, "present")) {
        condition->test = MATCH_PRESENT;
    } else {
        condition->test = MATCH_ABSENT;
    }
    return true;
}

/* Adds `value`, as text, to those that a MATCH_ONE_OF `condition` accepts. Fails for a null, a list or a map. */
static bool add_accepted_value(const json_t *value, Condition *condition, GError **error)
{
    g_autofree char *text = json_scalar_text(value);
    if (!text)
        return fail_setting(error, "", "must be a value, a list of values, or a test such as {present: true}");

    json_array_append_new(condition->texts, json_string(text));
    return true;
}

/* Fills in the test and the texts of `condition` from `given`, which is what a match has for the condition's path. */
static bool parse_test(const json_t *given, Condition *condition, GError **error)
{
    if (json_is_null(given)) {
        condition->test = MATCH_ABSENT;
        return true;
    }
    if (json_is_object(given))
        return parse_named_test(given, condition, error);

    condition->test = MATCH_ONE_OF;
    if (!json_is_array(given))
        return add_accepted_value(given, condition, error);

    if (json_array_size(given) == 0)
        return fail_setting(error, "", "is an empty list, which nothing would match");
    json_each (value, given)
        if (!add_accepted_value(value, condition, error))
            return false;
    return true;
}

GPtrArray *match_parse(const json_t *given, unsigned roots, const char *setting, GError **error)
{
    /* An empty map would match everything, which is surely a mistake. Whatever is not a map has the size 0 too. */
    if (given && json_object_size(given) == 0) {
        error_set_setting(error, setting, "must be a map of paths to values, as {status: deleted}");
        return NULL;
    }

    g_autoptr(GPtrArray) conditions = g_ptr_array_new_with_free_func(condition_free);
    json_each_member (path_text, test, given) {
        g_autofree char *condition_setting = g_strconcat(setting, ".", path_text, NULL);
        Path *path = path_parse(path_text, roots, condition_setting, error);
        if (!path)
            return NULL;

        /* The array takes the condition at once, and so frees it if its test turns out to be malformed. */
        Condition *condition = g_new(Condition, 1);
        *condition = (Condition){.path = path, .texts = json_array()};
        g_ptr_array_add(conditions, condition);

        if (!parse_test(test, condition, error)) {
            error_nest_setting(error, condition_setting);
            return NULL;
        }
    }
    return g_steal_pointer(&conditions);
}

bool match_condition_holds(const Condition *condition, bool is_present, const char *text)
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
        /* The watermark functions compare numbers as they are written, so that no digit is lost to a double. */
        return text && watermark_kind(text) == WATERMARK_NUMBER && watermark_compare(text, operand) > 0;
    }
    g_assert_not_reached();
}

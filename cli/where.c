#include "cli/where.h"

/* A field's name, without the spaces around it. It may hold any character that no operator begins with. */
#define FIELD_PATTERN "^\\s*(?<field>[^=!<>]+?)\\s*"

/* Operators of two characters come first, so that <= is not read as < with a value that begins with =. */
static const char COMPARISON_PATTERN[] = FIELD_PATTERN "(?<op>!=|<>|<=|>=|==|=|<|>) ?(?<value>.*)\\z";
static const char NULL_TEST_PATTERN[] = FIELD_PATTERN " (?<op>is null|is not null)\\s*\\z";

/* Returns the match of `pattern` in `text`, or NULL. The match borrows `text`. A dot matches a line end too. */
static GMatchInfo *match_pattern(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_DOTALL, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(regex, text, 0, &match))
        return NULL;
    return g_steal_pointer(&match);
}

/* The one spelling of an operator that the methods know. */
static const char *standard_operator(const char *op)
{
    if (strcmp(op, "<>") == 0)
        return "!=";
    if (strcmp(op, "==") == 0)
        return "=";
    return op;
}

/* Returns a new {field, op} from a match of either pattern. */
static json_t *condition_from_match(const GMatchInfo *match)
{
    g_autofree char *field = g_match_info_fetch_named(match, "field");
    g_autofree char *op = g_match_info_fetch_named(match, "op");
    return json_pack("{ss ss}", "field", field, "op", standard_operator(op));
}

json_t *where_parse(const char *text, GError **error)
{
    g_autoptr(GMatchInfo) comparison = match_pattern(COMPARISON_PATTERN, text);
    if (comparison) {
        json_t *condition = condition_from_match(comparison);
        g_autofree char *value = g_match_info_fetch_named(comparison, "value");
        json_object_set_new(condition, "value", json_string(value));
        return condition;
    }

    g_autoptr(GMatchInfo) null_test = match_pattern(NULL_TEST_PATTERN, text);
    if (null_test)
        return condition_from_match(null_test);

    error_set(error, ERROR_CONFIG,
              "--where is \"%s\", but must be FIELD=VALUE, with any of = != < <= > >=, or FIELD is null", text);
    return NULL;
}

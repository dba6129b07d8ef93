#include "worker/load/transform/match_sql.h"

#include "common/config/match.h"
#include "common/db/sql.h"
#include "worker/load/staging/staging.h"

/* The SQL for each test. For MATCH_ABOVE, a text that is no number gives NULL, where a bare cast would fail. */
static const char *const TEST_TEMPLATES[] = {
    [MATCH_ONE_OF] = "{{text}} IN ({{operands}})",
    [MATCH_PRESENT] = "{{text}} IS NOT NULL",
    [MATCH_ABSENT] = "{{text}} IS NULL",
    [MATCH_CONTAINS] = "strpos({{text}}, {{operands}}) > 0",
    [MATCH_ABOVE] = "substring({{text}} FROM '^-?\\d+(?:\\.\\d+)?$')::numeric > {{operands}}",
};

char *match_sql_steps(char *const *steps)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (char *const *step = steps; *step; step++) {
        g_autofree char *literal = sql_quote_literal(*step);
        sql_append(list, ", ", "%s", literal);
    }
    return g_strdup_printf("ARRAY[%s]::text[]", list->str);
}

/* Returns SQL for the text that `steps` lead to within the jsonb expression `json`. */
static char *text_within(const char *json, char *const *steps)
{
    g_autofree char *path = match_sql_steps(steps);
    return g_strdup_printf("(%s #>> %s)", json, path);
}

/* Returns SQL for the text at a path into one of the source's rows. A field that no JSON record has is merely absent,
 * but a column that a typed source lacks is a mistake in `setting`. */
static char *text_at_path(const Rows *rows, const Path *path, const char *setting, GError **error)
{
    if (load_is_json(rows->load))
        return text_within(STAGING_RECORD, path->steps);

    const Column *column = columns_require(rows->columns, path->steps[0], setting, error);
    if (!column)
        return NULL;
    return text_within(column->json, path->steps + 1);
}

/* Returns SQL for one condition of a match. Its value may be NULL. */
static char *condition_to_sql(const Rows *rows, const MatchSql *request, const Condition *condition, GError **error)
{
    g_autofree char *found = text_at_path(rows, condition->path, request->setting, error);
    if (!found)
        return NULL;

    g_autoptr(GString) text = g_string_new(found);
    if (request->empty_text_is_null)
        g_string_printf(text, "nullif(%s, '')", found);

    g_autoptr(GString) operands = g_string_new(NULL);
    json_each (operand, condition->texts) {
        g_autofree char *literal = sql_quote_literal(json_string_value(operand));
        sql_append(operands, ", ", "%s", literal);
    }

    g_autofree char *test = sql_template(TEST_TEMPLATES[condition->test], "text", text->str, "operands", operands->str);
    if (!request->is_partial)
        return g_steal_pointer(&test);

    g_autofree char *field = sql_quote_literal(condition->path->steps[0]);
    return g_strdup_printf("(%s OR (%s AND NOT " STAGING_RECORD " ? %s))", test, request->is_partial, field);
}

char *match_sql_condition(const Rows *rows, const MatchSql *request, GError **error)
{
    g_autoptr(GPtrArray) conditions = match_parse(request->match, PATH_BARE, request->setting, error);
    if (!conditions)
        return NULL;
    if (conditions->len == 0)
        return g_strdup(sql_boolean(request->value_if_empty));

    g_autoptr(GString) all = g_string_new(NULL);
    list_each (const Condition, condition, conditions) {
        g_autofree char *sql = condition_to_sql(rows, request, condition, error);
        if (!sql)
            return NULL;
        sql_append(all, " AND ", "%s", sql);
    }
    return g_strdup_printf("((%s) IS TRUE)", all->str);
}

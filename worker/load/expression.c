#include "worker/load/expression.h"

#include "common/sql.h"

enum { MAX_GUESSED_COLUMNS = 200 };

char *expression_enclose(const char *text)
{
    return g_strdup_printf("(%s\n)", text);
}

static GString *list_nulls(const GPtrArray *columns)
{
    GString *list = g_string_new(NULL);
    columns_each (column, columns) {
        g_autofree char *name = sql_name(column->name);
        sql_append(list, ", ", "NULL::%s AS %s", column->type, name);
    }
    return list;
}

static char *capture(const char *pattern, const GError *problem)
{
    g_auto(GStrv) parts = g_regex_split_simple(pattern, problem->message, 0, 0);
    return parts[0] && parts[1] ? g_strdup(parts[1]) : NULL;
}

/* Whether a complaint may be only about the types that were guessed. In another language, any may be. */
static bool is_about_guesses(const Load *load, const GError *problem)
{
    g_autofree char *function = capture("^function (?:\\w+\\.)?(\\w+)\\(.* does not exist", problem);
    bool exists = true;
    if (function && db_get_flag(load->db, "SELECT EXISTS (SELECT FROM pg_proc WHERE proname = $1)", DB_ARGS(function),
                                &exists, NULL))
        return exists;
    return !error_may_pass(problem) &&
           !g_regex_match_simple("^(syntax error|unterminated|cannot insert multiple|(relation|type|schema) .* does "
                                 "not exist)|not allowed in WHERE",
                                 problem->message, 0, 0);
}

/* In a WHERE, since that refuses aggregates, window functions and functions that return sets. */
bool expression_check(const Load *load, const GPtrArray *columns, bool complete, const char *text, bool is_condition,
                      const char *setting, GError **error)
{
    g_autoptr(GString) nulls = list_nulls(columns);
    g_autofree char *enclosed = expression_enclose(text);
    for (int guessed = 0;; guessed++) {
        g_autofree char *sql = g_strdup_printf("SELECT FROM (SELECT %s) source WHERE %s%s", nulls->str, enclosed,
                                               is_condition ? "" : " IS NULL");
        g_autoptr(GError) problem = NULL;
        g_autoptr(PGresult) described = db_try_describe(load->db, sql, &problem);
        g_autofree char *missing =
            described || complete ? NULL : capture("^column (?:source\\.|\")(.+?)\"? does not exist", problem);
        if (missing && guessed < MAX_GUESSED_COLUMNS) {
            g_autofree char *name = sql_name(missing);
            sql_append(nulls, ", ", "NULL::text AS %s", name);
        } else if (described || (!complete && is_about_guesses(load, problem))) {
            return true;
        } else {
            error_blame_setting(error, problem, setting, "cannot be used");
            return false;
        }
    }
}

char *expression_list(const json_t *projection)
{
    GString *list = g_string_new(NULL);
    json_each_member (column, text, projection) {
        g_autofree char *name = sql_name(column);
        g_autofree char *enclosed = expression_enclose(json_string_value(text));
        sql_append(list, ", ", "%s AS %s", enclosed, name);
    }
    return g_string_free(list, false);
}

GPtrArray *expression_describe(const Load *load, const GPtrArray *columns, const json_t *projection, GError **error)
{
    g_autoptr(GString) nulls = list_nulls(columns);
    g_autofree char *list = expression_list(projection);
    g_autofree char *sql = g_strdup_printf("SELECT %s FROM (SELECT %s) source", list, nulls->str);
    return columns_of_query(load, sql, error);
}

bool expression_mentions(const char *text, const char *name)
{
    g_autofree char *escaped = g_regex_escape_string(name, -1);
    g_autofree char *pattern = g_strdup_printf("(?<!\\w)%s(?!\\w)", escaped);
    return strchr(name, '"') || g_regex_match_simple(pattern, text, G_REGEX_CASELESS, 0);
}

bool expression_is_column(const char *text, const char *name)
{
    g_autofree char *quoted = sql_name(name);
    return strcmp(text, name) == 0 || strcmp(text, quoted) == 0;
}

#include "worker/load/transform/expression.h"

#include "common/db/sql.h"
#include "common/db/sqlstate.h"

enum { MAX_GUESSED_COLUMNS = 200 };

char *expression_enclose(const char *text)
{
    return g_strdup_printf("(%s\n)", text);
}

static GString *list_nulls(const GPtrArray *columns)
{
    GString *list = g_string_new(NULL);
    columns_each (column, columns) {
        g_autofree char *name = sql_quote_ident(column->name);
        sql_append(list, ", ", "NULL::%s AS %s", column->type, name);
    }
    return list;
}

/* The errors that an expression would get whatever its columns and their types were. */
static const char *const ERRORS_OF_ANY_COLUMNS[] = {
    SQLSTATE_SYNTAX_ERROR,          SQLSTATE_UNDEFINED_TABLE, SQLSTATE_UNDEFINED_OBJECT, /* a type or a collation */
    SQLSTATE_INVALID_SCHEMA_NAME,   SQLSTATE_GROUPING_ERROR,                             /* an aggregate */
    SQLSTATE_WINDOWING_ERROR,                                                            /* a window function */
    SQLSTATE_FEATURE_NOT_SUPPORTED, /* a function that returns a set */
};

/* Whether `name` is a function for some types of argument. An operator that is a keyword, such as BETWEEN, counts. */
static bool is_function_or_keyword(const TableLoad *load, const char *name)
{
    bool is_known = true;
    db_get_flag(load->db,
                "SELECT EXISTS (SELECT FROM pg_proc WHERE proname = $1::text) OR "
                "$1::text IN (SELECT word FROM pg_get_keywords())",
                DB_ARGS(name), &is_known, NULL);
    return is_known;
}

/* Whether an error may be due only to the types that were guessed for columns that have not been read yet. */
static bool is_about_guesses(const TableLoad *load, const GError *problem)
{
    if (error_is_retryable(problem))
        return false;
    if (error_has_sqlstate(problem, SQLSTATE_UNDEFINED_FUNCTION) && error_object_name(problem))
        return is_function_or_keyword(load, error_object_name(problem));

    for (size_t i = 0; i < G_N_ELEMENTS(ERRORS_OF_ANY_COLUMNS); i++)
        if (error_has_sqlstate(problem, ERRORS_OF_ANY_COLUMNS[i]))
            return false;
    return true;
}

/* If the error is about a missing column, adds one of that name and of type text to `nulls`, and to the names that have
 * been `guessed`. Returns false if there is nothing new to try. */
static bool guess_column(const GError *problem, GString *nulls, json_t *guessed)
{
    const char *name = error_object_name(problem);
    if (!error_has_sqlstate(problem, SQLSTATE_UNDEFINED_COLUMN) || !name)
        return false;
    if (json_has_text(guessed, name) || json_array_size(guessed) == MAX_GUESSED_COLUMNS)
        return false;

    g_autofree char *quoted = sql_quote_ident(name);
    sql_append(nulls, ", ", "NULL::text AS %s", quoted);
    json_add_text(guessed, name);
    return true;
}

bool expression_check(const TableLoad *load, const GPtrArray *columns, bool complete, const char *text,
                      bool is_condition, const char *setting, GError **error)
{
    g_autoptr(GString) nulls = list_nulls(columns);
    g_autofree char *enclosed = expression_enclose(text);
    json_auto_t *guessed = json_array();
    for (;;) {
        /* The expression stands in a WHERE, which refuses aggregates, window functions and sets. */
        g_autofree char *sql = g_strdup_printf("SELECT FROM (SELECT %s) source WHERE %s%s", nulls->str, enclosed,
                                               is_condition ? "" : " IS NULL");
        g_autoptr(GError) problem = NULL;
        g_autoptr(PGresult) described = db_try_describe(load->db, sql, &problem);
        if (described)
            return true;
        if (!complete && guess_column(problem, nulls, guessed))
            continue;
        if (!complete && is_about_guesses(load, problem))
            return true;

        error_blame_setting(error, problem, setting, "cannot be used");
        return false;
    }
}

char *expression_list(const json_t *projection)
{
    GString *list = g_string_new(NULL);
    json_each_member (column, text, projection) {
        g_autofree char *name = sql_quote_ident(column);
        g_autofree char *enclosed = expression_enclose(json_string_value(text));
        sql_append(list, ", ", "%s AS %s", enclosed, name);
    }
    return g_string_free(list, false);
}

GPtrArray *expression_describe(const TableLoad *load, const GPtrArray *columns, const json_t *projection,
                               GError **error)
{
    g_autoptr(GString) nulls = list_nulls(columns);
    g_autofree char *list = expression_list(projection);
    g_autofree char *sql = g_strdup_printf("SELECT %s FROM (SELECT %s) source", list, nulls->str);
    return columns_of_query(load->db, sql, error);
}

bool expression_mentions(const char *text, const char *name)
{
    g_autofree char *escaped = g_regex_escape_string(name, -1);
    g_autofree char *pattern = g_strdup_printf("(?<!\\w)%s(?!\\w)", escaped);
    return strchr(name, '"') || g_regex_match_simple(pattern, text, G_REGEX_CASELESS, 0);
}

bool expression_is_column(const char *text, const char *name)
{
    g_autofree char *quoted = sql_quote_ident(name);
    return strcmp(text, name) == 0 || strcmp(text, quoted) == 0;
}

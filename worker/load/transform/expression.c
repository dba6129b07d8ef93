#include "worker/load/transform/expression.h"

#include "common/db/sql.h"
#include "common/db/sqlstate.h"
#include "worker/load/transform/expression.sql.h"

/* Each guess costs one round trip to the target. */
enum { MAX_GUESSED_COLUMNS = 200 };

/* The errors that an expression would get whatever its columns and their types were. */
static const char *const ERRORS_OF_ANY_COLUMNS[] = {
    SQLSTATE_SYNTAX_ERROR,          /* it cannot be parsed */
    SQLSTATE_UNDEFINED_TABLE,       /* a table in a subquery */
    SQLSTATE_UNDEFINED_OBJECT,      /* a type or a collation */
    SQLSTATE_INVALID_SCHEMA_NAME,   /* the schema of a function or a type */
    SQLSTATE_GROUPING_ERROR,        /* an aggregate */
    SQLSTATE_WINDOWING_ERROR,       /* a window function */
    SQLSTATE_FEATURE_NOT_SUPPORTED, /* a function that returns a set */
};

char *expression_enclose(const char *expression)
{
    return g_strdup_printf("(%s\n)", expression);
}

/* Returns a new select list with a NULL for each column, under its name and of its type. */
static GString *list_nulls(const GPtrArray *columns)
{
    GString *list = g_string_new(NULL);
    columns_each (column, columns) {
        g_autofree char *name = sql_quote_ident(column->name);
        sql_append(list, ", ", "NULL::%s AS %s", column->type, name);
    }
    return list;
}

/* Whether `name` is a function for some types of argument. An operator that is a keyword, such as BETWEEN, counts. */
static bool is_function_or_keyword(Db *db, const char *name)
{
    /* If this fails, the answer is no, and the caller reports the error of the expression. */
    bool is_known = false;
    db_get_flag(db, SQL_IS_FUNCTION_OR_KEYWORD, DB_ARGS(name), &is_known, NULL);
    return is_known;
}

/* Whether an expression's error may be due only to the types that were guessed for columns not yet read. */
static bool may_be_due_to_guesses(Db *db, const GError *problem)
{
    if (error_is_retryable(problem))
        return false;

    /* PostgreSQL has one code for a function that does not exist, and for one that does not take these types. */
    const char *name = error_object_name(problem);
    if (error_has_sqlstate(problem, SQLSTATE_UNDEFINED_FUNCTION) && name)
        return is_function_or_keyword(db, name);

    for (size_t i = 0; i < G_N_ELEMENTS(ERRORS_OF_ANY_COLUMNS); i++)
        if (error_has_sqlstate(problem, ERRORS_OF_ANY_COLUMNS[i]))
            return false;
    return true;
}

/* Returns the name of the missing column that an error is about, if that is worth a guess; otherwise NULL. */
static const char *find_column_to_guess(const GError *problem, const Names *guessed)
{
    const char *name = error_object_name(problem);
    if (!error_has_sqlstate(problem, SQLSTATE_UNDEFINED_COLUMN) || !name)
        return NULL;

    /* A name that is still missing after its guess belongs to some other table than `source`. */
    if (json_has_text(guessed, name) || json_array_size(guessed) == MAX_GUESSED_COLUMNS)
        return NULL;
    return name;
}

/* Fails with a config error about `setting`, unless PostgreSQL accepts `predicate` in a WHERE clause over `row`. A
 * WHERE refuses aggregates, window functions and sets, so it takes only what one row alone decides. */
static bool check_predicate(Db *db, ExpressionRow row, const char *predicate, const char *setting, GError **error)
{
    g_autoptr(GString) nulls = list_nulls(row.columns);
    json_auto_t *guessed = json_array();

    for (;;) {
        g_autofree char *sql = g_strdup_printf("SELECT FROM (SELECT %s) source WHERE %s", nulls->str, predicate);
        g_autoptr(GError) problem = NULL;
        g_autoptr(PGresult) described = db_try_describe(db, sql, &problem);
        if (described)
            return true;

        if (!row.is_complete) {
            /* The rows may turn out to have the column that is missing, so try again with one of type text. */
            const char *missing = find_column_to_guess(problem, guessed);
            if (missing) {
                g_autofree char *quoted = sql_quote_ident(missing);
                sql_append(nulls, ", ", "NULL::text AS %s", quoted);
                json_add_text(guessed, missing);
                continue;
            }

            /* The expression is checked again when the rows have been read, and the true types are known. */
            if (may_be_due_to_guesses(db, problem))
                return true;
        }

        error_set_setting_from_cause(error, problem, setting, "cannot be used");
        return false;
    }
}

bool expression_check_value(Db *db, ExpressionRow row, const char *expression, const char *setting, GError **error)
{
    /* IS NULL makes a boolean of a value of any type. */
    g_autofree char *enclosed = expression_enclose(expression);
    g_autofree char *predicate = g_strconcat(enclosed, " IS NULL", NULL);
    return check_predicate(db, row, predicate, setting, error);
}

bool expression_check_condition(Db *db, ExpressionRow row, const char *expression, const char *setting, GError **error)
{
    g_autofree char *predicate = expression_enclose(expression);
    return check_predicate(db, row, predicate, setting, error);
}

char *expression_list_projection(const json_t *projection)
{
    GString *list = g_string_new(NULL);
    json_each_member (column, expression, projection) {
        g_autofree char *name = sql_quote_ident(column);
        g_autofree char *enclosed = expression_enclose(json_string_value(expression));
        sql_append(list, ", ", "%s AS %s", enclosed, name);
    }
    return g_string_free(list, false);
}

GPtrArray *expression_describe_projection(Db *db, const GPtrArray *columns, const json_t *projection, GError **error)
{
    g_autoptr(GString) nulls = list_nulls(columns);
    g_autofree char *list = expression_list_projection(projection);
    g_autofree char *sql = g_strdup_printf("SELECT %s FROM (SELECT %s) source", list, nulls->str);
    return columns_of_query(db, sql, error);
}

bool expression_mentions(const char *expression, const char *name)
{
    /* SQL doubles a quote within a name, so a search for the name as it is would miss it. */
    if (strchr(name, '"'))
        return true;

    g_autofree char *escaped = g_regex_escape_string(name, -1);
    g_autofree char *whole_word = g_strdup_printf("(?<!\\w)%s(?!\\w)", escaped);
    return g_regex_match_simple(whole_word, expression, G_REGEX_CASELESS, 0);
}

bool expression_is_column(const char *expression, const char *name)
{
    g_autofree char *quoted = sql_quote_ident(name);
    return strcmp(expression, name) == 0 || strcmp(expression, quoted) == 0;
}

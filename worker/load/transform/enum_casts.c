#include "worker/load/transform/enum_casts.h"

#include "worker/load/transform/expression.h"

/* The operands of one comparison must all be enums or all be texts. `a BETWEEN b AND c` has the most. */
enum { MAX_OPERANDS = 3 };

/* Finds the names in an expression. Strings and comments match too, with no `name`, so that their words are passed
 * over. `before` or `after` is set if the name is that of a type, an alias, a function, or a part of another table. */
static const char NAME_PATTERN[] =
    "e'(?:[^'\\\\]|\\\\.|'')*+'|'[^']*+'|(?<tag>\\$\\w*\\$).*?\\k<tag>|--[^\\n]*|/\\*.*?\\*/"
    "|(?<before>::\\s*|\\.|\\bAS\\s+)?(?:source\\.)?"
    "(?<name>\"(?:[^\"]|\"\")++\"|\\w[\\w$]*+)(?:(?=(?<after>\\s*[(.])))?";

/* A place where an expression names an enum column. */
typedef struct {
    int start, end; /* in bytes */
    const char *text_type;
    bool is_cast;
} Mention;

static bool has_group(const GMatchInfo *match, const char *group)
{
    int start;
    return g_match_info_fetch_named_pos(match, group, &start, NULL) && start >= 0;
}

/* Returns the column that a match of NAME_PATTERN stands for, or NULL. */
static const Column *find_named_column(const GMatchInfo *match, const GPtrArray *columns)
{
    if (!has_group(match, "name") || has_group(match, "before") || has_group(match, "after"))
        return NULL;

    g_autofree char *written = g_match_info_fetch_named(match, "name");
    g_autofree char *folded = written[0] == '"' ? g_strdup(written) : g_ascii_strdown(written, -1);
    columns_each (column, columns)
        if (expression_is_column(folded, column->name))
            return column;
    return NULL;
}

/* Returns a new array of Mention, in which each is cast. */
static GArray *list_mentions(const char *expression, const GPtrArray *columns)
{
    static GRegex *names;
    if (!names)
        names = g_regex_new(NAME_PATTERN, G_REGEX_CASELESS | G_REGEX_DOTALL, 0, NULL);

    GArray *mentions = g_array_new(false, false, sizeof(Mention));
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(names, expression, 0, &match); g_match_info_matches(match); g_match_info_next(match, NULL)) {
        const Column *column = find_named_column(match, columns);
        if (!column || !column->is_enum)
            continue;

        Mention mention = {.text_type = g_str_has_suffix(column->type, "[]") ? "text[]" : "text", .is_cast = true};
        g_match_info_fetch_pos(match, 0, &mention.start, &mention.end);
        g_array_append_val(mentions, mention);
    }
    return mentions;
}

/* Returns the expression with the casts that `mentions` have now. Newly allocated. */
static char *write_casts(const char *expression, const GArray *mentions)
{
    GString *text = g_string_new(expression);
    for (unsigned i = mentions->len; i-- > 0;) {
        const Mention *mention = &g_array_index(mentions, Mention, i);
        if (!mention->is_cast)
            continue;

        g_autofree char *cast = g_strdup_printf("::%s)", mention->text_type);
        g_string_insert(text, mention->end, cast);
        g_string_insert_c(text, mention->start, '(');
    }
    return g_string_free(text, false);
}

static bool try_expression(Db *db, const GPtrArray *columns, const char *expression, bool *is_valid, GError **error)
{
    ExpressionRow row = {.columns = columns, .is_complete = true};
    g_autoptr(GError) problem = NULL;
    *is_valid = expression_check_value(db, row, expression, "into", &problem);
    if (*is_valid || !error_is_retryable(problem))
        return true;

    g_propagate_error(error, g_steal_pointer(&problem));
    return false;
}

/* Takes back the cast of the mention `first` if the expression can do without it, along with as few of the next ones as
 * that takes. */
static bool take_back_cast(Db *db, const GPtrArray *columns, const char *expression, GArray *mentions, unsigned first,
                           GError **error)
{
    unsigned end = MIN(first + MAX_OPERANDS, mentions->len);
    for (unsigned i = first; i < end; i++) {
        g_array_index(mentions, Mention, i).is_cast = false;

        g_autofree char *candidate = write_casts(expression, mentions);
        bool is_valid;
        if (!try_expression(db, columns, candidate, &is_valid, error))
            return false;
        if (is_valid)
            return true;
    }

    for (unsigned i = first; i < end; i++)
        g_array_index(mentions, Mention, i).is_cast = true;
    return true;
}

char *enum_casts_add(Db *db, const GPtrArray *columns, const char *expression, GError **error)
{
    g_autoptr(GArray) mentions = list_mentions(expression, columns);
    bool is_valid = true;
    if (mentions->len > 0 && !try_expression(db, columns, expression, &is_valid, error))
        return NULL;
    if (is_valid)
        return g_strdup(expression);

    for (unsigned i = 0; i < mentions->len; i++)
        if (g_array_index(mentions, Mention, i).is_cast && !take_back_cast(db, columns, expression, mentions, i, error))
            return NULL;
    return write_casts(expression, mentions);
}

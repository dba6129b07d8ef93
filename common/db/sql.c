#include "common/db/sql.h"

#include "common/base/json.h"

enum { NAME_HASH_LENGTH = 8 };

/* Matches one part of `schema.table` as a user writes it: any text in double quotes, or else text without a dot. */
#define TABLE_NAME_PART "(\"(?:[^\"]|\"\")+\"|[^.\"][^.]*)"

/* Matches one identifier by SQL's own rules, quoted or not. */
#define IDENTIFIER "(\"(?:[^\"]|\"\")++\"|[A-Za-z_[:^ascii:]][A-Za-z0-9_$[:^ascii:]]*+)"

/* Each of the two patterns that are built from those parts has one group for the qualifier, and one for the name. */
enum { GROUP_QUALIFIER = 1, GROUP_NAME = 2 };

bool sql_is_column_name(const char *name)
{
    static const char *const SYSTEM_COLUMNS[] = {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid", NULL};

    size_t length = strlen(name);
    if (length == 0 || length > SQL_MAX_NAME_BYTES)
        return false;
    return !g_strv_contains(SYSTEM_COLUMNS, name) && !g_str_has_prefix(name, SQL_OWN_PREFIX);
}

/* Appends `text` between two `quote` characters. Each character that is among `doubled` is written twice. */
static void append_quoted(GString *sql, const char *text, char quote, const char *doubled)
{
    g_string_append_c(sql, quote);
    for (const char *next = text; *next; next++) {
        if (strchr(doubled, *next))
            g_string_append_c(sql, *next);
        g_string_append_c(sql, *next);
    }
    g_string_append_c(sql, quote);
}

char *sql_quote_ident(const char *name)
{
    GString *quoted = g_string_new(NULL);
    append_quoted(quoted, name, '"', "\"");
    return g_string_free(quoted, false);
}

char *sql_quote_literal(const char *value)
{
    GString *quoted = g_string_new(NULL);

    /* In a plain constant, the meaning of a backslash depends on standard_conforming_strings. In E'...' it does not.
     * The space keeps the E apart from any word before it. */
    if (strchr(value, '\\'))
        g_string_append(quoted, " E");

    append_quoted(quoted, value, '\'', "'\\");
    return g_string_free(quoted, false);
}

char *sql_quote_idents(const json_t *names)
{
    return sql_join_template(names, "{{name}}", ", ");
}

char *sql_join_template(const json_t *names, const char *pattern, const char *separator)
{
    GString *list = g_string_new(NULL);
    json_each (name, names) {
        g_autofree char *quoted = sql_quote_ident(json_string_value(name));
        g_autofree char *item = sql_template(pattern, "name", quoted);
        sql_append(list, separator, "%s", item);
    }
    return g_string_free(list, false);
}

/* Returns the text that `pairs` has for `key`. Patterns are part of the program, so a missing key is a bug. */
static const char *find_replacement(const char *const *pairs, const char *key)
{
    for (const char *const *pair = pairs; pair[0]; pair += 2) {
        if (strcmp(pair[0], key) == 0)
            return pair[1];
    }
    g_assert_not_reached();
}

char *sql_template_pairs(const char *pattern, const char *const *pairs)
{
    GString *filled = g_string_new(NULL);

    const char *rest = pattern;
    for (;;) {
        const char *placeholder = strstr(rest, "{{");
        if (!placeholder)
            break;

        const char *key_start = placeholder + strlen("{{");
        size_t key_length = strcspn(key_start, "}");
        g_autofree char *key = g_strndup(key_start, key_length);

        g_string_append_len(filled, rest, placeholder - rest);
        g_string_append(filled, find_replacement(pairs, key));
        rest = key_start + key_length + strlen("}}");
    }

    g_string_append(filled, rest);
    return g_string_free(filled, false);
}

void sql_append(GString *list, const char *separator, const char *format, ...)
{
    if (list->len > 0)
        g_string_append(list, separator);

    va_list args;
    va_start(args, format);
    g_string_append_vprintf(list, format, args);
    va_end(args);
}

/* Returns a name without its double quotes, in which "" stands for one quote. An unquoted name is only copied. */
static char *unquote(const char *name)
{
    if (name[0] != '"')
        return g_strdup(name);

    GString *inside = g_string_new_len(name + 1, (gssize)strlen(name) - 2);
    g_string_replace(inside, "\"\"", "\"", 0);
    return g_string_free(inside, false);
}

bool sql_split_table(const char *text, char **schema, char **table)
{
    g_autoptr(GRegex) table_name = g_regex_new("^(?:" TABLE_NAME_PART "\\.)?" TABLE_NAME_PART "\\z", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(table_name, text, 0, &match))
        return false;

    /* GLib gives "" for a group that took no part in the match. */
    g_auto(GStrv) groups = g_match_info_fetch_all(match);
    *schema = NULL;
    if (groups[GROUP_QUALIFIER][0] != '\0')
        *schema = unquote(groups[GROUP_QUALIFIER]);

    *table = unquote(groups[GROUP_NAME]);
    return true;
}

char *sql_name_at(const char *statement, int64_t position)
{
    if (position < 1 || position > g_utf8_strlen(statement, -1))
        return NULL;

    const char *start = g_utf8_offset_to_pointer(statement, position - 1);
    g_autoptr(GRegex) qualified_name = g_regex_new("^(?:" IDENTIFIER "\\s*\\.\\s*)*" IDENTIFIER, 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(qualified_name, start, 0, &match))
        return NULL;

    /* PostgreSQL folds a name to lower case unless it is quoted. */
    g_autofree char *name = g_match_info_fetch(match, GROUP_NAME);
    if (name[0] == '"')
        return unquote(name);
    return g_ascii_strdown(name, -1);
}

bool sql_mentions(const char *text, const char *name)
{
    g_autofree char *escaped = g_regex_escape_string(name, -1);
    g_autofree char *pattern = g_strconcat("(?<!\\w)", escaped, "(?!\\w)", NULL);
    return g_regex_match_simple(pattern, text, G_REGEX_CASELESS, 0);
}

char *sql_name_with_hash(const char *name, const char *whole)
{
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, whole, -1);

    /* Cutting the name to fit may split a character. Validating finds where the last whole character ends. */
    size_t room = SQL_MAX_NAME_BYTES - strlen("_") - NAME_HASH_LENGTH;
    const char *end;
    g_utf8_validate_len(name, strnlen(name, room), &end);

    return g_strdup_printf("%.*s_%.*s", (int)(end - name), name, NAME_HASH_LENGTH, hash);
}

char *sql_fit_column_name(const char *name, const char *whole)
{
    if (sql_is_column_name(name))
        return g_strdup(name);

    /* A name with the reserved prefix loses its first character, which is an underscore. */
    if (g_str_has_prefix(name, SQL_OWN_PREFIX))
        return sql_name_with_hash(name + 1, whole);
    return sql_name_with_hash(name, whole);
}

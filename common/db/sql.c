#include "common/db/sql.h"

#include "common/base/json.h"

static char *quote(const char *prefix, const char *text, char mark, const char *doubled)
{
    GString *quoted = g_string_new(prefix);
    g_string_append_c(quoted, mark);
    for (; *text; text++) {
        if (strchr(doubled, *text))
            g_string_append_c(quoted, *text);
        g_string_append_c(quoted, *text);
    }
    return g_string_free(g_string_append_c(quoted, mark), false);
}

bool sql_is_column_name(const char *name)
{
    const char *const reserved[] = {"", "tableoid", "xmin", "cmin", "xmax", "cmax", "ctid", NULL};
    return strlen(name) <= SQL_MAX_NAME_BYTES && !g_strv_contains(reserved, name) &&
           !g_str_has_prefix(name, SQL_OWN_PREFIX);
}

char *sql_quote_ident(const char *name)
{
    return quote("", name, '"', "\"");
}

char *sql_quote_literal(const char *value)
{
    /* E'' reads the same whatever standard_conforming_strings is. */
    return quote(strchr(value, '\\') ? " E" : "", value, '\'', "'\\");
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

char *sql_quote_idents(const json_t *names)
{
    return sql_join_template(names, "{{name}}", ", ");
}

char *sql_template_pairs(const char *pattern, const char *const *pairs)
{
    GString *filled = g_string_new(NULL);
    for (const char *open; (open = strstr(pattern, "{{"));) {
        g_autofree char *key = g_strndup(open + 2, strcspn(open + 2, "}"));
        const char *const *pair = pairs;
        while (*pair && strcmp(*pair, key) != 0)
            pair += 2;
        g_assert(*pair);
        g_string_append_len(filled, pattern, open - pattern);
        g_string_append(filled, pair[1]);
        pattern = open + strlen(key) + strlen("{{}}");
    }
    return g_string_free(g_string_append(filled, pattern), false);
}

void sql_append(GString *list, const char *separator, const char *format, ...)
{
    if (list->len)
        g_string_append(list, separator);
    va_list args;
    va_start(args, format);
    g_string_append_vprintf(list, format, args);
    va_end(args);
}

static char *unquote(const char *part)
{
    if (part[0] != '"')
        return g_strdup(part);
    GString *name = g_string_new_len(part + 1, (gssize)strlen(part) - 2);
    g_string_replace(name, "\"\"", "\"", 0);
    return g_string_free(name, false);
}

bool sql_split_table(const char *text, char **schema, char **table)
{
#define PART "(\"(?:[^\"]|\"\")+\"|[^.\"][^.]*)"
    g_autoptr(GRegex) shape = g_regex_new("^(?:" PART "\\.)?" PART "\\z", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(shape, text, 0, &match))
        return false;
    g_auto(GStrv) parts = g_match_info_fetch_all(match);
    *schema = *parts[1] ? unquote(parts[1]) : NULL;
    *table = unquote(parts[2]);
    return true;
}

char *sql_name_at(const char *statement, int64_t position)
{
    if (position < 1 || position > g_utf8_strlen(statement, -1))
        return NULL;

#define IDENTIFIER "(\"(?:[^\"]|\"\")++\"|[A-Za-z_[:^ascii:]][A-Za-z0-9_$[:^ascii:]]*+)"
    g_autoptr(GRegex) qualified = g_regex_new("^(?:" IDENTIFIER "\\s*\\.\\s*)*" IDENTIFIER, 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(qualified, g_utf8_offset_to_pointer(statement, position - 1), 0, &match))
        return NULL;

    g_autofree char *last_part = g_match_info_fetch(match, 2);
    if (last_part[0] == '"')
        return unquote(last_part);
    return g_ascii_strdown(last_part, -1);
}

char *sql_name_with_hash(const char *name, const char *whole)
{
    enum { HASH_LENGTH = 8 };
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, whole, -1);
    const char *end;
    g_utf8_validate_len(name, strnlen(name, SQL_MAX_NAME_BYTES - HASH_LENGTH - 1), &end);
    return g_strdup_printf("%.*s_%.*s", (int)(end - name), name, HASH_LENGTH, hash);
}

#include "worker/connectors/rest/page_number.h"

static bool has_count(const char *text, const json_t *position)
{
    int64_t number = json_int(position, "number"), before = json_int(position, "before"), value;
    g_auto(GStrv) words = g_regex_split_simple("[^0-9A-Za-z]+", text, G_REGEX_RAW, 0);
    for (char **word = words; *word; word++)
        if (g_ascii_string_to_signed(*word, 10, 0, INT64_MAX, &value, NULL) &&
            (ABS(value - before) <= 1 || value == number || value == number + 1))
            return true;
    return false;
}

/* As it stands, or in base64, which is how Relay's `arrayconnection:19` travels. */
static bool hides_count(const char *token, const json_t *position)
{
    g_autofree char *standard = g_strdelimit(g_strdelimit(g_strconcat(token, "==", NULL), "-", '+'), "_", '/');
    size_t size;
    g_base64_decode_inplace(standard, &size);
    standard[size] = '\0';
    return has_count(token, position) || (g_utf8_validate_len(standard, size, NULL) && has_count(standard, position));
}

bool position_looks_counted(const json_t *position, const char *address)
{
    g_autofree char *token = json_scalar_text(json_get(position, "page"));
    if (token)
        return hides_count(token, position);
    g_auto(GStrv) old_parts = g_strsplit_set(address, "/?&", -1);
    g_auto(GStrv) parts = g_strsplit_set(json_text(position, "url"), "/?&", -1);
    for (char **part = parts; *part; part++) {
        if (g_strv_contains((const char *const *)old_parts, *part))
            continue;
        g_autofree char *value = g_uri_unescape_string(strchr(*part, '=') ? strchr(*part, '=') + 1 : *part, NULL);
        if (g_regex_match_simple("^(p|start|from|page(_?n[a-z]*|%5B(number|offset)%5D|\\[(number|offset)])?|[^=]*("
                                 "offset|skip)|start_?(at|index))=\\d{1,7}$",
                                 *part, G_REGEX_CASELESS, 0) ||
            (value && hides_count(value, position)))
            return true;
    }
    return false;
}

#include "common/redact.h"

#include "common/json.h"

enum { MIN_SECRET_BYTES = 4 };

/* Process-wide on purpose: no caller should be able to log with a shorter list. */
static GHashTable *secrets;

void redact_add(const char *secret)
{
    if (!secret || strlen(secret) < MIN_SECRET_BYTES)
        return;
    if (!secrets)
        secrets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_hash_table_add(secrets, g_strdup(secret));
}

void redact_forget_all(void)
{
    g_clear_pointer(&secrets, g_hash_table_unref);
}

void redact_add_all(const json_t *values)
{
    json_each (value, values)
        redact_add(json_string_value(value));
}

/* How many bytes at `text` spell `byte`, or 0. */
static size_t match_byte(const char *text, unsigned char byte)
{
    static const char ESCAPED[] = "/\"\\\b\f\n\r\t", LETTERS[] = "/\"\\bfnrt";
    if (text[0] == '%' && g_ascii_isxdigit(text[1]) && g_ascii_isxdigit(text[2]) &&
        g_ascii_xdigit_value(text[1]) * 16 + g_ascii_xdigit_value(text[2]) == byte)
        return 3;
    if (text[0] == '\\' && strchr(ESCAPED, byte) && text[1] == LETTERS[strchr(ESCAPED, byte) - ESCAPED])
        return 2;
    bool spaces = (text[0] == '+' && byte == ' ') || (text[0] == ' ' && byte == '+');
    return (unsigned char)text[0] == byte || spaces;
}

/* How many bytes at `text` spell the first character of `secret` in JSON's \u notation, or 0. */
static size_t match_code_point(const char *text, const char *secret)
{
    if (text[0] != '\\' || text[1] != 'u')
        return 0;
    g_autofree gunichar2 *units = g_utf8_to_utf16(secret, g_utf8_next_char(secret) - secret, NULL, NULL, NULL);
    g_autoptr(GString) spelled = g_string_new(NULL);
    for (const gunichar2 *unit = units; unit && *unit; unit++)
        g_string_append_printf(spelled, "\\u%04x", *unit);
    return g_ascii_strncasecmp(text, spelled->str, spelled->len) == 0 ? spelled->len : 0;
}

static size_t match_secret(const char *text, const char *secret)
{
    if (strncmp(text, secret, strlen(secret)) == 0)
        return strlen(secret);
    size_t matched = 0;
    while (*secret) {
        size_t escape = match_code_point(text + matched, secret);
        size_t step = escape ?: match_byte(text + matched, (unsigned char)*secret);
        if (!step)
            return 0;
        matched += step;
        secret = escape ? g_utf8_next_char(secret) : secret + 1;
    }
    return matched;
}

char *redact(const char *text)
{
    if (!secrets)
        return g_strdup(text);
    g_autofree const char **known = (const char **)g_hash_table_get_keys_as_array(secrets, NULL);
    GString *redacted = g_string_new(NULL);
    while (*text) {
        size_t longest = 0;
        for (const char **secret = known; *secret; secret++) {
            size_t matched = match_secret(text, *secret);
            longest = MAX(longest, matched);
        }
        if (longest)
            g_string_append(redacted, "***");
        else
            g_string_append_c(redacted, *text);
        text += MAX(longest, 1);
    }
    return g_string_free(redacted, false);
}

char *redact_to_utf8(const char *text)
{
    g_autofree char *redacted = text ? redact(text) : NULL;
    return text ? g_utf8_make_valid(redacted, -1) : NULL;
}

bool redact_name_is_sensitive(const char *name)
{
    return g_regex_match_simple("key|token|secret|pass|pwd|auth|sig|credential|cookie|^code$", name, G_REGEX_CASELESS,
                                0);
}

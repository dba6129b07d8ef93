#include "common/base/redact.h"

#include "common/base/json.h"

enum { MIN_SECRET_BYTES = 4, MIN_SECRET_PATH_BYTES = 8, MIN_TOKEN_BYTES = 12 };

/* Process-wide on purpose: no caller should be able to log with a shorter list. */
static GHashTable *secrets;

/* Takes over `text`, and returns it percent-decoded if that gives valid text. */
static char *decode(char *text)
{
    char *decoded = g_uri_unescape_string(text, NULL);
    if (!decoded || !g_utf8_validate(decoded, -1, NULL)) {
        g_free(decoded);
        return text;
    }
    g_free(text);
    return decoded;
}

/* A secret that was given percent-encoded may be shown decoded, or encoded in another way. */
static void remember(const char *secret)
{
    if (!secret || strlen(secret) < MIN_SECRET_BYTES)
        return;
    if (!secrets)
        secrets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_hash_table_add(secrets, g_strdup(secret));

    g_autofree char *decoded = decode(g_strdup(secret));
    if (strlen(decoded) >= MIN_SECRET_BYTES)
        g_hash_table_add(secrets, g_steal_pointer(&decoded));
}

/* The path of an HTTP address, or of one that begins with its path. Newly allocated. */
static char *find_path(const char *address)
{
    const char *path = address;
    if (g_uri_peek_scheme(address) && strstr(address, "://")) {
        const char *host = strstr(address, "://") + strlen("://");
        path = host + strcspn(host, "/?#");
    }
    return g_strndup(path, strcspn(path, "?#"));
}

bool redact_looks_like_token(const char *text)
{
    /* Finds a run of letters and digits that is no word. */
    static const char NO_WORD[] = "(?<![A-Za-z0-9])(?=[A-Za-z0-9])(?!(?:"
                                  "[A-Z]?[a-z]{1,15}(?:[A-Z][a-z]{2,14}|By|Id|In|Of|To)*" /* getUserById */
                                  "|[A-Z]{1,10}"                                          /* JSON */
                                  "|[A-Za-z]{1,6}[0-9]{1,2}(?:[a-z]{4,5}[0-9]?)?"         /* oauth2, v1beta1 */
                                  "|[0-9]{1,8}"                                           /* 20240131 */
                                  ")(?![A-Za-z0-9]))";
    static GRegex *no_word;
    if (strlen(text) < MIN_TOKEN_BYTES)
        return false;

    if (!no_word)
        no_word = g_regex_new(NO_WORD, G_REGEX_RAW, 0, NULL);
    return g_regex_match(no_word, text, 0, NULL);
}

void redact_list_path_tokens(const char *address, json_t *tokens)
{
    static GRegex *separator;
    if (!separator)
        separator = g_regex_new("/|\\$\\{[^}]*\\}", G_REGEX_RAW, 0, NULL);

    g_autofree char *path = find_path(address);
    g_auto(GStrv) segments = g_regex_split(separator, path, 0);
    for (char **given = segments; *given; given++) {
        g_autofree char *segment = decode(g_strdup(*given));
        if (!redact_looks_like_token(segment))
            continue;
        json_array_append_new(tokens, json_string(segment));

        /* Telegram's segment is "bot", an id, a colon and the secret. A server may echo it without the first. */
        const char *colon = strrchr(segment, ':');
        if (colon && redact_looks_like_token(colon + 1))
            json_array_append_new(tokens, json_string(colon + 1));
    }
}

void redact_add_path_tokens(const char *address)
{
    if (!address)
        return;

    json_auto_t *tokens = json_array();
    redact_list_path_tokens(address, tokens);
    json_each (token, tokens)
        remember(json_string_value(token));
}

void redact_add(const char *secret)
{
    remember(secret);

    /* An address that is secret, such as a webhook's, is seldom shown whole: a server echoes only its path. */
    const char *scheme = secret ? g_uri_peek_scheme(secret) : NULL;
    if (g_strcmp0(scheme, "http") != 0 && g_strcmp0(scheme, "https") != 0)
        return;
    g_autofree char *path = find_path(secret);
    if (g_str_has_suffix(path, "/"))
        path[strlen(path) - 1] = '\0';
    if (strlen(path) >= MIN_SECRET_PATH_BYTES)
        remember(path);
    redact_add_path_tokens(secret);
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

/* How many bytes at `text` spell `byte` percent-encoded, or 0. An address that is passed inside another is encoded
 * again, so that a colon may be %3A, %253A or %25253A. */
static size_t match_percent(const char *text, unsigned char byte)
{
    if (text[0] != '%')
        return 0;

    for (const char *digits = text + 1; g_ascii_isxdigit(digits[0]) && g_ascii_isxdigit(digits[1]); digits += 2) {
        int value = g_ascii_xdigit_value(digits[0]) * 16 + g_ascii_xdigit_value(digits[1]);
        if (value == byte)
            return (size_t)(digits + 2 - text);
        if (value != '%')
            break;
    }
    return 0;
}

/* How many bytes at `text` spell `byte`, or 0. */
static size_t match_byte(const char *text, unsigned char byte)
{
    static const char ESCAPED[] = "/\"\\\b\f\n\r\t", LETTERS[] = "/\"\\bfnrt";
    size_t encoded = match_percent(text, byte);
    if (encoded)
        return encoded;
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

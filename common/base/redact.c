#include "common/base/redact.h"

#include <glib.h>

#include "common/base/encoded_text.h"

/* Anything shorter than these would match too much ordinary text. */
enum {
    MIN_SECRET_BYTES = 4,
    MIN_SECRET_PATH_BYTES = 8,
    MIN_TOKEN_BYTES = 12,
};

/* The set of registered secrets, or NULL if there are none. It is global on purpose, so that no caller can log with a
 * shorter list. */
static GHashTable *known_secrets;

/* Returns `text` percent-decoded, or a plain copy if decoding does not give valid UTF-8. */
static char *percent_decode(const char *text)
{
    g_autofree char *decoded = g_uri_unescape_string(text, NULL);
    if (!decoded || !g_utf8_validate(decoded, -1, NULL))
        return g_strdup(text);
    return g_steal_pointer(&decoded);
}

/* Adds a secret to `known_secrets`, unless it is NULL or too short. */
static void register_secret(const char *secret)
{
    if (!secret || strlen(secret) < MIN_SECRET_BYTES)
        return;

    if (!known_secrets)
        known_secrets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_hash_table_add(known_secrets, g_strdup(secret));

    /* A secret that was given percent-encoded may be shown decoded, or encoded in another way. */
    g_autofree char *decoded = percent_decode(secret);
    if (strlen(decoded) >= MIN_SECRET_BYTES)
        g_hash_table_add(known_secrets, g_steal_pointer(&decoded));
}

/* Returns a copy of the path in `address`, without any query or fragment. The address is a URL, or begins with its
 * path. It is not parsed strictly, because it may have ${variables} in it. */
static char *copy_path(const char *address)
{
    const char *path = address;

    const char *after_scheme = strstr(address, "://");
    if (after_scheme && g_uri_peek_scheme(address)) {
        const char *host = after_scheme + strlen("://");
        path = host + strcspn(host, "/?#");
    }

    return g_strndup(path, strcspn(path, "?#"));
}

bool redact_looks_like_token(const char *text)
{
    /* Matches at the start of a run of letters and digits, unless the whole run has one of four ordinary shapes. */
    static const char UNUSUAL_RUN[] = "(?<![A-Za-z0-9])(?=[A-Za-z0-9])(?!(?:"
                                      "[A-Z]?[a-z]{1,15}(?:[A-Z][a-z]{2,14}|By|Id|In|Of|To)*" /* getUserById */
                                      "|[A-Z]{1,10}"                                          /* JSON */
                                      "|[A-Za-z]{1,6}[0-9]{1,2}(?:[a-z]{4,5}[0-9]?)?"         /* oauth2, v1beta1 */
                                      "|[0-9]{1,8}"                                           /* 20240131 */
                                      ")(?![A-Za-z0-9]))";
    static GRegex *unusual_run;

    if (strlen(text) < MIN_TOKEN_BYTES)
        return false;

    if (!unusual_run)
        unusual_run = g_regex_new(UNUSUAL_RUN, G_REGEX_RAW, 0, NULL);
    return g_regex_match(unusual_run, text, 0, NULL);
}

void redact_list_path_tokens(const char *address, json_t *tokens)
{
    /* A segment ends at a slash or at a ${variable}. */
    static GRegex *separator;
    if (!separator)
        separator = g_regex_new("/|\\$\\{[^}]*\\}", G_REGEX_RAW, 0, NULL);

    g_autofree char *path = copy_path(address);
    g_auto(GStrv) segments = g_regex_split(separator, path, 0);

    for (char **encoded = segments; *encoded; encoded++) {
        g_autofree char *segment = percent_decode(*encoded);
        if (!redact_looks_like_token(segment))
            continue;
        json_array_append_new(tokens, json_string(segment));

        /* Telegram's segment is "bot", an id, a colon and the secret. A server may echo the secret by itself. */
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
    for (size_t i = 0; i < json_array_size(tokens); i++)
        register_secret(json_string_value(json_array_get(tokens, i)));
}

static bool is_http_address(const char *text)
{
    const char *scheme = g_uri_peek_scheme(text);
    return g_strcmp0(scheme, "http") == 0 || g_strcmp0(scheme, "https") == 0;
}

/* Registers the whole path of an address, without a slash at its end, unless it is too short to stand out. */
static void register_path(const char *address)
{
    g_autofree char *path = copy_path(address);
    if (g_str_has_suffix(path, "/"))
        path[strlen(path) - 1] = '\0';

    if (strlen(path) >= MIN_SECRET_PATH_BYTES)
        register_secret(path);
}

void redact_add(const char *secret)
{
    if (!secret)
        return;

    register_secret(secret);

    /* An address that is secret, such as a webhook's, is seldom shown whole: a server echoes only its path. */
    if (is_http_address(secret)) {
        register_path(secret);
        redact_add_path_tokens(secret);
    }
}

void redact_add_all(const json_t *secrets)
{
    for (size_t i = 0; i < json_array_size(secrets); i++)
        redact_add(json_string_value(json_array_get(secrets, i)));
}

json_t *redact_list_all(void)
{
    json_t *secrets = json_array();
    if (!known_secrets)
        return secrets;

    GHashTableIter entries;
    void *secret;
    g_hash_table_iter_init(&entries, known_secrets);
    while (g_hash_table_iter_next(&entries, &secret, NULL))
        json_array_append_new(secrets, json_string_nocheck(secret));
    return secrets;
}

void redact_forget_all(void)
{
    g_clear_pointer(&known_secrets, g_hash_table_unref);
}

/* Returns how many bytes at the start of `text` spell one of `secrets`, which end with NULL, or 0 if none is there.
 * One secret may be the start of another, so the longest match counts. */
static size_t match_longest_secret(const char *text, const char *const *secrets)
{
    size_t longest = 0;
    for (const char *const *secret = secrets; *secret; secret++) {
        size_t length = encoded_text_match(text, *secret);
        longest = MAX(longest, length);
    }
    return longest;
}

char *redact(const char *text)
{
    if (!known_secrets)
        return g_strdup(text);

    g_autofree const char **secrets = (const char **)g_hash_table_get_keys_as_array(known_secrets, NULL);
    GString *redacted = g_string_new(NULL);

    const char *rest = text;
    while (*rest) {
        size_t secret_length = match_longest_secret(rest, secrets);
        if (secret_length > 0) {
            g_string_append(redacted, "***");
            rest += secret_length;
        } else {
            g_string_append_c(redacted, *rest);
            rest++;
        }
    }
    return g_string_free(redacted, false);
}

char *redact_to_utf8(const char *text)
{
    if (!text)
        return NULL;

    g_autofree char *redacted = redact(text);
    return g_utf8_make_valid(redacted, -1);
}

bool redact_name_is_sensitive(const char *name)
{
    /* "code" counts only as the whole name, as in OAuth2, since a "zip_code" is no credential. */
    static const char SENSITIVE_WORDS[] = "key|token|secret|pass|pwd|auth|sig|credential|cookie|^code$";
    return g_regex_match_simple(SENSITIVE_WORDS, name, G_REGEX_CASELESS, 0);
}

#include "worker/connectors/singer_airbyte/tap_secrets.h"

#include "common/base/redact.h"

#include <string.h>

/* Matches refresh_token, refreshToken and the like, if case is ignored. */
#define REFRESH_TOKEN_PATTERN "refresh.?token"

/* Matches the password in scheme://user:password@host, or a pair name=value. Either way, group 2 is the password or the
 * value. Group 1 is "://" for a URL, and the name for a pair. */
static const char EMBEDDED_VALUE_PATTERN[] = "(?|(://)[^/:@]*:([^/@]+)@|(\\w+)=([^\\s;&]+))";

/* Appends to `secrets` the credentials that are only a part of `text`, as in a URL or a connection string. */
static void collect_embedded_secrets(const char *text, json_t *secrets)
{
    g_autoptr(GRegex) pattern = g_regex_new(EMBEDDED_VALUE_PATTERN, 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_regex_match(pattern, text, 0, &match);

    while (g_match_info_matches(match)) {
        g_autofree char *name = g_match_info_fetch(match, 1);
        g_autofree char *value = g_match_info_fetch(match, 2);
        bool is_url_password = strcmp(name, "://") == 0;
        if (is_url_password || redact_name_is_sensitive(name))
            json_array_append_new(secrets, json_string(value));

        g_match_info_next(match, NULL);
    }
}

/* Appends the credentials in `value` to `secrets`. `is_sensitive` says that the value lies under a sensitive name. */
static void collect_secrets(const json_t *value, bool is_sensitive, json_t *secrets)
{
    if (json_is_string(value)) {
        if (is_sensitive)
            json_array_append(secrets, (json_t *)value);
        collect_embedded_secrets(json_string_value(value), secrets);
    }

    json_each (item, value)
        collect_secrets(item, is_sensitive, secrets);

    json_each_member (name, member, value) {
        /* Everything inside `credentials` is a secret, except for a member such as "auth_type": "oauth". Redacting that
         * would blank an ordinary word out of every message. */
        bool inherits = is_sensitive && !g_str_has_suffix(name, "type");
        collect_secrets(member, inherits || redact_name_is_sensitive(name), secrets);
    }
}

void tap_secrets_collect(const json_t *value, json_t *secrets)
{
    collect_secrets(value, false, secrets);
}

void tap_secrets_redact(const char *json)
{
    /* Integers are read as doubles, so that one that is too big for 64 bits does not make the whole text unreadable. */
    json_auto_t *value = json_loads(json, JSON_DECODE_INT_AS_REAL, NULL);
    json_auto_t *secrets = json_array();
    tap_secrets_collect(value, secrets);
    redact_add_all(secrets);
}

bool tap_secrets_have_refresh_token(const json_t *config)
{
    if (!config)
        return false;

    /* In the config's text, the name of a member is followed by its closing quote. */
    g_autofree char *json = json_format(config);
    return g_regex_match_simple(REFRESH_TOKEN_PATTERN "\"", json, G_REGEX_CASELESS, 0);
}

/* Adds each refresh token in `value`, at any depth, to the object `tokens`. */
static void collect_refresh_tokens(const json_t *value, json_t *tokens)
{
    json_each (item, value)
        collect_refresh_tokens(item, tokens);

    json_each_member (name, member, value) {
        bool has_text = json_string_length(member) > 0;
        if (has_text && g_regex_match_simple(REFRESH_TOKEN_PATTERN "$", name, G_REGEX_CASELESS, 0))
            json_object_set(tokens, json_string_value(member), json_true());
        collect_refresh_tokens(member, tokens);
    }
}

json_t *tap_secrets_list_refresh_tokens(const json_t *config)
{
    json_t *tokens = json_object();
    collect_refresh_tokens(config, tokens);
    return tokens;
}

#include "worker/http/oauth.h"

#include "common/base/breakpoint.h"
#include "common/base/redact.h"
#include "common/protocol/wire.h"
#include "worker/http/http.h"
#include "worker/http/transfer.h"
#include "worker/interface/shared_token.h"

enum { TOKEN_TIMEOUT_MS = WIRE_SHIELD_MS * 3 / 4, MAX_REPLY_BYTES = 1 << 20 };

const Setting OAUTH_SETTINGS[] = {
    {"token_url", SETTING_TEXT, .required = true, .help = "Where tokens are issued."},
    {"client_id", SETTING_TEXT, .required = true, .help = "The client's id."},
    {"client_secret", SETTING_TEXT, .secret = true, .help = "Its secret."},
    {"refresh_token", SETTING_TEXT, .secret = true,
     .help =
         "The first refresh token. Those that replace it are stored. Without one, the grant is client credentials."},
    {"scope", SETTING_TEXT, .help = "The scopes to ask for, with spaces between."},
    {"params", SETTING_PAIRS, .help = "Further fields of the token request, as `{audience: ...}`."},
    {"client_auth", SETTING_TEXT, .default_value = "body", .choices = SETTING_CHOICES("body", "basic"),
     .help = "Where the client's id and secret go."},
    {"origin_field", SETTING_TEXT, .help = "A field of the token's reply that replaces the scheme and host of `url`."},
    {},
};

struct OAuth {
    const json_t *settings;
    SharedToken *grant;
    json_t *token;
    bool is_refused;
    int64_t expires_ms;
};

/* A new client secret leaves a chain of refresh tokens as it is. */
static json_t *list_terms(const json_t *settings)
{
    json_t *terms = json_copy((json_t *)settings);
    if (json_get(settings, "refresh_token"))
        json_each_member (name, value, settings)
            if (!g_strv_contains(SETTING_CHOICES("token_url", "client_id", "refresh_token"), name))
                json_object_del(terms, name);
    return terms;
}

OAuth *oauth_new(const ConnectorContext *source, const json_t *settings)
{
    json_auto_t *terms = list_terms(settings);
    OAuth *oauth = g_new(OAuth, 1);
    *oauth = (OAuth){settings, shared_token_new(source, terms)};
    return oauth;
}

void oauth_free(OAuth *oauth)
{
    shared_token_free(oauth->grant);
    json_decref(oauth->token);
    g_free(oauth);
}

char *basic_authorization(const char *user, const char *password)
{
    g_autofree char *pair = g_strconcat(user, ":", password, NULL);
    g_autofree char *encoded = g_base64_encode((const uint8_t *)pair, strlen(pair));
    redact_add(encoded);
    return g_strconcat("Basic ", encoded, NULL);
}

static void keep_token(OAuth *oauth, json_t *token, int64_t lifetime_ms)
{
    json_decref(oauth->token);
    oauth->token = json_incref(token);
    oauth->is_refused = false;
    oauth->expires_ms = clock_now_ms() + lifetime_ms;
    redact_add(json_text(token, "access_token"));
    redact_add(json_text(token, "refresh_token"));
}

static char *write_form(const json_t *settings, const char *refresh_token, json_t *headers)
{
    const char *id = json_text(settings, "client_id"), *secret = json_text(settings, "client_secret");
    bool is_basic = json_text_is(settings, "client_auth", "basic");
    json_auto_t *fields =
        json_pack("{ss ss* ss* ss* ss*}", "grant_type", refresh_token ? "refresh_token" : "client_credentials",
                  "refresh_token", refresh_token, "scope", json_text(settings, "scope"), "client_id",
                  is_basic ? NULL : id, "client_secret", is_basic ? NULL : secret);
    json_object_update(fields, json_get(settings, "params"));
    if (is_basic) {
        g_autofree char *user = g_uri_escape_string(id, NULL, false);
        g_autofree char *password = g_uri_escape_string(secret ?: "", NULL, false);
        g_autofree char *authorization = basic_authorization(user, password);
        json_object_set_new(headers, "Authorization", json_string(authorization));
    }
    GString *form = g_string_new(NULL);
    json_each_member (name, value, fields)
        http_append_parameter(form, form->len ? '&' : 0, name, json_string_value(value));
    return g_string_free(form, false);
}

static bool collect(void *body, const char *data, size_t size)
{
    return g_string_append_len(body, data, (gssize)size)->len <= MAX_REPLY_BYTES;
}

/* No reply is quoted whole, since it may hold a token that we have not learned to redact. */
static json_t *request_token(const json_t *settings, const char *refresh_token, GError **error)
{
    const char *url = json_text(settings, "token_url");
    json_auto_t *headers = json_object();
    g_autofree char *form = write_form(settings, refresh_token, headers);
    g_autoptr(Http) http = http_new(TOKEN_TIMEOUT_MS, 0);
    g_autoptr(GString) body = g_string_new(NULL);
    HttpCall call = {"POST", url, headers, .body = form, .content_type = "application/x-www-form-urlencoded"};
    if (!http_send(http, url, &call, collect, body, error))
        return NULL;
    long status = http_status(http);
    const GString *text = body->len ? body : http_beginning(http);
    json_auto_t *reply = json_parse(text->str, text->len, NULL);
    const char *access_token = json_text(reply, "access_token");
    if (status / 100 == 2 && access_token && !strpbrk(access_token, "\r\n"))
        return g_steal_pointer(&reply);
    bool may_pass = transfer_status_may_pass(status) || (status / 100 == 2 && !reply);
    const char *said = json_text(reply, "error_description") ?: json_text(reply, "error");
    g_autofree char *reason = redact(said ?: "no reason given"); /* before it is cut */
    error_set(error, may_pass ? ERROR_TRANSIENT : ERROR_AUTH, "HTTP %ld with no access token (%.200s)%s", status,
              reason, may_pass ? "" : ". Check the connection's auth.oauth2");
    return NULL;
}

/* Somewhat short of what the server allows. Where it names no time, a 401 will tell. */
static int64_t find_lifetime_ms(const json_t *reply)
{
    g_autofree char *seconds = json_scalar_text(json_get(reply, "expires_in"));
    int64_t lifetime_ms = CLAMP(g_ascii_strtoll(seconds ?: "0", NULL, 10), 0, INT32_MAX) * SECOND_MS ?: DAY_MS;
    return lifetime_ms - MIN(lifetime_ms / 10, MINUTE_MS);
}

static bool renew(OAuth *oauth, GError **error)
{
    const json_t *settings = oauth->settings;
    const char *refresh_token = json_text(settings, "refresh_token");
    refresh_token = refresh_token ? json_text(oauth->token, "refresh_token") ?: refresh_token : NULL;
    json_auto_t *reply = request_token(settings, refresh_token, error);
    json_auto_t *token = json_pack("{sO ss* sO*}", "access_token", json_get(reply, "access_token"), "refresh_token",
                                   json_text(reply, "refresh_token") ?: refresh_token, "origin",
                                   json_get(reply, json_text(settings, "origin_field") ?: ""));
    int64_t lifetime_ms = find_lifetime_ms(reply);
    breakpoint("renewed");
    if (!shared_token_store(oauth->grant, token, lifetime_ms, reply ? error : NULL) || !reply)
        return fail_while(error, "getting a token from %s", json_text(settings, "token_url"));
    keep_token(oauth, token, lifetime_ms);
    return true;
}

/* A stored token that cannot be read counts as refused. */
static bool obtain(OAuth *oauth, GError **error)
{
    for (;; oauth_refuse_token(oauth)) {
        json_auto_t *claim = shared_token_claim(oauth->grant, oauth->is_refused, error);
        if (!claim)
            return false;
        if (json_get(claim, "token"))
            keep_token(oauth, json_get(claim, "token"), json_int(claim, "lifetime_ms"));
        if (json_flag(claim, "renews"))
            return renew(oauth, error);
        if (json_get(claim, "token"))
            return true;
    }
}

const json_t *oauth_get_token(OAuth *oauth, GError **error)
{
    return clock_now_ms() < oauth->expires_ms || obtain(oauth, error) ? oauth->token : NULL;
}

void oauth_refuse_token(OAuth *oauth)
{
    oauth->is_refused = true;
    oauth->expires_ms = 0;
}

#include "worker/interface/shared_token.h"

#include "common/protocol/wire.h"

enum { WAIT_POLL_MS = 50 };

struct SharedToken {
    const ConnectorContext *source;
    char *id, *renewer;
    int64_t version;
};

SharedToken *shared_token_new(const ConnectorContext *source, const json_t *terms)
{
    g_autofree char *text = json_dumps(terms, JSON_COMPACT | JSON_SORT_KEYS);
    SharedToken *grant = g_new(SharedToken, 1);
    *grant = (SharedToken){source, g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1), wire_process_name()};
    return grant;
}

void shared_token_free(SharedToken *grant)
{
    g_free(grant->id);
    g_free(grant->renewer);
    g_free(grant);
}

/* Takes over `terms`. */
static json_t *ask(const SharedToken *grant, const char *kind, json_t *terms, GError **error)
{
    json_object_update_new(terms, json_pack("{ss ss ss}", "kind", kind, "grant", grant->id, "renewer", grant->renewer));
    return grant->source->ask(grant->source, terms, error);
}

json_t *shared_token_claim(SharedToken *grant, bool is_refused, GError **error)
{
    if (!grant->source->ask)
        return json_pack("{sb}", "renews", true);
    for (json_int_t refused = is_refused ? grant->version : -1;; g_usleep(WAIT_POLL_MS * G_TIME_SPAN_MILLISECOND)) {
        json_auto_t *claim = ask(grant, "claim", json_pack("{sI}", "refused", refused), error);
        if (!claim)
            return NULL;
        if (json_text_is(claim, "state", "wait"))
            continue;
        grant->version = json_int(claim, "version");
        json_object_set_new(claim, "renews", json_boolean(json_text_is(claim, "state", "renew")));
        return g_steal_pointer(&claim);
    }
}

bool shared_token_store(SharedToken *grant, const json_t *token, int64_t lifetime_ms, GError **error)
{
    if (!grant->source->ask)
        return true;
    json_auto_t *stored = ask(grant, "store",
                              json_pack("{sI sO* sI}", "version", (json_int_t)grant->version, "token", token,
                                        "lifetime_ms", (json_int_t)lifetime_ms),
                              error);
    grant->version += stored && token;
    return stored != NULL;
}

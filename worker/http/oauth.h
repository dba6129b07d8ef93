/* An OAuth2 access token, by client credentials or a refresh token, shared by the whole cluster.
 *
 * One slot renews it while the others wait. What the server sends is stored before it is used, since a refresh
 * token may be good for one use only. */
#pragma once

#include "worker/interface/connector.h"

typedef struct OAuth OAuth;

extern const Setting OAUTH_SETTINGS[];

/* Borrows both. */
OAuth *oauth_new(const ConnectorContext *source, const json_t *settings);
void oauth_free(OAuth *oauth);

/* {access_token, origin}, where the latter is from `origin_field`. Borrowed, until the next call. */
const json_t *oauth_get_token(OAuth *oauth, GError **error);

/* Has the next call find another. */
void oauth_refuse_token(OAuth *oauth);

/* "Basic ...", newly allocated, and registered for redaction. */
char *basic_authorization(const char *user, const char *password);

/* The cryptography behind the cluster's three secrets.
 *
 *     TIDEMARK_TOKEN          admits RPC clients
 *     TIDEMARK_CLUSTER_KEY    admits workers, and encrypts their traffic with coordinators
 *     TIDEMARK_SECRET_KEY     encrypts the settings that are stored in Tidemark's database
 *
 * A secret is text, so that it fits in a variable. It is never used as a key itself: each use derives a key of its own
 * from it. The caller frees every result. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"

enum {
    SECRET_KEY_BYTES = 32,  /* of a derived key */
    SECRET_MIN_LENGTH = 16, /* of a secret that a user gives */
};

/* Makes a new secret: 256 random bits, in hex. */
char *secret_generate(void);

/* Splits the value of a variable into its secrets, without the spaces around them. A variable holds several, with
 * commas between, while a secret is being rotated. The first is the one in use. Free the result with g_strfreev(). */
char **secret_split(const char *list);

/* Fills `key` from a secret. Each `purpose` gives another key, which tells nothing about the others. */
void secret_derive(const char *secret, const char *purpose, uint8_t key[SECRET_KEY_BYTES]);

/* Whether two secrets are equal. The time that it takes does not tell where they differ. */
bool secret_equal(const char *a, const char *b);

/* Encrypts and authenticates `value`, and returns it as base64. `label` says what the value is. The result opens only
 * under the same label, so that one stored entry cannot be passed off as another. */
char *secret_seal(const char *secret, const char *label, const json_t *value);

/* Returns the value that secret_seal() encrypted. Fails with ERROR_CONFIG if the secret or the label is another one,
 * or if `sealed` has been altered. */
json_t *secret_open(const char *secret, const char *label, const char *sealed, GError **error);

/* Returns a keyed hash of `value`, in hex, which ignores the order of an object's members. It tells equal values from
 * unequal ones. Without the secret, it gives nothing to test a guessed password against. */
char *secret_digest(const char *secret, const json_t *value);

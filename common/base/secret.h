/* The cluster's three secrets, and what is derived from them.
 *
 * A secret is text, so that it fits in a variable. Each use derives a key of its own from it. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"

enum { SECRET_KEY_BYTES = 32, SECRET_MIN_LENGTH = 16 };

/* 256 random bits as text, newly allocated. */
char *secret_generate(void);

/* A variable holds several while one is being rotated, with commas between. The first is the one in use. */
char **secret_split(const char *list);

void secret_derive(const char *secret, const char *purpose, uint8_t key[SECRET_KEY_BYTES]);

/* Compares in constant time. */
bool secret_equal(const char *a, const char *b);

/* Encrypts and authenticates `value`, as base64. It opens only under the same `label`, so that one
 * stored entry cannot be passed off as another. */
char *secret_seal(const char *secret, const char *label, const json_t *value);
json_t *secret_open(const char *secret, const char *label, const char *sealed, GError **error);

/* Tells equal values from unequal ones, and gives nothing to guess against without the secret. */
char *secret_digest(const char *secret, const json_t *value);

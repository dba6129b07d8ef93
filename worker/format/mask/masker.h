/* Turns a private value into what stands in its place: HMAC-SHA-256 of its text in hex, or MASK_REDACTED. */
#pragma once

#include "common/config/mask.h"

#define MASK_REDACTED "[redacted]"

typedef struct Masker Masker;

/* `key` is the setting `mask_key`. It may be NULL if nothing is hashed. */
Masker *masker_new(const char *key);
void masker_free(Masker *masker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Masker, masker_free)

/* Returns what stands for a value, given its spelling; see spelling.h. The result is good until the next call, and
 * needs no escape in JSON or in COPY's text format. */
const char *masker_apply(Masker *masker, MaskMethod method, const char *text, size_t size);

/* As masker_apply(), for the text of a JSON number. */
const char *masker_apply_to_number(Masker *masker, MaskMethod method, const char *number);

/* Whether `text` has the form of what masker_apply() returns. */
bool masker_could_have_made(const char *text);

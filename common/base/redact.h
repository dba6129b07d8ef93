/* Keeps secrets out of text, by their values.
 *
 * A process registers each secret as it learns it. Log lines and outgoing errors then pass through redact(), so a
 * secret is caught wherever it turns up, even when a server echoes it back. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Registers a copy of a secret for the whole process. NULL is ignored. So is a value of under four bytes, which would
 * match everywhere. If the secret is an HTTP address, its path and the tokens in that path become secrets too. */
void redact_add(const char *secret);

/* Registers each string of an array, as redact_add() does. */
void redact_add_all(const json_t *secrets);

/* Returns a new array of every secret that is registered. */
json_t *redact_list_all(void);

/* Forgets every secret. A slot does this between tasks, or it would keep every token that it ever saw. */
void redact_forget_all(void);

/* Returns a copy of `text` with each secret replaced by "***", however the secret is percent-encoded or escaped as
 * JSON. The caller frees the result. */
char *redact(const char *text);

/* Redacts as redact() does, and also replaces any bytes that are not valid UTF-8. Returns NULL for NULL. */
char *redact_to_utf8(const char *text);

/* Whether a header, a parameter or a variable of this name is likely to hold a credential. */
bool redact_name_is_sensitive(const char *name);

/* Whether `text` is long enough to be a token, and does not read as words and short numbers, as "getUserProfile" and
 * "2024-01-31-export" do. Nothing tells a token from a random id, so an id counts as a token. */
bool redact_looks_like_token(const char *text);

/* Appends to the array `tokens` each segment of an address's path that looks like a token. Some APIs take their
 * credential as such a segment, where it has no name to be known by. `address` is a URL or a path, and may have
 * ${variables} in it. */
void redact_list_path_tokens(const char *address, json_t *tokens);

/* Registers as secrets the tokens that redact_list_path_tokens() finds in `address`. NULL is ignored. */
void redact_add_path_tokens(const char *address);

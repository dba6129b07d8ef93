/* Keeps secrets out of text, by value.
 *
 * A process registers each secret as it learns it. Log lines and outgoing errors then pass through
 * redact(), so a secret is caught wherever it turns up, even when a server echoes it back. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Takes a copy. Values of under four bytes are ignored: they would match everywhere. Of an HTTP address, the path
 * and the tokens in it become secrets too. */
void redact_add(const char *secret);
void redact_add_all(const json_t *secrets);

/* For a slot between tasks, which would otherwise keep every token that it ever saw. */
void redact_forget_all(void);

/* A copy of `text` with each secret replaced by "***", however it is percent-encoded or JSON-escaped. */
char *redact(const char *text);
/* The same, with what is not UTF-8 replaced too. Passes on a NULL. */
char *redact_to_utf8(const char *text);

/* Whether a header, a parameter or a variable of this name is likely to hold a credential. */
bool redact_name_is_sensitive(const char *name);

/* Whether `text` is long enough to be a token, and does not read as words and short numbers. "getUserProfile" and
 * "2024-01-31-export" do. Nothing tells a token from a random id, so an id counts as one. */
bool redact_looks_like_token(const char *text);

/* Some APIs take their credential as a segment of the path, where it has no name to be known by. These add each segment
 * that looks like a token to the array `tokens`, or to the process's secrets. `address` is a URL or a path, and may
 * have
 * ${variables} in it. The second does nothing for NULL. */
void redact_list_path_tokens(const char *address, json_t *tokens);
void redact_add_path_tokens(const char *address);

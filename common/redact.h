/* Keeps secrets out of text, by value.
 *
 * A process registers each secret as it learns it. Log lines and outgoing errors then pass through
 * redact(), so a secret is caught wherever it turns up, even when a server echoes it back. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Takes a copy. Values of under four bytes are ignored: they would match everywhere. */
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

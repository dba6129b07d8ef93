/* Gives a value the one text that is hashed for it, so that equal values have equal hashes.
 *
 * The same value may come in COPY's binary format, in its text format or as JSON, and with different types:
 *
 *     Value                                         Its spelling
 *     the integer 5, the bigint 5, numeric 5.00     5
 *     the boolean t                                 true
 *     the char(5) "ab   "                           ab
 *     the timestamptz 2024-01-31 12:00:00.50+00     2024-01-31T12:00:00.5Z
 *
 * Any other value is spelled as PostgreSQL prints it. Users compute hashes by these rules, which are in
 * docs/masking.md, and stored hashes rest on them. So they must never change. */
#pragma once

#include "worker/format/copy/copy_row.h"
#include "worker/format/copy/copy_type.h"

/* What the spelling of a typed column's values depends on. */
typedef struct {
    CopyKind kind;       /* COPY_TEXT for any type that has no kind of its own */
    bool is_padded;      /* the type is char(n) */
    bool decodes_binary; /* spelling_decode_binary() can read its values */
} SpellingType;

/* Takes a type's name as format_type() gives it. */
SpellingType spelling_type_parse(const char *name);

/* Turns `text`, which is a value of `type` as PostgreSQL prints it, into its spelling. */
void spelling_normalize(SpellingType type, GString *text);

/* Sets `text` to the spelling of a field of COPY's binary format that is not null. */
void spelling_decode_binary(SpellingType type, CopyBytes field, GString *text);

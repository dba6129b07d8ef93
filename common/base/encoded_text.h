/* Recognises a known text however it has been encoded, so that common/base/redact.h finds a secret in any form.
 *
 * A server that echoes a secret may percent-encode it, or escape it as JSON, and each library chooses other characters
 * to encode. There are too many combinations to list, so the known text is followed one character at a time, and each
 * character may be written in any of these ways:
 *
 *     The character    May be written as
 *     any              itself, %2F, %252F and so on, or JSON's backslash, "u" and four hex digits
 *     / " \            with a backslash before it
 *     a control code   \b, \f, \n, \r or \t
 *     a space or +     either of the two, since a form's encoding turns one into the other
 *
 * So the known text `a/b c` is found at the start of `a%2Fb+c&x=1`, where it takes up 7 bytes, and at the start of
 * `a\/b%2520c"}`, where it takes up 10. */
#pragma once

#include <stddef.h>

/* Returns how many bytes at the start of `text` spell the whole of `known`, or 0 if `text` does not start with it. */
size_t encoded_text_match(const char *text, const char *known);

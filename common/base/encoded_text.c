/* Each match_ function here returns how many bytes at the start of `text` spell what it looks for, or else 0. */
#include "common/base/encoded_text.h"

#include <glib.h>
#include <stdbool.h>

/* Whether two bytes may stand for each other. A form's encoding writes a space as "+". */
static bool are_alike(int first, int second)
{
    if (first == ' ' || first == '+')
        return second == ' ' || second == '+';
    return first == second;
}

/* Matches `byte` in percent-encoding. An address that is passed inside another is encoded again, which turns each "%"
 * into "%25". So a colon may be %3A, %253A or %25253A. */
static size_t match_percent_escape(const char *text, unsigned char byte)
{
    if (text[0] != '%')
        return 0;

    const char *next = text + 1;
    while (g_ascii_isxdigit(next[0]) && g_ascii_isxdigit(next[1])) {
        int value = g_ascii_xdigit_value(next[0]) * 16 + g_ascii_xdigit_value(next[1]);
        next += 2;

        if (are_alike(value, byte))
            return (size_t)(next - text);
        if (value != '%')
            return 0;
    }
    return 0;
}

/* Matches `byte` as one of JSON's escapes of two characters, such as \n. */
static size_t match_backslash_escape(const char *text, unsigned char byte)
{
    /* Each byte that has such an escape, and at the same position the character that follows the backslash. */
    static const char BYTES[] = "/\"\\\b\f\n\r\t";
    static const char ESCAPES[] = "/\"\\bfnrt";

    if (text[0] != '\\')
        return 0;

    const char *found = strchr(BYTES, byte);
    if (!found || text[1] != ESCAPES[found - BYTES])
        return 0;
    return 2;
}

/* Matches one byte, escaped or plain. Escapes are tried first, or else "%25" would be taken for a "%" and a "25". */
static size_t match_byte(const char *text, unsigned char byte)
{
    size_t length = match_percent_escape(text, byte);
    if (length > 0)
        return length;

    length = match_backslash_escape(text, byte);
    if (length > 0)
        return length;

    if (are_alike((unsigned char)text[0], byte))
        return 1;
    return 0;
}

/* Matches the UTF-8 character at `character` as JSON's escape of its number. That escape counts in UTF-16, so a
 * character beyond U+FFFF takes two of them. */
static size_t match_unicode_escape(const char *text, const char *character)
{
    if (text[0] != '\\' || text[1] != 'u')
        return 0;

    long character_bytes = g_utf8_next_char(character) - character;
    g_autofree gunichar2 *units = g_utf8_to_utf16(character, character_bytes, NULL, NULL, NULL);
    if (!units)
        return 0;

    g_autoptr(GString) escape = g_string_new(NULL);
    for (const gunichar2 *unit = units; *unit; unit++)
        g_string_append_printf(escape, "\\u%04x", *unit);

    if (g_ascii_strncasecmp(text, escape->str, escape->len) != 0)
        return 0;
    return escape->len;
}

size_t encoded_text_match(const char *text, const char *known)
{
    /* The plain form is tried first. The loop below would miss it if `known` itself has something like "%25" in it. */
    size_t known_length = strlen(known);
    if (strncmp(text, known, known_length) == 0)
        return known_length;

    size_t matched = 0;
    const char *unmatched = known;
    while (*unmatched) {
        /* A Unicode escape stands for a whole character, and every other form for a single byte. */
        size_t length = match_unicode_escape(text + matched, unmatched);
        if (length > 0) {
            unmatched = g_utf8_next_char(unmatched);
        } else {
            length = match_byte(text + matched, (unsigned char)*unmatched);
            unmatched++;
        }

        if (length == 0)
            return 0;
        matched += length;

        /* A percent sign that has been encoded again is %2525, of which match_byte() takes only the first three. */
        if (unmatched[-1] == '%' && !g_str_has_prefix(unmatched, "25"))
            while (strncmp(text + matched, "25", 2) == 0)
                matched += 2;
    }
    return matched;
}

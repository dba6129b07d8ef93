#include "worker/format/json/json_escape.h"

#include <string.h>

enum {
    PREFIX_BYTES = 2, /* a backslash and one character, which is all of an escape such as \n */
    UNICODE_ESCAPE_BYTES = 6,
    SURROGATE_PAIR_BYTES = 2 * UNICODE_ESCAPE_BYTES,
};

enum { NO_CODE = -1, FIRST_HIGH_SURROGATE = 0xD800, FIRST_LOW_SURROGATE = 0xDC00, LAST_LOW_SURROGATE = 0xDFFF };

/* Returns the number that an escape such as \u00e9 at `text` gives, or NO_CODE if no such escape is there. */
static int unicode_escape_code(const char *text, const char *end)
{
    if (end - text < UNICODE_ESCAPE_BYTES || text[0] != '\\' || text[1] != 'u')
        return NO_CODE;

    int code = 0;
    for (int i = PREFIX_BYTES; i < UNICODE_ESCAPE_BYTES; i++) {
        if (!g_ascii_isxdigit(text[i]))
            return NO_CODE;
        code = code * 16 + g_ascii_xdigit_value(text[i]);
    }
    return code;
}

static bool is_high_surrogate(int code)
{
    return code >= FIRST_HIGH_SURROGATE && code < FIRST_LOW_SURROGATE;
}

static bool is_low_surrogate(int code)
{
    return code >= FIRST_LOW_SURROGATE && code <= LAST_LOW_SURROGATE;
}

/* Returns how many bytes to skip at the backslash `escape` before looking for the next, or 0 if the escape is bad. A
 * surrogate pair is skipped whole, so that its second half is not met alone. */
static size_t good_escape_length(const char *escape, const char *end)
{
    int code = unicode_escape_code(escape, end);
    if (is_high_surrogate(code) && is_low_surrogate(unicode_escape_code(escape + UNICODE_ESCAPE_BYTES, end)))
        return SURROGATE_PAIR_BYTES;
    if (code == 0 || is_high_surrogate(code) || is_low_surrogate(code))
        return 0;
    return PREFIX_BYTES;
}

/* Returns the first backslash from `text` on, or NULL. `text` may be past `end`. */
static const char *find_backslash(const char *text, const char *end)
{
    if (text >= end)
        return NULL;
    return memchr(text, '\\', (size_t)(end - text));
}

const char *json_escape_find_bad(const char *text, const char *end)
{
    const char *escape = find_backslash(text, end);
    while (escape) {
        size_t length = good_escape_length(escape, end);
        if (length == 0 && unicode_escape_code(escape, end) == 0)
            return "a NUL character";
        if (length == 0)
            return "half a surrogate pair";

        escape = find_backslash(escape + length, end);
    }
    return NULL;
}

size_t json_escape_repair(GString *text, bool is_whole, int64_t *count)
{
    const char *end = text->str + text->len;

    const char *escape = find_backslash(text->str, end);
    while (escape) {
        size_t offset = (size_t)(escape - text->str);
        if (!is_whole && end - escape < SURROGATE_PAIR_BYTES)
            return offset;

        size_t length = good_escape_length(escape, end);
        if (length == 0) {
            /* The replacement is as long as what it replaces, so the text does not move. */
            g_string_overwrite(text, offset, "\\ufffd");
            (*count)++;
            length = UNICODE_ESCAPE_BYTES;
        }

        escape = find_backslash(escape + length, end);
    }
    return text->len;
}

/* Appends the escape for a character, spelled as jansson spells it, so that either way gives a record the same text. */
static void append_escape(GString *json, char character)
{
    static const char CHARACTERS[] = "\"\\\b\f\n\r\t";
    static const char LETTERS[] = "\"\\bfnrt";

    const char *found = strchr(CHARACTERS, character);
    if (!found || character == '\0') {
        g_string_append_printf(json, "\\u%04X", (unsigned)character);
        return;
    }

    g_string_append_c(json, '\\');
    g_string_append_c(json, LETTERS[found - CHARACTERS]);
}

void json_escape_append_string(GString *json, const char *text, size_t size)
{
    g_string_append_c(json, '"');

    size_t copied = 0;
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)text[i];
        if (byte >= ' ' && byte != '"' && byte != '\\')
            continue;

        g_string_append_len(json, text + copied, (gssize)(i - copied));
        append_escape(json, text[i]);
        copied = i + 1;
    }

    g_string_append_len(json, text + copied, (gssize)(size - copied));
    g_string_append_c(json, '"');
}

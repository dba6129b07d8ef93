#include "worker/format/json/json_escape.h"

enum { ESCAPE = sizeof "\\u0000" - 1, PAIR = 2 * ESCAPE, HIGH = 0xD800, LOW = 0xDC00, HALF_MASK = 0xFC00 };

/* The code of the escape of a code point at `text`, or -1. */
static int code_at(const char *text, const char *end)
{
    int code = end - text >= ESCAPE && text[0] == '\\' && text[1] == 'u' ? 0 : -1;
    for (int i = 2; code >= 0 && i < ESCAPE; i++)
        code = g_ascii_isxdigit(text[i]) ? code * 16 + g_ascii_xdigit_value(text[i]) : -1;
    return code;
}

/* The length of the escape at `text`, or 0 if it is a bad one. */
static size_t measure(const char *text, const char *end)
{
    int code = code_at(text, end);
    if ((code & HALF_MASK) == HIGH && (code_at(text + ESCAPE, end) & HALF_MASK) == LOW)
        return PAIR;
    return code == 0 || (code >= HIGH && code <= (LOW | 0x3FF)) ? 0 : 2;
}

const char *json_escape_find_bad(const char *text, const char *end)
{
    for (size_t length; text < end && (text = memchr(text, '\\', (size_t)(end - text))); text += length)
        if (!(length = measure(text, end)))
            return code_at(text, end) == 0 ? "a NUL character" : "half a surrogate pair";
    return NULL;
}

size_t json_escape_repair(GString *text, bool is_whole, int64_t *count)
{
    char *end = text->str + text->len;
    for (char *at = text->str; at < end && (at = memchr(at, '\\', (size_t)(end - at))); at += measure(at, end)) {
        if (!is_whole && end - at < PAIR)
            return (size_t)(at - text->str);
        if (!measure(at, end)) {
            g_string_overwrite(text, (size_t)(at - text->str), "\\ufffd");
            ++*count;
        }
    }
    return text->len;
}

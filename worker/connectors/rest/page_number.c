#include "worker/connectors/rest/page_number.h"

#include <string.h>

/* A parameter of a link that is a count by its name. A value of more than seven digits is more likely an id or a time,
 * as in from=1704067200. */
static const char COUNTING_PARAMETER[] = "^(p|start|from|page"
                                         "|page_?n[a-z]*"             /* pageNo, page_number */
                                         "|page\\[(number|offset)]"   /* as JSON:API has them */
                                         "|page%5B(number|offset)%5D" /* JSON:API's, percent-encoded */
                                         "|[^=]*(offset|skip)"        /* offset, $skip */
                                         "|start_?(at|index)"         /* startAt, start_index */
                                         ")=\\d{1,7}$";

/* Whether `number` could be the offset or the page number of `next`, counted from 0 or from 1. An offset may also be
 * that of the last record that was read. */
static bool fits_location(int64_t number, const PageLocation *next)
{
    bool fits_offset = ABS(number - next->records_before) <= 1;
    bool fits_page_number = number == next->pages_before || number == next->pages_before + 1;
    return fits_offset || fits_page_number;
}

/* Whether one of the words in `text` is a number that fits `next`. */
static bool text_has_count(const char *text, const PageLocation *next)
{
    g_auto(GStrv) words = g_regex_split_simple("[^0-9A-Za-z]+", text, G_REGEX_RAW, 0);
    for (char **word = words; *word; word++) {
        int64_t number;
        bool is_number = g_ascii_string_to_signed(*word, 10, 0, INT64_MAX, &number, NULL);
        if (is_number && fits_location(number, next))
            return true;
    }
    return false;
}

/* Decodes a token as base64, in either alphabet and with or without padding. Returns the result, newly allocated, or
 * NULL if that is not text. */
static char *decode_base64_text(const char *token)
{
    g_autofree char *buffer = g_strconcat(token, "==", NULL);
    g_strdelimit(buffer, "-", '+');
    g_strdelimit(buffer, "_", '/');

    size_t size;
    g_base64_decode_inplace(buffer, &size);
    if (!g_utf8_validate_len(buffer, size, NULL))
        return NULL;
    return g_strndup(buffer, size);
}

/* Whether `token` has a number that fits `next`, in plain text or in base64. */
static bool token_has_count(const char *token, const PageLocation *next)
{
    if (text_has_count(token, next))
        return true;

    g_autofree char *decoded = decode_base64_text(token);
    return decoded && text_has_count(decoded, next);
}

/* Whether one part of an address holds a count. A part is a segment of the path, or a parameter as name=value. */
static bool url_part_has_count(const char *part, const PageLocation *next)
{
    if (g_regex_match_simple(COUNTING_PARAMETER, part, G_REGEX_CASELESS, 0))
        return true;

    const char *equals_sign = strchr(part, '=');
    const char *escaped_value = equals_sign ? equals_sign + 1 : part;
    g_autofree char *value = g_uri_unescape_string(escaped_value, NULL);
    return value && token_has_count(value, next);
}

bool page_number_is_hidden_in(const PageLocation *next, const char *previous_url)
{
    g_autofree char *token = json_scalar_text(next->value);
    if (token)
        return token_has_count(token, next);

    /* A part that both addresses have, such as limit=20, cannot be what moves from page to page. */
    g_auto(GStrv) previous_parts = g_strsplit_set(previous_url, "/?&", -1);
    g_auto(GStrv) parts = g_strsplit_set(next->url, "/?&", -1);
    for (char **part = parts; *part; part++) {
        bool is_new = !g_strv_contains((const char *const *)previous_parts, *part);
        if (is_new && url_part_has_count(*part, next))
            return true;
    }
    return false;
}

#include "worker/format/utf8.h"

void utf8_append_escaped(GString *out, const char *text, size_t size)
{
    const char *end = text + size;
    while (text < end) {
        const char *valid_end;
        g_utf8_validate_len(text, (size_t)(end - text), &valid_end);
        g_string_append_len(out, text, valid_end - text);
        if (valid_end == end)
            return;

        g_string_append_printf(out, "\\x%02x", (unsigned char)*valid_end);
        text = valid_end + 1;
    }
}

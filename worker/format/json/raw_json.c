#include "worker/format/json/raw_json.h"

#include <string.h>
#include <yajl/yajl_parse.h>

typedef struct {
    yajl_handle parser;
    const char *text;
    json_t *parts;
    char *name;
    int depth;
    size_t start; /* of the next part, give or take the punctuation before it */
} Splitter;

static int end_value(void *context)
{
    Splitter *splitter = context;
    if (splitter->depth != 1)
        return splitter->depth > 1;
    const char *start = splitter->text + splitter->start;
    start += strspn(start, ":, \t\r\n");
    splitter->start = yajl_get_bytes_consumed(splitter->parser);
    json_t *part = json_stringn_nocheck(start, (size_t)(splitter->text + splitter->start - start));
    return (splitter->name ? json_object_set_new(splitter->parts, splitter->name, part)
                           : json_array_append_new(splitter->parts, part)) == 0;
}

static int on_boolean(void *splitter, int value)
{
    return end_value(splitter);
}

static int on_number(void *splitter, const char *text, size_t size)
{
    return end_value(splitter);
}

static int on_string(void *splitter, const unsigned char *text, size_t size)
{
    return end_value(splitter);
}

static int on_key(void *context, const unsigned char *name, size_t size)
{
    Splitter *splitter = context;
    if (splitter->depth == 1) {
        g_free(splitter->name);
        splitter->name = g_strndup((const char *)name, size);
        splitter->start = yajl_get_bytes_consumed(splitter->parser);
    }
    return true;
}

static int on_open(void *context)
{
    Splitter *splitter = context;
    if (splitter->depth++ == 0) {
        splitter->start = yajl_get_bytes_consumed(splitter->parser);
        splitter->parts = splitter->text[splitter->start - 1] == '{' ? json_object() : json_array();
    }
    return true;
}

static int on_close(void *splitter)
{
    return --((Splitter *)splitter)->depth == 0 || end_value(splitter);
}

json_t *raw_json_split(const char *text)
{
    static const yajl_callbacks CALLBACKS = {end_value, on_boolean, NULL,     NULL,    on_number, on_string,
                                             on_open,   on_key,     on_close, on_open, on_close};
    if (!text)
        return NULL;
    Splitter splitter = {.text = text};
    splitter.parser = yajl_alloc(&CALLBACKS, NULL, &splitter);
    yajl_config(splitter.parser, yajl_dont_validate_strings, 1); /* that is a fault of a row, and not of its envelope */
    bool is_sound = yajl_parse(splitter.parser, (const unsigned char *)text, strlen(text)) == yajl_status_ok &&
                    yajl_complete_parse(splitter.parser) == yajl_status_ok;
    yajl_free(splitter.parser);
    g_free(splitter.name);
    json_auto_t *parts = splitter.parts;
    return is_sound ? g_steal_pointer(&parts) : NULL;
}

char *raw_json_join(const json_t *parts)
{
    GString *text = g_string_new(json_is_array(parts) ? "[" : "{");
    json_each (part, parts)
        g_string_append(g_string_append(text, part_index ? "," : ""), json_string_value(part));
    json_each_member (name, part, parts) {
        g_autofree char *quoted = json_quote(name);
        g_string_append_printf(text, "%s%s:%s", text->len > 1 ? "," : "", quoted, json_string_value(part));
    }
    return g_string_free(g_string_append_c(text, json_is_array(parts) ? ']' : '}'), false);
}

void raw_json_put(json_t *parts, const char *name, const char *text)
{
    json_object_set_new(parts, name, json_string_nocheck(text));
}

void raw_json_put_value(json_t *parts, const char *name, json_t *value)
{
    json_auto_t *owned = value;
    g_autofree char *text = owned ? json_format(owned) : NULL;
    raw_json_put(parts, name, text);
}

json_t *raw_json_parse(const json_t *parts, const char *name)
{
    json_t *value = json_loads(json_text(parts, name) ?: "", JSON_DECODE_ANY, NULL);
    return json_is_null(value) ? NULL : value;
}

char *raw_json_unquote(const char *text)
{
    json_auto_t *string = text && *text == '"' ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;
    return g_strcmp0(text, "null") == 0 ? NULL : g_strdup(json_string_value(string) ?: text);
}

#include "common/base/json_bulk.h"

#include <string.h>
#include <yajl/yajl_gen.h>
#include <yajl/yajl_parse.h>

enum { MAX_DEPTH = 64 };

/* Builds a jansson value from yajl's events. A callback returns false at anything unusual, which stops the parser. */
typedef struct {
    json_t *root;
    json_t *open[MAX_DEPTH]; /* the objects and arrays that have not been closed, with the outermost first */
    int depth;
    GString *key; /* of the member whose value comes next */
} Builder;

/* Takes over `value`, which may be NULL. */
static bool add_value(Builder *builder, json_t *value)
{
    if (builder->depth == 0) {
        builder->root = value;
        return value != NULL;
    }

    json_t *parent = builder->open[builder->depth - 1];
    if (json_is_array(parent))
        return json_array_append_new(parent, value) == 0;
    return json_object_set_new(parent, builder->key->str, value) == 0;
}

static int on_null(void *context)
{
    return add_value(context, json_null());
}

static int on_boolean(void *context, int value)
{
    return add_value(context, json_boolean(value));
}

static int on_number(void *context, const char *text, size_t size)
{
    return add_value(context, json_loadb(text, size, JSON_DECODE_ANY, NULL));
}

static int on_string(void *context, const unsigned char *text, size_t size)
{
    if (memchr(text, '\0', size))
        return false;
    return add_value(context, json_stringn_nocheck((const char *)text, size));
}

static int on_key(void *context, const unsigned char *text, size_t size)
{
    Builder *builder = context;
    g_string_truncate(builder->key, 0);
    g_string_append_len(builder->key, (const char *)text, (gssize)size);

    bool is_repeated = json_object_get(builder->open[builder->depth - 1], builder->key->str) != NULL;
    return !is_repeated && strlen(builder->key->str) == size;
}

static bool open_container(Builder *builder, json_t *container)
{
    if (!add_value(builder, container) || builder->depth == MAX_DEPTH)
        return false;
    builder->open[builder->depth++] = container;
    return true;
}

static int on_open_object(void *context)
{
    return open_container(context, json_object());
}

static int on_open_array(void *context)
{
    return open_container(context, json_array());
}

static int on_close(void *context)
{
    Builder *builder = context;
    builder->depth--;
    return true;
}

static const yajl_callbacks CALLBACKS = {
    .yajl_null = on_null,
    .yajl_boolean = on_boolean,
    .yajl_number = on_number,
    .yajl_string = on_string,
    .yajl_start_map = on_open_object,
    .yajl_map_key = on_key,
    .yajl_end_map = on_close,
    .yajl_start_array = on_open_array,
    .yajl_end_array = on_close,
};

/* Whether `text` may have something that yajl lets pass and jansson refuses: half of a surrogate pair, which yajl would
 * make a question mark, white space that JSON does not have, or bytes that are not UTF-8. */
static bool may_mislead_yajl(const char *text, size_t size)
{
    if (memmem(text, size, "\\ud", strlen("\\ud")) || memmem(text, size, "\\uD", strlen("\\uD")))
        return true;
    if (memchr(text, '\f', size) || memchr(text, '\v', size))
        return true;
    return !g_utf8_validate_len(text, size, NULL);
}

/* Returns NULL unless `text` is a valid object with nothing unusual in it. */
static json_t *parse_with_yajl(const char *text, size_t size)
{
    /* yajl overlooks an unfinished string after the value, so the value must reach to the end of the text. */
    while (size > 0 && strchr(" \t\r\n", text[size - 1]) && text[size - 1] != '\0')
        size--;

    Builder builder = {.key = g_string_new(NULL)};
    yajl_handle parser = yajl_alloc(&CALLBACKS, NULL, &builder);
    yajl_config(parser, yajl_dont_validate_strings, 1);
    yajl_config(parser, yajl_allow_trailing_garbage, 1);
    yajl_status status = yajl_parse(parser, (const unsigned char *)text, size);
    bool is_whole = status == yajl_status_ok && builder.depth == 0 && yajl_get_bytes_consumed(parser) == size;
    yajl_free(parser);
    g_string_free(builder.key, true);

    if (!is_whole || !json_is_object(builder.root))
        json_replace(&builder.root, NULL);
    return builder.root;
}

json_t *json_bulk_parse(const char *text, size_t size, GError **error)
{
    json_t *value = may_mislead_yajl(text, size) ? NULL : parse_with_yajl(text, size);
    return value ?: json_parse(text, size, error);
}

static void append_generated(void *context, const char *text, size_t size)
{
    g_string_append_len(context, text, (gssize)size);
}

/* Returns false if the value is nested too deeply for yajl. */
static bool generate(yajl_gen generator, const json_t *value)
{
    if (json_is_string(value)) {
        const unsigned char *text = (const unsigned char *)json_string_value(value);
        return yajl_gen_string(generator, text, json_string_length(value)) == yajl_gen_status_ok;
    }

    if (json_is_array(value)) {
        if (yajl_gen_array_open(generator) != yajl_gen_status_ok)
            return false;
        json_each (item, value)
            if (!generate(generator, item))
                return false;
        return yajl_gen_array_close(generator) == yajl_gen_status_ok;
    }

    if (json_is_object(value)) {
        if (yajl_gen_map_open(generator) != yajl_gen_status_ok)
            return false;
        json_each_member (key, member, value) {
            yajl_gen_string(generator, (const unsigned char *)key, strlen(key));
            if (!generate(generator, member))
                return false;
        }
        return yajl_gen_map_close(generator) == yajl_gen_status_ok;
    }

    /* yajl copies a number's text unseen, so this serves for true, false and null as well. */
    g_autofree char *text = json_format(value);
    return yajl_gen_number(generator, text, strlen(text)) == yajl_gen_status_ok;
}

char *json_bulk_format(const json_t *value)
{
    g_autoptr(GString) text = g_string_new(NULL);
    yajl_gen generator = yajl_gen_alloc(NULL);
    yajl_gen_config(generator, yajl_gen_print_callback, append_generated, text);
    bool is_generated = generate(generator, value);
    yajl_gen_free(generator);

    if (!is_generated)
        return json_format(value);
    return g_string_free(g_steal_pointer(&text), false);
}

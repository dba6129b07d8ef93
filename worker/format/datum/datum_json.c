#include "worker/format/datum/datum_json.h"

#include "worker/format/json/jsonb_check.h"

#include <string.h>
#include <yajl/yajl_parse.h>

enum { SAFE_INTEGER_BYTES = 18 }; /* so many characters always fit a bigint */

typedef struct {
    DatumTree *tree;
    unsigned open[DATUM_MAX_DEPTH + 1]; /* the indexes of the objects and arrays that have not been closed */
    unsigned depth;
    GError *error; /* why a callback has stopped yajl */
} Parser;

/* Like each of yajl's callbacks, this returns false to stop yajl. */
static bool has_room(Parser *parser)
{
    return datum_tree_check_limits(parser->tree, parser->depth, &parser->error);
}

static int on_null(void *context)
{
    Parser *parser = context;
    datum_tree_add_null(parser->tree, KIND_NULL);
    return has_room(parser);
}

static int on_boolean(void *context, int value)
{
    Parser *parser = context;
    const char *text = value ? "true" : "false";
    datum_tree_add(parser->tree, KIND_BOOLEAN, text, strlen(text));
    return has_room(parser);
}

static int on_number(void *context, const char *text, size_t size)
{
    Parser *parser = context;
    Datum *number = datum_tree_add(parser->tree, KIND_DECIMAL, text, size);
    const char *spelling = datum_text(number);

    bool is_whole = !strpbrk(spelling, ".eE");
    if (is_whole &&
        (size <= SAFE_INTEGER_BYTES || g_ascii_string_to_signed(spelling, 10, INT64_MIN, INT64_MAX, NULL, NULL)))
        number->kind = KIND_INTEGER;

    bool may_be_huge = size > G_ASCII_DTOSTR_BUF_SIZE || strpbrk(spelling, "eE");
    if (may_be_huge && !jsonb_check(spelling, size))
        return fail(&parser->error, ERROR_DATA, "has a number with too many digits");
    return has_room(parser);
}

static int on_string(void *context, const unsigned char *text, size_t size)
{
    Parser *parser = context;
    datum_tree_add(parser->tree, KIND_STRING, (const char *)text, size);
    return has_room(parser);
}

static int on_key(void *context, const unsigned char *name, size_t size)
{
    Parser *parser = context;
    datum_tree_name(parser->tree, (const char *)name, size);
    return true;
}

static int open_container(Parser *parser, DatumShape shape)
{
    parser->open[parser->depth++] = datum_tree_open(parser->tree, shape);
    return has_room(parser);
}

static int on_open_object(void *context)
{
    return open_container(context, DATUM_OBJECT);
}

static int on_open_array(void *context)
{
    return open_container(context, DATUM_ARRAY);
}

static int on_close(void *context)
{
    Parser *parser = context;
    datum_tree_close(parser->tree, parser->open[--parser->depth]);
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

bool datum_json_parse(DatumTree *tree, const char *text, size_t size, GError **error)
{
    /* Whether a string is UTF-8 matters only if it goes into a row, and is checked there. */
    Parser parser = {.tree = tree};
    yajl_handle handle = yajl_alloc(&CALLBACKS, NULL, &parser);
    yajl_config(handle, yajl_dont_validate_strings, 1);

    yajl_status status = yajl_parse(handle, (const unsigned char *)text, size);
    if (status == yajl_status_ok)
        status = yajl_complete_parse(handle);
    yajl_free(handle);

    if (parser.error) {
        g_propagate_error(error, parser.error);
        return false;
    }
    if (status != yajl_status_ok)
        return fail(error, ERROR_DATA, "is not valid JSON");
    return true;
}

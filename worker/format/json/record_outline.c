#include "worker/format/json/record_outline.h"

#include <string.h>
#include <yajl/yajl_parse.h>

/* The state of one record_outline_parse(). Like every callback of yajl, those below return false to stop the parser. */
typedef struct {
    yajl_handle parser;
    const char *text;
    RecordOutline *outline;
    int depth;            /* 1 directly inside the outermost object */
    const char *name_end; /* where the name of the member that is being parsed ends */
} Outliner;

RecordOutline record_outline_make(void)
{
    return (RecordOutline){.names = g_string_new(NULL), .values = g_array_new(false, false, sizeof(OutlineValue))};
}

void record_outline_clear(RecordOutline *outline)
{
    g_string_free(outline->names, true);
    g_array_unref(outline->values);
}

static const char *find_token_end(const Outliner *outliner)
{
    return outliner->text + yajl_get_bytes_consumed(outliner->parser);
}

static int on_value_end(void *context)
{
    Outliner *outliner = context;
    if (outliner->depth != 1)
        return outliner->depth > 1;

    const char *start = outliner->name_end + strspn(outliner->name_end, ": \t\r\n");
    OutlineValue value = {.start = start, .size = (size_t)(find_token_end(outliner) - start)};
    g_array_append_val(outliner->outline->values, value);
    return true;
}

static int on_boolean(void *context, int value)
{
    return on_value_end(context);
}

static int on_number(void *context, const char *text, size_t size)
{
    return on_value_end(context);
}

static int on_string(void *context, const unsigned char *text, size_t size)
{
    return on_value_end(context);
}

static int on_key(void *context, const unsigned char *name, size_t size)
{
    Outliner *outliner = context;
    if (outliner->depth > 1)
        return true;

    /* A name ends at its first NUL, as it does for raw_json_split(). */
    GString *names = outliner->outline->names;
    g_string_append_len(names, (const char *)name, (gssize)strnlen((const char *)name, size));
    g_string_append_c(names, '\0');
    outliner->name_end = find_token_end(outliner);
    return true;
}

static int on_open_object(void *context)
{
    Outliner *outliner = context;
    outliner->depth++;
    return true;
}

static int on_open_array(void *context)
{
    Outliner *outliner = context;
    outliner->depth++;
    return outliner->depth > 1;
}

static int on_close(void *context)
{
    Outliner *outliner = context;
    outliner->depth--;
    if (outliner->depth == 0)
        return true;
    return on_value_end(outliner);
}

static const yajl_callbacks CALLBACKS = {
    .yajl_null = on_value_end,
    .yajl_boolean = on_boolean,
    .yajl_number = on_number,
    .yajl_string = on_string,
    .yajl_start_map = on_open_object,
    .yajl_map_key = on_key,
    .yajl_end_map = on_close,
    .yajl_start_array = on_open_array,
    .yajl_end_array = on_close,
};

bool record_outline_parse(RecordOutline *outline, const char *text)
{
    g_string_truncate(outline->names, 0);
    g_array_set_size(outline->values, 0);

    Outliner outliner = {.text = text, .outline = outline};
    outliner.parser = yajl_alloc(&CALLBACKS, NULL, &outliner);
    yajl_config(outliner.parser, yajl_dont_validate_strings, 1);

    yajl_status status = yajl_parse(outliner.parser, (const unsigned char *)text, strlen(text));
    if (status == yajl_status_ok)
        status = yajl_complete_parse(outliner.parser);
    yajl_free(outliner.parser);
    return status == yajl_status_ok && outline->values->len > 0;
}

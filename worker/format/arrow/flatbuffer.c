#include "worker/format/arrow/flatbuffer.h"

#include <string.h>

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

static FlatPlace prepend(GString *buffer, const void *bytes, size_t size)
{
    return (FlatPlace)g_string_prepend_len(buffer, bytes, (gssize)size)->len;
}

/* So that the buffer is aligned once `coming` more bytes are in it. */
static void align(GString *buffer, size_t alignment, size_t coming)
{
    while ((buffer->len + coming) % alignment)
        g_string_prepend_c(buffer, '\0');
}

static FlatPlace add_number(GString *buffer, int64_t value, size_t size)
{
    align(buffer, size, 0);
    return prepend(buffer, &value, size);
}

static FlatPlace add_offset(GString *buffer, int64_t place)
{
    align(buffer, sizeof(FlatPlace), 0);
    return add_number(buffer, (int64_t)(buffer->len + sizeof(FlatPlace)) - place, sizeof(FlatPlace));
}

FlatPlace flat_add_string(GString *buffer, const char *text)
{
    align(buffer, sizeof(uint32_t), strlen(text) + 1);
    prepend(buffer, text, strlen(text) + 1);
    return add_number(buffer, (int64_t)strlen(text), sizeof(uint32_t));
}

FlatPlace flat_add_pairs(GString *buffer, const int64_t *numbers, uint32_t count)
{
    align(buffer, sizeof *numbers, 0);
    prepend(buffer, numbers, sizeof *numbers * 2 * count);
    return add_number(buffer, count, sizeof count);
}

FlatPlace flat_add_places(GString *buffer, const FlatPlace *places, uint32_t count)
{
    for (uint32_t i = count; i-- > 0;)
        add_offset(buffer, places[i]);
    return add_number(buffer, count, sizeof count);
}

/* The table of its fields' offsets stands right before it. */
FlatPlace flat_add_fields(GString *buffer, const FlatField *fields, size_t count)
{
    size_t end = buffer->len, index_size = (2 + count) * sizeof(uint16_t);
    g_autofree FlatPlace *places = g_new0(FlatPlace, count);
    for (size_t i = 0; i < count; i++)
        if (fields[i].size)
            places[i] = fields[i].size == FLAT_OFFSET ? add_offset(buffer, fields[i].value)
                                                      : add_number(buffer, fields[i].value, (size_t)fields[i].size);
    FlatPlace table = add_number(buffer, (int64_t)index_size, sizeof(int32_t));
    for (size_t i = count; i-- > 0;)
        add_number(buffer, places[i] ? table - places[i] : 0, sizeof(uint16_t));
    add_number(buffer, (int64_t)(table - end), sizeof(uint16_t));
    add_number(buffer, (int64_t)index_size, sizeof(uint16_t));
    return table;
}

void flat_finish(GString *buffer, FlatPlace root)
{
    align(buffer, sizeof(int64_t), sizeof root);
    add_offset(buffer, root);
}

#include "worker/format/arrow/flatbuffer.h"

#include <string.h>

/* FlatBuffers are little-endian, and numbers are copied into them as they lie in memory. */
G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

/* A vtable has its own size and the table's size before the offsets of the fields. */
enum { VTABLE_HEADER_ENTRIES = 2 };

static FlatPlace prepend(GString *buffer, const void *bytes, size_t size)
{
    g_string_prepend_len(buffer, bytes, (gssize)size);
    return (FlatPlace)buffer->len;
}

/* Adds padding, so that the buffer's length is a multiple of `alignment` once `coming_size` more bytes are in it. */
static void align(GString *buffer, size_t alignment, size_t coming_size)
{
    while ((buffer->len + coming_size) % alignment != 0)
        g_string_prepend_c(buffer, '\0');
}

/* Adds the lowest `size` bytes of `value`, aligned to their size. */
static FlatPlace add_number(GString *buffer, int64_t value, size_t size)
{
    align(buffer, size, 0);
    return prepend(buffer, &value, size);
}

/* Adds a reference, which is stored as the distance from itself forward to `target`. */
static FlatPlace add_reference(GString *buffer, int64_t target)
{
    align(buffer, sizeof(FlatPlace), 0);
    int64_t own_place = (int64_t)(buffer->len + sizeof(FlatPlace));
    return add_number(buffer, own_place - target, sizeof(FlatPlace));
}

FlatPlace flatbuffer_add_string(GString *buffer, const char *text)
{
    /* The length must stand right before the text, so the padding goes after the text's NUL. */
    size_t length = strlen(text);
    align(buffer, sizeof(uint32_t), length + 1);
    prepend(buffer, text, length + 1);
    return add_number(buffer, (int64_t)length, sizeof(uint32_t));
}

FlatPlace flatbuffer_add_pair_vector(GString *buffer, const FlatPair *pairs, uint32_t count)
{
    align(buffer, sizeof(int64_t), 0);
    prepend(buffer, pairs, sizeof(FlatPair) * count);
    return add_number(buffer, count, sizeof(uint32_t));
}

FlatPlace flatbuffer_add_reference_vector(GString *buffer, const FlatPlace *places, uint32_t count)
{
    for (uint32_t left = count; left > 0; left--)
        add_reference(buffer, places[left - 1]);
    return add_number(buffer, count, sizeof(uint32_t));
}

/* Adds a field's value, and returns its place, or 0 if the field is absent. */
static FlatPlace add_field(GString *buffer, const FlatField *field)
{
    if (field->kind == FLAT_NUMBER)
        return add_number(buffer, field->value, field->size);
    if (field->kind == FLAT_REFERENCE)
        return add_reference(buffer, field->value);
    return 0;
}

FlatPlace flatbuffer_add_table(GString *buffer, const FlatField *fields, size_t count)
{
    int64_t table_end = (int64_t)buffer->len;
    g_autofree FlatPlace *field_places = g_new(FlatPlace, count);
    for (size_t i = 0; i < count; i++)
        field_places[i] = add_field(buffer, &fields[i]);

    /* A table begins with the distance back to its vtable, which will stand right before it. */
    int64_t vtable_size = (int64_t)((VTABLE_HEADER_ENTRIES + count) * sizeof(uint16_t));
    FlatPlace table = add_number(buffer, vtable_size, sizeof(int32_t));

    for (size_t left = count; left > 0; left--) {
        int64_t offset_in_table = 0;
        if (field_places[left - 1] != 0)
            offset_in_table = table - field_places[left - 1];
        add_number(buffer, offset_in_table, sizeof(uint16_t));
    }
    add_number(buffer, table - table_end, sizeof(uint16_t));
    add_number(buffer, vtable_size, sizeof(uint16_t));
    return table;
}

void flatbuffer_finish(GString *buffer, FlatPlace root)
{
    align(buffer, sizeof(int64_t), sizeof root);
    add_reference(buffer, root);
}

/* Builds FlatBuffers, the encoding of the headers of Arrow's messages. It has only as much as those need.
 *
 * A FlatBuffer may refer only to what stands later in it. So it is built backwards: what is referred to is added first,
 * and each addition goes in front. A FlatPlace counts bytes from the buffer's end, and so stays right as it grows.
 *
 * A table is preceded by its vtable, which says where in the table each field is. A table whose fields are a 16-bit 7
 * and one that is absent takes these bytes, when it is the first thing to be added:
 *
 *   vtable   08 00         its own size
 *            08 00         the table's size
 *            06 00         field 0 is 6 bytes into the table
 *            00 00         field 1 is absent
 *   table    08 00 00 00   the vtable begins 8 bytes before here
 *            00 00         padding
 *            07 00         field 0 */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Where something in a buffer begins, as a distance from the buffer's end. No place is 0. */
typedef uint32_t FlatPlace;

typedef enum { FLAT_ABSENT, FLAT_NUMBER, FLAT_REFERENCE } FlatFieldKind;

/* One field of a table. A field that is zeroed is absent, and a reader takes its default. */
typedef struct {
    FlatFieldKind kind;
    size_t size;   /* of a number, in bytes */
    int64_t value; /* the number, or the FlatPlace that is referred to */
} FlatField;

/* A struct of two 64-bit numbers. Arrow's FieldNode and Buffer both have this shape. */
typedef struct {
    int64_t first;
    int64_t second;
} FlatPair;

/* A field that is an integer, a boolean or an enum of `size` bytes. */
static inline FlatField flatbuffer_number(size_t size, int64_t value)
{
    return (FlatField){.kind = FLAT_NUMBER, .size = size, .value = value};
}

/* A field that refers to a string, a vector or a table, which must have been added already. */
static inline FlatField flatbuffer_reference(FlatPlace place)
{
    return (FlatField){.kind = FLAT_REFERENCE, .value = place};
}

/* Each of these adds something to the front of `buffer`, and returns its place. */
FlatPlace flatbuffer_add_string(GString *buffer, const char *text);
FlatPlace flatbuffer_add_pair_vector(GString *buffer, const FlatPair *pairs, uint32_t count);
FlatPlace flatbuffer_add_reference_vector(GString *buffer, const FlatPlace *places, uint32_t count);

/* Adds a table, whose fields must be in the order that its schema gives them, and returns its place. */
FlatPlace flatbuffer_add_table(GString *buffer, const FlatField *fields, size_t count);

/* Makes the table at `root` the one that a reader starts from, and pads the buffer to a multiple of 8 bytes. Nothing
 * may be added afterwards. */
void flatbuffer_finish(GString *buffer, FlatPlace root);

/* As much of FlatBuffers as Arrow's messages need. A buffer is built from its end, and a place counts from there. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef uint32_t FlatPlace;

/* A table's field: a number of `size` bytes, or with FLAT_OFFSET the place of something else. A size of 0 is none. */
typedef struct {
    int size;
    int64_t value;
} FlatField;

enum { FLAT_OFFSET = -4 };

FlatPlace flat_add_string(GString *buffer, const char *text);

/* A vector of `count` structs, each of two 64-bit numbers. */
FlatPlace flat_add_pairs(GString *buffer, const int64_t *numbers, uint32_t count);

FlatPlace flat_add_places(GString *buffer, const FlatPlace *places, uint32_t count);

/* Takes its fields in the order of the schema. */
#define flat_add_table(buffer, ...)                                                                                    \
    flat_add_fields((buffer), (FlatField[]){__VA_ARGS__}, G_N_ELEMENTS(((FlatField[]){__VA_ARGS__})))
FlatPlace flat_add_fields(GString *buffer, const FlatField *fields, size_t count);

/* Leaves the buffer a multiple of 8 bytes long. */
void flat_finish(GString *buffer, FlatPlace root);

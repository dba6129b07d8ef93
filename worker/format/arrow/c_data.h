/* The structs of Arrow's C data interface and C stream interface, by which a library hands over columns in memory.
 * Arrow's specification fixes their names and layout, and says to copy them in place of depending on Arrow. */
#pragma once

#include <stdint.h>

/* The type of a column. A struct, a list or a map has the types of its members as children. */
struct ArrowSchema {
    const char *format; /* a short code for the type, such as "l" for a 64-bit integer or "+s" for a struct */
    const char *name;
    const char *metadata;
    int64_t flags;
    int64_t n_children;
    struct ArrowSchema **children;
    struct ArrowSchema *dictionary; /* if it is set, the column's values are indexes into values of this type */
    void (*release)(struct ArrowSchema *schema);
    void *private_data;
};

/* The values of a column. A batch of rows is a column of structs. */
struct ArrowArray {
    int64_t length;
    int64_t null_count;
    int64_t offset; /* the position in the buffers of its first value */
    int64_t n_buffers;
    int64_t n_children;
    const void **buffers;
    struct ArrowArray **children;
    struct ArrowArray *dictionary;
    void (*release)(struct ArrowArray *array);
    void *private_data;
};

/* Batches that share one schema. Both getters return 0 on success. At the end, get_next() gives an array whose
 * `release` is NULL. */
struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *stream, struct ArrowSchema *schema);
    int (*get_next)(struct ArrowArrayStream *stream, struct ArrowArray *array);
    const char *(*get_last_error)(struct ArrowArrayStream *stream);
    void (*release)(struct ArrowArrayStream *stream);
    void *private_data;
};

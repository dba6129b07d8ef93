/* Rows from an Arrow C stream. The three structs are those of Arrow's C data interface. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *schema);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *array);
    void *private_data;
};

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *stream, struct ArrowSchema *schema);
    int (*get_next)(struct ArrowArrayStream *stream, struct ArrowArray *array);
    const char *(*get_last_error)(struct ArrowArrayStream *stream);
    void (*release)(struct ArrowArrayStream *stream);
    void *private_data;
};

/* Takes a message of the connector protocol. */
typedef bool (*MessageSink)(void *context, const char *kind, const char *text);

/* Releases the stream. */
bool arrow_send_rows(struct ArrowArrayStream *stream, MessageSink sink, void *context, GError **error);

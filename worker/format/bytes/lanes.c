#include "worker/format/bytes/lanes.h"

#include <string.h>

#include "common/base/codec.h"
#include "worker/format/bytes/spill.h"

enum { LANE_BUFFER_BYTES = 128 * 1024, ALL_BUFFERS_BYTES = 1 << 20 };

/* Where some records are in the file. They are followed there by the Chunk that comes next in their lane, so a lane
 * needs no more memory as it grows. */
typedef struct {
    int64_t offset;
    size_t size; /* 0 if there is no such chunk */
} Chunk;

struct Lane {
    Lanes *lanes;
    Chunk first;
    Chunk last;
    GString *buffer; /* the records that follow the last chunk */
};

struct Lanes {
    GPtrArray *all; /* of Lane */
    Spill *file;
    size_t buffered_bytes;
};

static void lane_free(void *data)
{
    Lane *lane = data;
    g_string_free(lane->buffer, true);
    g_free(lane);
}

Lanes *lanes_new(void)
{
    Lanes *lanes = g_new(Lanes, 1);
    *lanes = (Lanes){.all = g_ptr_array_new_with_free_func(lane_free), .file = spill_new_on_disk()};
    return lanes;
}

void lanes_free(Lanes *lanes)
{
    g_ptr_array_unref(lanes->all);
    spill_free(lanes->file);
    g_free(lanes);
}

Lane *lanes_add(Lanes *lanes)
{
    Lane *lane = g_new(Lane, 1);
    *lane = (Lane){.lanes = lanes, .buffer = g_string_new(NULL)};
    g_ptr_array_add(lanes->all, lane);
    return lane;
}

/* Makes `chunk` the last of its lane. */
static bool link_chunk(Lane *lane, Chunk chunk, GError **error)
{
    Chunk previous = lane->last;
    lane->last = chunk;
    if (previous.size == 0) {
        lane->first = chunk;
        return true;
    }
    return spill_overwrite(lane->lanes->file, previous.offset + (int64_t)previous.size, &chunk, sizeof chunk, error);
}

/* Turns a lane's buffer into a chunk. The buffer's memory is given back, since the lane may get no further record. */
static bool write_buffer(Lane *lane, GError **error)
{
    if (lane->buffer->len == 0)
        return true;

    Lanes *lanes = lane->lanes;
    g_autoptr(GString) records = lane->buffer;
    lane->buffer = g_string_new(NULL);
    lanes->buffered_bytes -= records->len;

    Chunk chunk = {.offset = spill_size(lanes->file), .size = records->len};
    const Chunk no_next = {.size = 0};
    g_string_append_len(records, (const char *)&no_next, sizeof no_next);
    if (!spill_append(lanes->file, records->str, records->len, error))
        return false;
    return link_chunk(lane, chunk, error);
}

bool lane_append(Lane *lane, const void *head, size_t head_size, const void *body, size_t body_size, GError **error)
{
    Lanes *lanes = lane->lanes;
    g_string_append_len(lane->buffer, head, (gssize)head_size);
    g_string_append_len(lane->buffer, body, (gssize)body_size);
    lanes->buffered_bytes += head_size + body_size;

    if (lane->buffer->len >= LANE_BUFFER_BYTES)
        return write_buffer(lane, error);
    if (lanes->buffered_bytes < ALL_BUFFERS_BYTES)
        return true;

    list_each (Lane, each, lanes->all)
        if (!write_buffer(each, error))
            return false;
    return true;
}

bool lane_read(const Lane *lane, LaneReader reader, void *context, GError **error)
{
    g_autoptr(GString) records = g_string_new(NULL);
    Chunk chunk = lane->first;
    while (chunk.size > 0) {
        g_string_set_size(records, chunk.size + sizeof(Chunk));
        if (!spill_read(lane->lanes->file, chunk.offset, records->str, records->len, error))
            return false;
        if (!reader(context, records->str, chunk.size, error))
            return false;
        memcpy(&chunk, records->str + chunk.size, sizeof(Chunk));
    }
    return reader(context, lane->buffer->str, lane->buffer->len, error);
}

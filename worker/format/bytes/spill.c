#include "worker/format/bytes/spill.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/error.h"

enum { MEMORY_BYTES = 8 << 20, PIECE_BYTES = 128 * 1024, WINDOW_BYTES = 16 * 1024 };

struct Spill {
    GString *memory; /* the first bytes, up to `memory_limit` */
    size_t memory_limit;
    FILE *file; /* the rest, or NULL while there is none */
    int64_t size;

    /* What was last read from the file, and a little more, since most reads are small and follow each other. */
    GString *window;
    int64_t window_offset; /* in the file */
};

Spill *spill_new_on_disk(void)
{
    Spill *spill = g_new(Spill, 1);
    *spill = (Spill){.memory = g_string_new(NULL), .window = g_string_new(NULL)};
    return spill;
}

Spill *spill_new(void)
{
    Spill *spill = spill_new_on_disk();
    spill->memory_limit = MEMORY_BYTES;
    return spill;
}

void spill_free(Spill *spill)
{
    g_string_free(spill->memory, true);
    g_string_free(spill->window, true);
    if (spill->file)
        fclose(spill->file);
    g_free(spill);
}

static bool fail_file(const char *verb, GError **error)
{
    return fail(error, ERROR_TRANSIENT, "cannot %s a temporary file: %s", verb, g_strerror(errno));
}

bool spill_append(void *context, const char *data, size_t size, GError **error)
{
    Spill *spill = context;
    size_t kept = MIN(size, spill->memory_limit - spill->memory->len);
    g_string_append_len(spill->memory, data, (gssize)kept);
    spill->size += (int64_t)size;
    if (kept == size)
        return true;

    if (!spill->file)
        spill->file = tmpfile();
    if (!spill->file)
        return fail_file("make", error);
    if (fwrite(data + kept, 1, size - kept, spill->file) != size - kept)
        return fail_file("write", error);
    return true;
}

bool spill_overwrite(Spill *spill, int64_t offset, const void *data, size_t size, GError **error)
{
    g_assert(spill->memory_limit == 0);
    g_string_truncate(spill->window, 0);
    if (fflush(spill->file) != 0)
        return fail_file("write", error);
    if (pwrite(fileno(spill->file), data, size, offset) != (ssize_t)size)
        return fail_file("write", error);
    return true;
}

int64_t spill_size(const Spill *spill)
{
    return spill->size;
}

/* Has the window hold `size` bytes of the file from `offset` on. */
static bool move_window(Spill *spill, int64_t offset, size_t size, GError **error)
{
    GString *window = spill->window;
    if (offset >= spill->window_offset && offset + (int64_t)size <= spill->window_offset + (int64_t)window->len)
        return true;
    if (fflush(spill->file) != 0)
        return fail_file("write", error);

    g_string_set_size(window, MAX(size, WINDOW_BYTES));
    ssize_t read_size = pread(fileno(spill->file), window->str, window->len, offset);
    g_string_truncate(window, (size_t)MAX(read_size, 0));
    spill->window_offset = offset;
    if (window->len < size)
        return fail_file("read", error);
    return true;
}

bool spill_read(Spill *spill, int64_t offset, void *buffer, size_t size, GError **error)
{
    size_t from_memory = 0;
    if (offset < (int64_t)spill->memory->len) {
        from_memory = MIN(size, spill->memory->len - (size_t)offset);
        memcpy(buffer, spill->memory->str + offset, from_memory);
    }
    if (from_memory == size)
        return true;

    size_t from_file = size - from_memory;
    int64_t file_offset = offset + (int64_t)from_memory - (int64_t)spill->memory_limit;
    if (!move_window(spill, file_offset, from_file, error))
        return false;

    memcpy((char *)buffer + from_memory, spill->window->str + (file_offset - spill->window_offset), from_file);
    return true;
}

/* ByteSource.feed for a Spill. */
static bool feed(void *context, int64_t from, int64_t to, ByteSink sink, void *sink_context, GError **error)
{
    g_autofree char *piece = g_malloc(PIECE_BYTES);
    bool has_stopped = false;

    for (int64_t offset = from; offset < to && !has_stopped; offset += PIECE_BYTES) {
        size_t size = (size_t)MIN(to - offset, PIECE_BYTES);
        if (!spill_read(context, offset, piece, size, error))
            return false;
        if (!byte_sink_offer(sink, sink_context, piece, size, &has_stopped, error))
            return false;
    }
    return true;
}

ByteSource spill_as_source(Spill *spill)
{
    return (ByteSource){.size = spill->size, .feed = feed, .context = spill};
}

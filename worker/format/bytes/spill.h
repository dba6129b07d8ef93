/* Keeps bytes that must be read again, in memory while they are few and in a temporary file beyond that.
 *
 * The file has no name, so it goes when the spill is freed or its process is killed. A failure to write it is a
 * transient error, because the usual cause is a full disk. */
#pragma once

#include "worker/format/bytes/byte_source.h"

typedef struct Spill Spill;

Spill *spill_new(void);

/* Returns a spill that keeps nothing in memory, for a caller that has buffers of its own. */
Spill *spill_new_on_disk(void);

void spill_free(Spill *spill);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Spill, spill_free)

/* Adds bytes at the end. This is a ByteSink, whose `context` is a Spill. */
bool spill_append(void *context, const char *data, size_t size, GError **error);

/* Replaces `size` bytes from `offset` on, which a spill from spill_new_on_disk() already has. */
bool spill_overwrite(Spill *spill, int64_t offset, const void *data, size_t size, GError **error);

int64_t spill_size(const Spill *spill);

/* Copies `size` bytes from `offset` on to `buffer`. The spill must have that many. */
bool spill_read(Spill *spill, int64_t offset, void *buffer, size_t size, GError **error);

/* Returns a source of the bytes that the spill has now. It borrows the spill. */
ByteSource spill_as_source(Spill *spill);

/* Sorts records that arrive mixed into lists that are read one at a time, in little memory and one temporary file.
 *
 * Each list is a *lane*, and keeps its records in the order in which they were added. A lane gathers records in a
 * buffer, which is written out as a chunk when it is large, or when all buffers together are. So a few records never
 * reach the disk. The file is a Spill, and fails as one does. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Lanes Lanes;
typedef struct Lane Lane;

Lanes *lanes_new(void);
void lanes_free(Lanes *lanes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lanes, lanes_free)

/* Returns a new, empty lane, which `lanes` owns. */
Lane *lanes_add(Lanes *lanes);

/* Adds one record, which is given in two parts. The body may be empty. */
bool lane_append(Lane *lane, const void *head, size_t head_size, const void *body, size_t body_size, GError **error);

/* Takes some whole records, which stand one after the other and are not aligned. */
typedef bool (*LaneReader)(void *context, const char *records, size_t size, GError **error);

/* Passes all records of a lane to `reader`, which must add none to any lane of the same Lanes. It may be repeated. */
bool lane_read(const Lane *lane, LaneReader reader, void *context, GError **error);

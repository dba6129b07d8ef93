/* What a batch of the files connector is told to read, and its form as JSON.
 *
 * A batch's spec is an array with one entry for each of its files. The plan makes batches of whole files. A batch that
 * splits a large file adds a batch for each range, whose one entry also has the members on the second line:
 *
 *   {name, size, identity, arrived, part,
 *    from, line, to, dialect} */
#pragma once

#include "common/base/json.h"
#include "worker/connectors/files/file_store.h"
#include "worker/format/format.h"

/* One entry of a spec. It borrows its strings and its range's dialect. */
typedef struct {
    FileInfo info;      /* without its age, which is not stored */
    int64_t arrived_ms; /* the Unix time at which a run first read a file of this name */

    /* Which file of the run this is, from 1. Of two rows with one key, that of the file with the higher number wins. */
    int64_t number;

    bool is_range; /* only `range` is to be read */
    FileRange range;
} BatchFile;

/* Returns a new entry. */
json_t *batch_spec_encode_file(const BatchFile *file);

/* Decodes an entry, from which the result borrows. */
BatchFile batch_spec_decode_file(const json_t *entry);

/* Writes the rows of a live query in Arrow's IPC stream format, for tools such as Spark and pandas.
 *
 * A stream is a message with the schema, a message for each batch of about a mebibyte of rows, and a mark for the end.
 * A type that Arrow cannot hold exactly, such as a numeric with no precision, is sent as its text. */
#pragma once

#include <stdio.h>

#include "common/base/json.h"

typedef struct ArrowWriter ArrowWriter;

/* Begins a stream on `file` by writing its schema. `columns` is [{name, type}], with PostgreSQL's names for the types.
 * Borrows both. The writer does not check its writes, which the caller can do with ferror(). */
ArrowWriter *arrow_writer_new(const json_t *columns, FILE *file);

/* Adds a row, given as the raw_json_split() of the JSON that PostgreSQL makes of it. Fails with a data error for a
 * value that its Arrow type does not have, such as an infinite time. The stream must then be closed as not whole. */
bool arrow_writer_add(ArrowWriter *writer, const json_t *members, GError **error);

/* Ends the stream and frees the writer, but leaves the file open. Unless `is_whole`, the stream breaks off inside a
 * message, so that no reader takes the rows so far for all of them. */
void arrow_writer_close(ArrowWriter *writer, bool is_whole);

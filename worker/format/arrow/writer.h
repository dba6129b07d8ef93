/* Arrow's IPC stream format, from rows as PostgreSQL spells them in JSON.
 *
 * A type that Arrow cannot hold exactly, such as a numeric with no precision, is sent as its text. */
#pragma once

#include "common/base/json.h"

#include <stdio.h>

typedef struct ArrowWriter ArrowWriter;

/* Borrows `columns`, which is [{name, type}]. */
ArrowWriter *arrow_writer_new(const json_t *columns, FILE *file);

/* Takes a row as raw_json_split() gives it. Fails for a value that its type has no room for, such as an infinite time.
 */
bool arrow_writer_add(ArrowWriter *writer, const json_t *members, GError **error);

/* Frees it. Unless it is whole, the stream breaks off inside a message. */
void arrow_writer_close(ArrowWriter *writer, bool is_whole);

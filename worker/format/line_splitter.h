/* Splits a large file of CSV or JSON lines into ranges of whole records, so that several workers can read it.
 *
 * A record ends at a newline, unless that newline is inside a quoted field. Whether it is depends on everything before
 * it, so the whole file is scanned once. The scan looks only for quotes and newlines, which is several times as fast as
 * parsing. A range ends at the first end of a record that makes it large enough. With ranges of 10 bytes:
 *
 *   offset  line  text
 *        0     1  id,note     ends at 8, which is too soon
 *        8     2  1,"a        ends at 13, but inside quotes
 *       13     3  b"          ends at 16, so the first range is 0 to 16
 *       16     4  2,5" pipe   this quote opens nothing, as it does not begin a field; the second range is 16 to 26 */
#pragma once

#include "worker/format/format.h"

/* The `delimiter` of a format in which no newline can be quoted, such as JSON lines. */
enum { LINE_SPLITTER_NO_QUOTING = '\0' };

/* Gives `output` ranges of about FormatInput.split_bytes that cover the file, each with `dialect`, which may be NULL.
 * `delimiter` is the character between fields. Fails only if the file cannot be read. */
bool line_splitter_split(const FormatInput *input, char delimiter, const json_t *dialect, const FormatOutput *output,
                         GError **error);

/* Prints the rows of `tidemark query` on standard output as they arrive, in flat memory.
 *
 * The answer to a live query is a stream of JSON lines. {"columns": [{name, type}]} comes first, if the columns are
 * known, and then a {"row": {...}} for each row. Rows are taken apart as text and never parsed, so that their numbers
 * stay exact. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum {
    QUERY_FORMAT_TABLE, /* aligned columns, for people */
    QUERY_FORMAT_CSV,
    QUERY_FORMAT_JSONL, /* each row as it came, on a line of its own */
    QUERY_FORMAT_ARROW, /* an Arrow IPC stream */
} QueryFormat;

/* What --format calls each QueryFormat. Ends with NULL. */
extern const char *const QUERY_FORMAT_NAMES[];

typedef struct QueryOutput QueryOutput;

/* The format called `name`, which must be one of QUERY_FORMAT_NAMES. */
QueryFormat query_output_find_format(const char *name);

/* Prints nothing yet. End it with query_output_close(). */
QueryOutput *query_output_new(QueryFormat format);

/* Takes the next line of the answer, as the callback of a ClientStream whose context is a QueryOutput. Fails if
 * standard output cannot be written, or if Arrow cannot hold a value. */
bool query_output_take_line(void *context, const char *line, GError **error);

/* Prints what is still held back, and frees `output`. `is_whole` says that the query succeeded. If it did not, an Arrow
 * stream is broken off, so that no reader can take it for a whole result. */
void query_output_close(QueryOutput *output, bool is_whole);

/* A live query's rows on standard output: as a table, CSV, JSON lines or Arrow. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Output Output;

Output *output_new(const char *format);

/* Takes a line of the answer's stream. `output` is an Output. */
bool output_take(void *output, const char *line, GError **error);

/* Ends it, and frees it. An Arrow stream that is not whole is ended so that no reader takes it for that. */
void output_close(Output *output, bool is_whole);

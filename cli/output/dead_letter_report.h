/* Prints rejected rows on standard output, for `tidemark dead-letters list` and `tidemark preview`.
 *
 * Each function takes an array of objects, as the RPC methods give them. An object's `record` is the rejected row as a
 * string of JSON text. It is never parsed, since that would round its numbers. */
#pragma once

#include <jansson.h>

/* Prints a table of dead letters that runs have stored. */
void dead_letter_report_print_stored(const json_t *dead_letters);

/* Prints a table of the rows that a preview rejected. They are not stored, so they have no id and no run. */
void dead_letter_report_print_previewed(const json_t *dead_letters);

/* Prints a JSON array, in which each `record` is the row itself and not a string. Prints no line end after it, so that
 * the array can be part of a larger value. */
void dead_letter_report_print_json(const json_t *dead_letters);

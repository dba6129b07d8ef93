/* A transformer: a program that is given each row as a line of JSON, and answers each with one line.
 *
 * The answer is an object, an array of any number of objects, null for none, or a string that says why the row is
 * rejected. */
#pragma once

#include "worker/load/staging/rows.h"

/* Makes the rows those that the program gives, with inferred columns. */
bool transformer_run(Rows *rows, const json_t *words, const char *setting, GError **error);

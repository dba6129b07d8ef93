/* Passes rows through a transformer: a user's program that is given each row as a line of JSON, and answers each with
 * exactly one line, in the same order.
 *
 *   input              answer                       outcome
 *   {"id": 1}          {"id": 1, "tag": "a"}        one row
 *   {"id": 2}          [{"n": 1}, {"n": 2}]         two rows
 *   {"id": 3}          null or []                   the row is skipped
 *   {"id": 4}          "no such customer"           the row is rejected, with that reason
 *
 * The rows never gather in the worker's memory. They are numbered in a scratch table of *inputs*, and fed to the
 * program from a cursor. Its lines are numbered as they come, and stored in a scratch table of *answers*. A join on the
 * number then gives each answer the tags of its input. So a row that is rejected later can still be traced to the
 * source's record. */
#pragma once

#include "worker/load/staging/rows.h"

/* Runs `command`, which is a program and its arguments. Replaces `rows` with those that it gives, infers their columns,
 * and updates the counts. Must be called in a transaction. Fails if the program cannot be started, which is a config
 * error about `setting`; if it fails or breaks the rules above; or if it rejects more rows than are allowed. */
bool transformer_run(Rows *rows, const Names *command, const char *setting, GError **error);

/* Somebody else's program, which takes and gives lines on its standard streams.
 *
 * It inherits none of our environment beyond PATH, HOME, the locale and proxies, and it dies with its slot. The end of
 * its standard error is kept for messages. Writing never blocks, so it may buffer as it likes. */
#pragma once

#include "common/base/json.h"

typedef struct Program Program;

/* `words` is an array: a name for allowed_program_resolve(), and arguments. */
Program *program_start(const json_t *words, const char *setting, GError **error);
/* The same, for one that is known to be at `path`. */
Program *program_start_file(const char *path, const json_t *words, const char *setting, GError **error);

/* Kills it and what it has started, if it is still there. */
void program_free(Program *program);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Program, program_free)

/* Queues a line, and adds its newline. */
void program_send(Program *program, const char *line);
bool program_has_unsent(const Program *program);
/* Closes its input, once what is queued has gone. */
void program_end_input(Program *program);

typedef enum { PROGRAM_FAILED, PROGRAM_LINE, PROGRAM_WAITING, PROGRAM_ENDED } ProgramStep;

/* Sends what it can, and sets `*line`, which is good until the next call, to the next that is not blank. Returns as
 * waiting after `timeout_ms`, or when the last of the queue has gone. Ended means with exit status 0. */
ProgramStep program_step(Program *program, int timeout_ms, GString **line, GError **error);

/* The same, but a program that is silent for so long has failed. */
ProgramStep program_await(Program *program, int64_t silence_ms, GString **line, GError **error);
bool program_fail_silent(const Program *program, int64_t silence_ms, GError **error);

/* Whether that is in the end of its standard error. */
bool program_has_said(const Program *program, const char *text);

/* Puts its name before an error, and the end of its standard error after. Always false. */
bool program_add_error_context(const Program *program, GError **error);

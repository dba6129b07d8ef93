/* Runs somebody else's program, which takes and gives lines on its standard streams.
 *
 * Installed connectors, Singer taps, Airbyte sources and transformers are all such programs. The caller queues lines
 * with program_send(), and calls program_step() in a loop, which sends them and brings back the program's own. Sending
 * never blocks, so the program may buffer as it likes.
 *
 * A program inherits none of our environment beyond PATH, HOME, TMPDIR, the locale, the time zone, certificates and
 * proxies, and it dies with its slot. The end of its standard error is kept, and quoted if it fails. */
#pragma once

#include "common/base/json.h"

typedef struct Program Program;

/* Starts a program. `words` is an array of strings: a name for allowed_program_resolve(), and then the arguments. Fails
 * with an ERROR_CONFIG about `setting` if the program is not found or cannot be started. */
Program *program_start(const json_t *words, const char *setting, GError **error);

/* Works as program_start() does, for a program that is known to be at `path`. The first of `words` only names it in
 * errors. */
Program *program_start_file(const char *path, const json_t *words, const char *setting, GError **error);

/* Kills the program and the processes that it has started, if it is still running, and frees it. */
void program_free(Program *program);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Program, program_free)

/* Queues `line` and a newline for the program's standard input. Only program_step() sends them. */
void program_send(Program *program, const char *line);

/* Whether some of the queued input has yet to be sent. */
bool program_has_unsent(const Program *program);

/* Has the program's standard input closed, once all that is queued has been sent. */
void program_end_input(Program *program);

/* Closes the program's standard input now, whatever is queued. */
void program_close_input(Program *program);

/* Waits up to `patience_ms` for the program to exit, with any status, and returns whether it has. Its output is not
 * read. */
bool program_await_exit(Program *program, int patience_ms);

typedef enum {
    PROGRAM_FAILED,  /* the error is set; this value is 0, so it is also false */
    PROGRAM_LINE,    /* the program has written a line */
    PROGRAM_WAITING, /* there is no line yet: the time is up, or the last of the queued input has just been sent */
    PROGRAM_ENDED,   /* all the program's lines have been taken, and it has exited with status 0 */
} ProgramStep;

/* Sends what it can of the queued input, and waits up to `timeout_ms` for the program's next line that is not blank.
 * With PROGRAM_LINE, `*line` is that line, without its newline. It is valid until the next call.
 *
 * Fails with ERROR_TRANSIENT if the program dies or exits with another status than 0, and with ERROR_PERMANENT if it
 * writes a line of over 64 MiB. The error has the context that program_add_error_context() gives. */
ProgramStep program_step(Program *program, int timeout_ms, GString **line, GError **error);

/* Works as program_step() does, but fails with ERROR_TRANSIENT if `silence_ms` passes without a line. So
 * PROGRAM_WAITING only means that the last of the queued input has been sent. */
ProgramStep program_await(Program *program, int64_t silence_ms, GString **line, GError **error);

/* Sets the ERROR_TRANSIENT for a program that has written nothing for `silence_ms`. Always returns false. */
bool program_fail_silent(const Program *program, int64_t silence_ms, GError **error);

/* Fails with ERROR_TRANSIENT if this process has been sent SIGTERM. A service manager sends that to the program too,
 * and some programs then seem to succeed although their output is not complete. PROGRAM_ENDED includes this check. */
bool program_check_not_stopped(GError **error);

/* Drops what the program has written to its standard error so far, so that no later error quotes it. */
void program_forget_stderr(Program *program);

/* Whether `text` occurs in the last few kilobytes of the program's standard error. */
bool program_stderr_contains(const Program *program, const char *text);

/* Puts the program's name before an error that is already set, and the end of its standard error after it, with secrets
 * redacted. Gives the error a summary, unless it has one. Always returns false. */
bool program_add_error_context(const Program *program, GError **error);

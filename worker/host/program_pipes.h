/* The three pipes to a child program, and the data on its way through them. Only program.c uses this.
 *
 * A program may write a great deal before it reads its next line. If we blocked on writing to it meanwhile, each side
 * would wait for the other for ever. So input is queued, and one poll() serves all three pipes. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Stands in for the descriptor of a pipe that has been closed. poll() ignores it. */
enum { PIPE_CLOSED = -1 };

typedef struct {
    int stdin_fd;
    int stdout_fd;
    int stderr_fd;

    GString *unsent; /* the input that the program has yet to take */
    bool ends_input; /* standard input is to be closed as soon as `unsent` is empty */

    /* What has been read from standard output. Two offsets divide it:
     *
     *     lines that have been taken | the start of the next line, which has no newline | not yet searched
     *                                ^ taken_bytes                                      ^ searched_bytes
     *
     * So a long line is searched only once, however many reads it takes to arrive. */
    GString *received;
    size_t taken_bytes;
    size_t searched_bytes;

    GString *line;        /* the line that was taken last, without its newline */
    GString *stderr_tail; /* the last few kilobytes of standard error */
} ProgramPipes;

/* Returns empty buffers, with every pipe closed. The caller fills in the descriptors when it starts the program. */
ProgramPipes program_pipes_make(void);

/* Closes the pipes that are still open, and frees the buffers. */
void program_pipes_clear(ProgramPipes *pipes);

/* Closes one of the three descriptors, unless it is closed already, and sets it to PIPE_CLOSED. */
void program_pipes_close(int *fd);

/* Waits up to `timeout_ms` for any pipe to be ready, and then writes to or reads from each ready one once. A pipe that
 * the program has closed is closed here too. Returns whether any pipe was ready. */
bool program_pipes_transfer(ProgramPipes *pipes, int timeout_ms);

/* Moves the next line that is not blank from `received` to `line`. Returns false if no whole line has arrived. Once
 * standard output is closed, a last line needs no newline. */
bool program_pipes_take_line(ProgramPipes *pipes);

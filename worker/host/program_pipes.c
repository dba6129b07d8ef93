#include "worker/host/program_pipes.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

enum {
    READ_BYTES = 64 * 1024,

    /* Far more is kept than an error quotes, so that a secret in the quoted part is whole, and so is redacted. */
    STDERR_TAIL_BYTES = 16 * 1024,
};

ProgramPipes program_pipes_make(void)
{
    return (ProgramPipes){
        .stdin_fd = PIPE_CLOSED,
        .stdout_fd = PIPE_CLOSED,
        .stderr_fd = PIPE_CLOSED,
        .unsent = g_string_new(NULL),
        .received = g_string_new(NULL),
        .line = g_string_new(NULL),
        .stderr_tail = g_string_new(NULL),
    };
}

void program_pipes_close(int *fd)
{
    if (*fd != PIPE_CLOSED)
        close(*fd);
    *fd = PIPE_CLOSED;
}

void program_pipes_clear(ProgramPipes *pipes)
{
    program_pipes_close(&pipes->stdin_fd);
    program_pipes_close(&pipes->stdout_fd);
    program_pipes_close(&pipes->stderr_fd);

    g_string_free(pipes->unsent, true);
    g_string_free(pipes->received, true);
    g_string_free(pipes->line, true);
    g_string_free(pipes->stderr_tail, true);
}

/* Reads once from `*fd`, and appends the data to `buffer`. Closes the pipe at its end, or on an error. */
static void read_into(int *fd, GString *buffer)
{
    /* The buffer is first made longer, so that the data can be read straight into it. */
    size_t old_length = buffer->len;
    g_string_set_size(buffer, old_length + READ_BYTES);
    ssize_t count = read(*fd, buffer->str + old_length, READ_BYTES);
    if (count > 0) {
        g_string_truncate(buffer, old_length + (size_t)count);
        return;
    }

    bool was_interrupted = count < 0 && errno == EINTR;
    g_string_truncate(buffer, old_length);
    if (!was_interrupted)
        program_pipes_close(fd);
}

/* Writes as much of the queued input as the pipe takes without blocking. */
static void write_stdin(ProgramPipes *pipes)
{
    ssize_t count = write(pipes->stdin_fd, pipes->unsent->str, pipes->unsent->len);
    if (count >= 0) {
        g_string_erase(pipes->unsent, 0, count);
        return;
    }

    /* The program has stopped reading. Whether that is a failure will show in its output and its exit status. */
    if (errno == EPIPE)
        program_pipes_close(&pipes->stdin_fd);
}

static void read_stdout(ProgramPipes *pipes)
{
    /* The lines that have been taken are removed only now, so the rest is moved once for each read, not each line. */
    g_string_erase(pipes->received, 0, (gssize)pipes->taken_bytes);
    pipes->searched_bytes -= pipes->taken_bytes;
    pipes->taken_bytes = 0;

    read_into(&pipes->stdout_fd, pipes->received);
}

static void read_stderr(ProgramPipes *pipes)
{
    GString *tail = pipes->stderr_tail;
    read_into(&pipes->stderr_fd, tail);

    if (tail->len > STDERR_TAIL_BYTES)
        g_string_erase(tail, 0, (gssize)(tail->len - STDERR_TAIL_BYTES));
}

bool program_pipes_transfer(ProgramPipes *pipes, int timeout_ms)
{
    bool has_unsent = pipes->unsent->len > 0;
    if (pipes->ends_input && !has_unsent)
        program_pipes_close(&pipes->stdin_fd);

    struct pollfd watched[] = {
        [STDIN_FILENO] = {.fd = pipes->stdin_fd, .events = POLLOUT},
        [STDOUT_FILENO] = {.fd = pipes->stdout_fd, .events = POLLIN},
        [STDERR_FILENO] = {.fd = pipes->stderr_fd, .events = POLLIN},
    };

    /* An empty pipe is always ready for writing, so watching it with nothing to write would end every wait at once. */
    if (!has_unsent)
        watched[STDIN_FILENO].fd = PIPE_CLOSED;

    if (poll(watched, G_N_ELEMENTS(watched), timeout_ms) <= 0)
        return false;

    if (watched[STDIN_FILENO].revents)
        write_stdin(pipes);
    if (watched[STDOUT_FILENO].revents)
        read_stdout(pipes);
    if (watched[STDERR_FILENO].revents)
        read_stderr(pipes);
    return true;
}

/* Moves the next line, blank or not, from `received` to `line`. Returns false if there is no whole line. */
static bool take_any_line(ProgramPipes *pipes)
{
    const GString *received = pipes->received;
    if (pipes->taken_bytes >= received->len)
        return false;

    size_t line_end = received->len;
    const char *newline = memchr(received->str + pipes->searched_bytes, '\n', received->len - pipes->searched_bytes);
    if (newline) {
        line_end = (size_t)(newline - received->str);
        pipes->searched_bytes = line_end + 1;
    } else {
        /* While the pipe is open, more of this line may follow. */
        pipes->searched_bytes = received->len;
        if (pipes->stdout_fd != PIPE_CLOSED)
            return false;
    }

    g_string_truncate(pipes->line, 0);
    g_string_append_len(pipes->line, received->str + pipes->taken_bytes, (gssize)(line_end - pipes->taken_bytes));
    pipes->taken_bytes = pipes->searched_bytes;
    return true;
}

static bool is_blank(const GString *line)
{
    return strspn(line->str, " \t\r") == line->len;
}

bool program_pipes_take_line(ProgramPipes *pipes)
{
    while (take_any_line(pipes)) {
        if (!is_blank(pipes->line))
            return true;
    }
    return false;
}

#include "worker/host/program.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/process.h"
#include "common/base/redact.h"
#include "worker/host/allowed_paths.h"

enum {
    READ_BYTES = 64 * 1024,
    MAX_LINE_BYTES = 64 << 20,
    KEPT_BYTES = 16 * 1024, /* enough that a secret in the quoted part is whole, and so is redacted */
    QUOTED_BYTES = 800,
    EXIT_PATIENCE_MS = 10 * 1000,
    EXIT_POLL_MS = 1000,
};

struct Program {
    char *name;
    GPid pid; /* 0 once it has been reaped */
    int status;
    int in, out, err; /* -1 once closed */
    bool ends_input;
    GString *unsent, *received, *line, *complaints;
    size_t taken, searched; /* of `received` */
};

static void prepare_child(void *unused)
{
    process_release_stop_signals();
    signal(SIGPIPE, SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static char **make_environment(void)
{
    g_auto(GStrv) ours = g_get_environ();
    g_autoptr(GStrvBuilder) kept = g_strv_builder_new();
    for (char **entry = ours; *entry; entry++)
        if (g_regex_match_simple("^(PATH|HOME|LANG|LC_\\w+|TZ|TMPDIR|SSL_CERT_\\w+|(?i:(https?|no)_proxy))=", *entry,
                                 G_REGEX_RAW, 0))
            g_strv_builder_add(kept, *entry);
    return g_environ_setenv(g_strv_builder_end(kept), "LANG", "C.UTF-8", false);
}

Program *program_start(const json_t *words, const char *setting, GError **error)
{
    const char *name = json_string_value(json_array_get(words, 0));
    g_autofree char *path = allowed_program_resolve(name, setting, error);
    return path ? program_start_file(path, words, setting, error) : NULL;
}

Program *program_start_file(const char *path, const json_t *words, const char *setting, GError **error)
{
    const char *name = json_string_value(json_array_get(words, 0));
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    json_each (word, words)
        g_strv_builder_add(builder, word_index ? json_string_value(word) : path);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    g_auto(GStrv) environment = make_environment();

    g_autoptr(Program) program = g_new(Program, 1);
    *program = (Program){g_path_get_basename(name),
                         .in = -1,
                         .out = -1,
                         .err = -1,
                         .unsent = g_string_new(NULL),
                         .received = g_string_new(NULL),
                         .line = g_string_new(NULL),
                         .complaints = g_string_new(NULL)};
    g_autoptr(GError) problem = NULL;
    if (!g_spawn_async_with_pipes(premises_folder(), argv, environment,
                                  G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CLOEXEC_PIPES, prepare_child, NULL, &program->pid,
                                  &program->in, &program->out, &program->err, &problem)) {
        error_set_setting(error, setting, "cannot be started: %s", problem->message);
        return NULL;
    }
    fcntl(program->in, F_SETFL, O_NONBLOCK);
    return g_steal_pointer(&program);
}

static void close_stream(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* It has no process group of its own, since killing the slot's must reach it. */
static void kill_descendants(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/children", pid, pid);
    g_autofree char *children = NULL;
    kill(pid, SIGSTOP);
    g_file_get_contents(path, &children, NULL, NULL);
    char *rest = children ?: "";
    for (pid_t child; (child = (pid_t)strtol(rest, &rest, 10)) > 0; kill(child, SIGKILL))
        kill_descendants(child);
}

void program_free(Program *program)
{
    close_stream(&program->in);
    close_stream(&program->out);
    close_stream(&program->err);
    if (program->pid) {
        kill_descendants(program->pid);
        process_reap(program->pid, 0);
    }
    g_free(program->name);
    g_string_free(program->unsent, true);
    g_string_free(program->received, true);
    g_string_free(program->line, true);
    g_string_free(program->complaints, true);
    g_free(program);
}

void program_send(Program *program, const char *line)
{
    g_string_append_c(g_string_append(program->unsent, line), '\n');
}

bool program_has_unsent(const Program *program)
{
    return program->unsent->len > 0;
}

void program_end_input(Program *program)
{
    program->ends_input = true;
}

static void read_into(int *fd, GString *text)
{
    size_t before = text->len;
    ssize_t got = read(*fd, g_string_set_size(text, before + READ_BYTES)->str + before, READ_BYTES);
    g_string_truncate(text, before + (size_t)MAX(got, 0));
    if (got == 0 || (got < 0 && errno != EINTR))
        close_stream(fd);
}

/* Says whether anything happened. */
static bool pump(Program *program, int timeout_ms)
{
    if (program->ends_input && !program->unsent->len)
        close_stream(&program->in);
    struct pollfd fds[] = {
        {program->unsent->len ? program->in : -1, POLLOUT}, {program->out, POLLIN}, {program->err, POLLIN}};
    if (poll(fds, G_N_ELEMENTS(fds), timeout_ms) <= 0)
        return false;
    ssize_t sent = fds[0].revents ? write(program->in, program->unsent->str, program->unsent->len) : 0;
    if (sent < 0 && errno == EPIPE)
        close_stream(&program->in);
    g_string_erase(program->unsent, 0, MAX(sent, 0));
    if (fds[1].revents) {
        g_string_erase(program->received, 0, (gssize)program->taken);
        program->searched -= program->taken;
        program->taken = 0;
        read_into(&program->out, program->received);
    }
    if (fds[2].revents) {
        read_into(&program->err, program->complaints);
        g_string_erase(program->complaints, 0, MAX((gssize)program->complaints->len - KEPT_BYTES, 0));
    }
    return true;
}

static bool take_line(Program *program)
{
    for (const GString *text = program->received; program->taken < text->len;) {
        const char *start = text->str + program->taken;
        const char *end = memchr(text->str + program->searched, '\n', text->len - program->searched);
        program->searched = end ? (size_t)(end - text->str) + 1 : text->len;
        if (!end && program->out >= 0)
            return false;
        g_string_append_len(g_string_truncate(program->line, 0), start, (end ?: text->str + text->len) - start);
        program->taken = program->searched;
        if (strspn(program->line->str, " \t\r") < program->line->len)
            return true;
    }
    return false;
}

bool program_has_said(const Program *program, const char *text)
{
    return memmem(program->complaints->str, program->complaints->len, text, strlen(text)) != NULL;
}

/* A service manager sends SIGTERM to the program and to us, and some programs then exit with 0. */
static bool was_told_to_stop(void)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    return sigtimedwait(&stop, NULL, &(struct timespec){0}) > 0;
}

static ProgramStep await_exit(Program *program, GError **error)
{
    close_stream(&program->in);
    for (int64_t end_ms = clock_now_ms() + EXIT_POLL_MS; program->err >= 0 && clock_now_ms() < end_ms;)
        pump(program, EXIT_POLL_MS);
    if (program->pid)
        program->status = process_reap(program->pid, EXIT_PATIENCE_MS);
    program->pid = 0;
    if (program->status == 0)
        return !was_told_to_stop()
                   ? PROGRAM_ENDED
                   : fail(error, ERROR_TRANSIENT, "it was told to stop") || program_add_error_context(program, error);
    if (WIFSIGNALED(program->status))
        error_set(error, ERROR_TRANSIENT, "it died (%s)", g_strsignal(WTERMSIG(program->status)));
    else
        error_set(error, ERROR_TRANSIENT, "it exited with status %d", WEXITSTATUS(program->status));
    return program_add_error_context(program, error);
}

ProgramStep program_step(Program *program, int timeout_ms, GString **line, GError **error)
{
    *line = program->line;
    bool had_unsent = program_has_unsent(program);
    for (int64_t deadline_ms = clock_now_ms() + timeout_ms; !take_line(program);) {
        if (program->out < 0)
            return await_exit(program, error);
        if (program->received->len - program->taken > MAX_LINE_BYTES)
            return fail(error, ERROR_PERMANENT, "it wrote a line over the limit of %d MiB", MAX_LINE_BYTES >> 20) ||
                   program_add_error_context(program, error);
        int64_t left_ms = deadline_ms - clock_now_ms();
        if (left_ms < 0 || (had_unsent && !program_has_unsent(program)))
            return PROGRAM_WAITING;
        /* A child that it left behind may keep its output open. */
        if (!pump(program, (int)MIN(left_ms, EXIT_POLL_MS)) && waitpid(program->pid, &program->status, WNOHANG) > 0) {
            program->pid = 0;
            while (program->out >= 0 && program->received->len < MAX_LINE_BYTES && pump(program, 0))
                continue;
            close_stream(&program->out);
        }
    }
    return PROGRAM_LINE;
}

ProgramStep program_await(Program *program, int64_t silence_ms, GString **line, GError **error)
{
    bool had_unsent = program_has_unsent(program);
    ProgramStep step = program_step(program, (int)silence_ms, line, error);
    if (step != PROGRAM_WAITING || had_unsent != program_has_unsent(program))
        return step;
    return program_fail_silent(program, silence_ms, error);
}

bool program_fail_silent(const Program *program, int64_t silence_ms, GError **error)
{
    g_autofree char *silence = duration_format(silence_ms);
    return fail(error, ERROR_TRANSIENT, "it wrote nothing for %s. If it needs longer, raise silence", silence) ||
           program_add_error_context(program, error);
}

bool program_add_error_context(const Program *program, GError **error)
{
    error_add_context(error, "%s", program->name);
    g_autofree char *valid = g_utf8_make_valid(program->complaints->str, (gssize)program->complaints->len);
    g_autofree char *redacted = g_strstrip(redact(valid));
    if (!error || !*redacted)
        return false;

    /* A program may well print the row that it failed on. */
    if (!error_summary(*error)) {
        g_autofree char *summary = g_strdup_printf("the program %s failed", program->name);
        error_set_summary(error, summary);
    }

    g_autofree char *message = (*error)->message;
    size_t skipped = strlen(redacted) - MIN(strlen(redacted), QUOTED_BYTES);
    g_auto(GStrv) words =
        g_regex_split_simple("\\s+", skipped ? g_utf8_find_next_char(redacted + skipped, NULL) : redacted, 0, 0);
    g_autofree char *tail = g_strjoinv(" ", words);
    (*error)->message = g_strdup_printf("%s. Its standard error ended: %s", message, tail);
    return false;
}

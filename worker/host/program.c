#include "worker/host/program.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/process.h"
#include "common/base/redact.h"
#include "worker/host/allowed_paths.h"
#include "worker/host/program_pipes.h"

enum {
    MAX_LINE_MIB = 64,
    MAX_LINE_BYTES = MAX_LINE_MIB * 1024 * 1024,
    QUOTED_STDERR_BYTES = 800,

    EXIT_CHECK_INTERVAL_MS = 1000, /* how often a silent program is checked for having exited */
    STDERR_PATIENCE_MS = 1000,     /* how long it gets to finish its standard error, once its output has ended */
    EXIT_PATIENCE_MS = 10 * 1000,  /* how long it then gets to exit, before it is killed */
    EXIT_POLL_US = 2000,
};

struct Program {
    char *name;      /* for errors */
    GPid pid;        /* 0 once the program has been reaped */
    int wait_status; /* set when it is reaped */
    ProgramPipes pipes;
};

/* Runs in the child, between fork and exec. A program would otherwise inherit a slot's blocked and ignored signals. */
static void prepare_child(void *context)
{
    process_release_stop_signals();
    signal(SIGPIPE, SIG_DFL);

    /* The program dies with its slot, however the slot ends. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

/* Returns a program's environment. It has only those of our variables that are known to be needed, because any other
 * may hold a secret. */
static char **build_environment(void)
{
    static const char INHERITED[] = "^(PATH|HOME|LANG|LC_\\w+|TZ|TMPDIR|SSL_CERT_\\w+|(?i:(https?|no)_proxy))=";

    g_auto(GStrv) own_environment = g_get_environ();
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (char **variable = own_environment; *variable; variable++) {
        if (g_regex_match_simple(INHERITED, *variable, G_REGEX_RAW, 0))
            g_strv_builder_add(builder, *variable);
    }

    /* Lines are UTF-8, and with no LANG at all, many programs would assume ASCII. */
    const bool overwrites = false;
    return g_environ_setenv(g_strv_builder_end(builder), "LANG", "C.UTF-8", overwrites);
}

/* Returns `words` as an argv, with `path` in place of the first. */
static char **build_argv(const char *path, const json_t *words)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, path);
    for (size_t i = 1; i < json_array_size(words); i++)
        g_strv_builder_add(builder, json_string_value(json_array_get(words, i)));
    return g_strv_builder_end(builder);
}

static const char *first_word(const json_t *words)
{
    return json_string_value(json_array_get(words, 0));
}

Program *program_start(const json_t *words, const char *setting, GError **error)
{
    g_autofree char *path = allowed_program_resolve(first_word(words), setting, error);
    if (!path)
        return NULL;
    return program_start_file(path, words, setting, error);
}

Program *program_start_file(const char *path, const json_t *words, const char *setting, GError **error)
{
    g_autoptr(Program) program = g_new(Program, 1);
    *program = (Program){.name = g_path_get_basename(first_word(words)), .pipes = program_pipes_make()};
    ProgramPipes *pipes = &program->pipes;

    g_auto(GStrv) argv = build_argv(path, words);
    g_auto(GStrv) environment = build_environment();
    GSpawnFlags flags = G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CLOEXEC_PIPES;

    g_autoptr(GError) problem = NULL;
    if (!g_spawn_async_with_pipes(allowed_working_folder(), argv, environment, flags, prepare_child, NULL,
                                  &program->pid, &pipes->stdin_fd, &pipes->stdout_fd, &pipes->stderr_fd, &problem)) {
        error_set_setting(error, setting, "cannot be started: %s", problem->message);
        return NULL;
    }

    /* poll() only promises room for some bytes, and a blocking write would wait until the pipe had taken them all. */
    fcntl(pipes->stdin_fd, F_SETFL, O_NONBLOCK);
    return g_steal_pointer(&program);
}

/* Stops the process `pid`, and kills its children, their children and so on. They are found through /proc, because a
 * program has no process group of its own: it stays in the slot's, so that killing that group reaches it. */
static void kill_descendants(pid_t pid)
{
    /* A stopped process cannot start another child after its list has been read. */
    kill(pid, SIGSTOP);

    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/children", pid, pid);
    g_autofree char *children = NULL;
    if (!g_file_get_contents(path, &children, NULL, NULL))
        return;

    /* The file has process ids with spaces between them. */
    char *rest = children;
    for (;;) {
        pid_t child = (pid_t)strtol(rest, &rest, 10);
        if (child <= 0)
            break;

        /* A child's own children go first, because once it is dead they are no longer listed under it. */
        kill_descendants(child);
        kill(child, SIGKILL);
    }
}

void program_free(Program *program)
{
    program_pipes_clear(&program->pipes);

    if (program->pid) {
        kill_descendants(program->pid);

        /* With no patience, this kills the program at once. */
        process_reap(program->pid, 0);
    }

    g_free(program->name);
    g_free(program);
}

void program_send(Program *program, const char *line)
{
    g_string_append(program->pipes.unsent, line);
    g_string_append_c(program->pipes.unsent, '\n');
}

bool program_has_unsent(const Program *program)
{
    return program->pipes.unsent->len > 0;
}

void program_end_input(Program *program)
{
    program->pipes.ends_input = true;
}

void program_close_input(Program *program)
{
    program_pipes_close(&program->pipes.stdin_fd);
}

bool program_await_exit(Program *program, int patience_ms)
{
    int64_t deadline_ms = clock_now_ms() + patience_ms;
    while (program->pid && waitpid(program->pid, &program->wait_status, WNOHANG) == 0) {
        if (clock_now_ms() >= deadline_ms)
            return false;
        g_usleep(EXIT_POLL_US);
    }

    program->pid = 0;
    return true;
}

void program_forget_stderr(Program *program)
{
    /* One transfer reads as much as a pipe holds. */
    program_pipes_transfer(&program->pipes, 0);
    g_string_truncate(program->pipes.stderr_tail, 0);
}

bool program_stderr_contains(const Program *program, const char *text)
{
    const GString *tail = program->pipes.stderr_tail;
    return memmem(tail->str, tail->len, text, strlen(text)) != NULL;
}

/* Takes a SIGTERM that is pending for this process, and returns whether there was one. */
static bool take_pending_sigterm(void)
{
    sigset_t sigterm;
    sigemptyset(&sigterm);
    sigaddset(&sigterm, SIGTERM);

    const struct timespec no_wait = {0};
    return sigtimedwait(&sigterm, NULL, &no_wait) > 0;
}

bool program_check_not_stopped(GError **error)
{
    if (take_pending_sigterm())
        return fail(error, ERROR_TRANSIENT, "it was told to stop");
    return true;
}

/* Fails with ERROR_TRANSIENT unless a program that has been reaped ended of its own accord, with status 0. */
static bool check_wait_status(int status, GError **error)
{
    if (WIFSIGNALED(status))
        return fail(error, ERROR_TRANSIENT, "it died (%s)", g_strsignal(WTERMSIG(status)));
    if (status != 0)
        return fail(error, ERROR_TRANSIENT, "it exited with status %d", WEXITSTATUS(status));
    return program_check_not_stopped(error);
}

/* Waits for a program whose output has ended to exit, and reaps it. Returns PROGRAM_ENDED or PROGRAM_FAILED. */
static ProgramStep await_exit(Program *program, GError **error)
{
    ProgramPipes *pipes = &program->pipes;
    program_pipes_close(&pipes->stdin_fd);

    /* The last words on standard error usually say why a program failed. */
    int64_t deadline_ms = clock_now_ms() + STDERR_PATIENCE_MS;
    while (pipes->stderr_fd != PIPE_CLOSED && clock_now_ms() < deadline_ms)
        program_pipes_transfer(pipes, STDERR_PATIENCE_MS);

    if (program->pid) {
        program->wait_status = process_reap(program->pid, EXIT_PATIENCE_MS);
        program->pid = 0;
    }

    if (!check_wait_status(program->wait_status, error)) {
        program_add_error_context(program, error);
        return PROGRAM_FAILED;
    }
    return PROGRAM_ENDED;
}

/* Checks whether a silent program has exited. If so, reaps it, reads what is left in its pipes, and closes its output.
 * The output would not end by itself if a child that the program left behind still has the pipe open. */
static void end_output_if_exited(Program *program)
{
    if (waitpid(program->pid, &program->wait_status, WNOHANG) <= 0)
        return;
    program->pid = 0;

    /* The limit is there because such a child could go on writing for ever. */
    ProgramPipes *pipes = &program->pipes;
    while (pipes->stdout_fd != PIPE_CLOSED && pipes->received->len < MAX_LINE_BYTES) {
        if (!program_pipes_transfer(pipes, 0))
            break;
    }
    program_pipes_close(&pipes->stdout_fd);
}

ProgramStep program_step(Program *program, int timeout_ms, GString **line, GError **error)
{
    ProgramPipes *pipes = &program->pipes;
    *line = pipes->line;

    bool had_unsent = program_has_unsent(program);
    int64_t deadline_ms = clock_now_ms() + timeout_ms;

    for (;;) {
        if (program_pipes_take_line(pipes))
            return PROGRAM_LINE;
        if (pipes->stdout_fd == PIPE_CLOSED)
            return await_exit(program, error);

        /* All that has not been taken is the start of one line. */
        if (pipes->received->len - pipes->taken_bytes > MAX_LINE_BYTES) {
            error_set(error, ERROR_PERMANENT, "it wrote a line over the limit of %d MiB", MAX_LINE_MIB);
            program_add_error_context(program, error);
            return PROGRAM_FAILED;
        }

        /* A caller whose queue has just emptied may have more to send, and the program may be waiting for it. */
        bool has_just_sent_all = had_unsent && !program_has_unsent(program);
        int64_t left_ms = deadline_ms - clock_now_ms();
        if (left_ms < 0 || has_just_sent_all)
            return PROGRAM_WAITING;

        bool was_active = program_pipes_transfer(pipes, (int)MIN(left_ms, EXIT_CHECK_INTERVAL_MS));
        if (!was_active)
            end_output_if_exited(program);
    }
}

ProgramStep program_await(Program *program, int64_t silence_ms, GString **line, GError **error)
{
    bool had_unsent = program_has_unsent(program);
    ProgramStep step = program_step(program, (int)silence_ms, line, error);
    if (step != PROGRAM_WAITING)
        return step;

    /* program_step() has two reasons to return PROGRAM_WAITING. Unless the queue has just emptied, the time is up. */
    bool has_just_sent_all = had_unsent && !program_has_unsent(program);
    if (has_just_sent_all)
        return PROGRAM_WAITING;

    program_fail_silent(program, silence_ms, error);
    return PROGRAM_FAILED;
}

bool program_fail_silent(const Program *program, int64_t silence_ms, GError **error)
{
    g_autofree char *silence = duration_format(silence_ms);
    error_set(error, ERROR_TRANSIENT, "it wrote nothing for %s. If it needs longer, raise silence", silence);
    return program_add_error_context(program, error);
}

/* Returns the end of the program's standard error as one redacted line, or NULL if it has written nothing there. */
static char *quote_stderr(const Program *program)
{
    /* Redacting comes before cutting, because a secret that was cut in two would no longer be recognised. */
    const GString *tail = program->pipes.stderr_tail;
    g_autofree char *valid = g_utf8_make_valid(tail->str, (gssize)tail->len);
    g_autofree char *redacted = redact(valid);
    g_strstrip(redacted);

    size_t length = strlen(redacted);
    if (length == 0)
        return NULL;

    /* The quote must begin with a whole character. */
    const char *start = redacted;
    if (length > QUOTED_STDERR_BYTES)
        start = g_utf8_find_next_char(redacted + length - QUOTED_STDERR_BYTES, NULL);

    g_auto(GStrv) words = g_regex_split_simple("\\s+", start, 0, 0);
    return g_strjoinv(" ", words);
}

bool program_add_error_context(const Program *program, GError **error)
{
    if (!error)
        return false;

    error_add_context(error, "%s", program->name);

    /* A program may well print the row that it failed on, on either of its outputs, so webhooks must not get the
     * message. */
    if (!error_summary(*error)) {
        g_autofree char *summary = g_strdup_printf("the program %s failed", program->name);
        error_set_summary(error, summary);
    }

    g_autofree char *quote = quote_stderr(program);
    if (!quote)
        return false;

    g_autofree char *old_message = (*error)->message;
    (*error)->message = g_strdup_printf("%s. Its standard error ended: %s", old_message, quote);
    return false;
}

#include "common/base/process.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"

enum {
    REAP_POLL_US = 1000,
    NO_FD = -1,
};

/* What a new child needs in order to notice its parent's death. */
typedef struct {
    pid_t parent;
    int orphan_signal;
} ChildSetup;

/* Runs in the child, between fork and exec. */
static void prepare_child(void *context)
{
    const ChildSetup *setup = context;

    /* A process group of its own keeps Ctrl-C away from the child. That puts it in the background, where a terminal
     * may answer its log lines with SIGTTOU, which would stop it. */
    setpgid(0, 0);
    signal(SIGTTOU, SIG_IGN);

    /* The kernel sends no signal for a parent that died before this request, so that case is checked afterwards. */
    prctl(PR_SET_PDEATHSIG, setup->orphan_signal);
    if (getppid() != setup->parent)
        _exit(1);
}

/* Returns the file to run, the name for the child to go by, and then `args`, as G_SPAWN_FILE_AND_ARGV_ZERO wants. */
static char **build_argv(const char *const *args)
{
    /* Through /proc, a child is the same build as its parent even after an upgrade on disk. */
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, "/proc/self/exe");
    g_strv_builder_add(builder, "tidemark");
    g_strv_builder_addv(builder, (const char **)args);
    return g_strv_builder_end(builder);
}

pid_t process_start(const char *const *args, char **environment, int fd, int orphan_signal, GError **error)
{
    g_auto(GStrv) argv = build_argv(args);
    GSpawnFlags flags = G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_STDOUT_TO_DEV_NULL;
    ChildSetup setup = {.parent = getpid(), .orphan_signal = orphan_signal};

    const int fd_in_child = PROCESS_PASSED_FD;
    size_t passed_fd_count = 0;
    if (fd >= 0)
        passed_fd_count = 1;

    /* The child's three standard streams get neither a descriptor of ours (NO_FD) nor a pipe (NULL). */
    GPid pid = 0;
    bool started = g_spawn_async_with_pipes_and_fds(NULL, (const char *const *)argv, (const char *const *)environment,
                                                    flags, prepare_child, &setup, NO_FD, NO_FD, NO_FD, &fd,
                                                    &fd_in_child, passed_fd_count, &pid, NULL, NULL, NULL, error);
    if (!started) {
        error_add_context(error, "starting a %s", args[0]);
        return 0;
    }
    return pid;
}

int process_reap(pid_t pid, int patience_ms)
{
    int status = 0;

    /* waitpid() has no timeout, so it is polled. It returns 0 only while the child is still running. */
    int64_t deadline_ms = clock_now_ms() + patience_ms;
    while (clock_now_ms() < deadline_ms) {
        if (waitpid(pid, &status, WNOHANG) != 0)
            return status;
        g_usleep(REAP_POLL_US);
    }

    kill(pid, SIGKILL);
    waitpid(pid, &status, 0);
    return status;
}

/* Whether SIGHUP has its usual effect. Under nohup it is ignored, and must stay so. */
static bool hangup_is_heeded(void)
{
    struct sigaction action;
    if (sigaction(SIGHUP, NULL, &action) != 0)
        return false;
    return action.sa_handler != SIG_IGN;
}

int process_catch_stop_signals(void)
{
    sigset_t stop_signals;
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGINT);
    sigaddset(&stop_signals, SIGTERM);
    if (hangup_is_heeded())
        sigaddset(&stop_signals, SIGHUP);

    /* A blocked signal stays pending, and that is what makes a signalfd readable. */
    sigprocmask(SIG_BLOCK, &stop_signals, NULL);
    return signalfd(NO_FD, &stop_signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

void process_release_stop_signals(void)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

bool process_stop_signalled(int fd, int timeout_ms)
{
    struct pollfd watched = {.fd = fd, .events = POLLIN};
    if (poll(&watched, 1, timeout_ms) <= 0)
        return false;

    /* Reading the signal takes it, so that the next call waits for another. */
    struct signalfd_siginfo taken;
    return read(fd, &taken, sizeof taken) > 0;
}

#include "common/base/process.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"

enum { REAP_POLL_US = 1000 };

typedef struct {
    pid_t parent;
    int orphan_signal;
} Birth;

static void prepare_child(void *data)
{
    const Birth *birth = data;
    setpgid(0, 0);
    signal(SIGTTOU, SIG_IGN); /* a background group may still log to the terminal */
    prctl(PR_SET_PDEATHSIG, birth->orphan_signal);
    if (getppid() != birth->parent)
        _exit(1);
}

pid_t process_start(const char *const *args, char **environment, int fd, int orphan_signal, GError **error)
{
    /* Through /proc, a child is the same build as its parent even after an upgrade on disk. */
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "/proc/self/exe", "tidemark", NULL);
    g_strv_builder_addv(builder, (const char **)args);
    g_auto(GStrv) argv = g_strv_builder_end(builder);

    Birth birth = {getpid(), orphan_signal};
    const int passed_as = PROCESS_PASSED_FD;
    GPid pid = 0;
    if (!g_spawn_async_with_pipes_and_fds(
            NULL, (const char *const *)argv, (const char *const *)environment,
            G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_STDOUT_TO_DEV_NULL, prepare_child, &birth,
            -1, -1, -1, &fd, &passed_as, fd >= 0, &pid, NULL, NULL, NULL, error))
        error_add_context(error, "starting a %s", args[0]);
    return pid;
}

int process_reap(pid_t pid, int patience_ms)
{
    int status = 0;
    for (int64_t deadline_ms = clock_now_ms() + patience_ms; clock_now_ms() < deadline_ms; g_usleep(REAP_POLL_US))
        if (waitpid(pid, &status, WNOHANG) != 0)
            return status;
    kill(pid, SIGKILL);
    waitpid(pid, &status, 0);
    return status;
}

int process_catch_stop_signals(void)
{
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* as under nohup */
        sigaddset(&stops, SIGHUP);
    sigprocmask(SIG_BLOCK, &stops, NULL);
    return signalfd(-1, &stops, SFD_CLOEXEC | SFD_NONBLOCK);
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
    struct signalfd_siginfo signal;
    return poll(&watched, 1, timeout_ms) > 0 && read(fd, &signal, sizeof signal) > 0;
}

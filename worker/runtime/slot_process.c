#include "worker/runtime/slot_process.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/process.h"

/* Returns a copy of our environment without the cluster's secrets. A slot runs connectors' code, gets each task's
 * credentials with its task request, and needs no others. */
static char **make_slot_environment(void)
{
    char **environment = g_get_environ();
    environment = g_environ_unsetenv(environment, "TIDEMARK_TOKEN");
    environment = g_environ_unsetenv(environment, "TIDEMARK_CLUSTER_KEY");
    environment = g_environ_unsetenv(environment, "TIDEMARK_SECRET_KEY");
    return environment;
}

bool slot_process_start(SlotProcess *process, GError **error)
{
    static const char *const ARGUMENTS[] = {"slot", NULL};

    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return fail(error, ERROR_TRANSIENT, "starting a slot: %s", g_strerror(errno));
    int our_end = ends[0];
    int slots_end = ends[1];

    /* We keep no copy of the slot's end, so that the socket closes when the slot dies. */
    g_auto(GStrv) environment = make_slot_environment();
    pid_t pid = process_start(ARGUMENTS, environment, slots_end, SIGKILL, error);
    close(slots_end);
    if (!pid) {
        close(our_end);
        return false;
    }

    /* The supervisor has one thread for all its slots and coordinators, and must never wait for any one of them. */
    fcntl(our_end, F_SETFL, O_NONBLOCK);
    *process = (SlotProcess){.pid = pid, .channel = channel_new(our_end)};
    return true;
}

void slot_process_ask_to_exit(const SlotProcess *process)
{
    shutdown(channel_fd(process->channel), SHUT_WR);
}

int slot_process_stop(SlotProcess *process, int patience_ms)
{
    g_clear_pointer(&process->channel, channel_free);
    int wait_status = process_reap(process->pid, patience_ms);

    /* The slot had a process group of its own, which holds whatever its connectors' programs have left running. */
    kill(-process->pid, SIGKILL);
    return wait_status;
}

char *slot_process_describe_exit(int wait_status)
{
    if (WIFSIGNALED(wait_status))
        return g_strdup_printf("its slot process died (%s)", g_strsignal(WTERMSIG(wait_status)));
    return g_strdup_printf("its slot process exited with status %d", WEXITSTATUS(wait_status));
}

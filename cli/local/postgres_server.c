#include "cli/local/postgres_server.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/process.h"

#define DATA "/proc/self/fd/3"
G_STATIC_ASSERT(PROCESS_PASSED_FD == 3);

enum { OLDEST_VERSION = 14, NEWEST_VERSION = 40, QUOTED_BYTES = 600 };

static const char SETTINGS[] = "listen_addresses = ''\n"
                               "port = 5432\n"
                               "unix_socket_directories = '.'\n"
                               "unix_socket_permissions = 0700\n"
                               "max_wal_size = 4GB\n"
                               "log_checkpoints = off\n"
                               "log_min_messages = fatal\n"; /* an error's context may quote a row */

static char *read_text(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_strchomp(text) : NULL;
}

char *server_find_program(const char *name, const char *folder, GError **error)
{
    g_autofree char *needed = folder ? read_text(folder, "PG_VERSION") : NULL;
    for (int version = NEWEST_VERSION; version >= OLDEST_VERSION; version--) {
        g_autofree char *path = g_strdup_printf("/usr/lib/postgresql/%d/bin/%s", version, name);
        if ((!needed || g_ascii_strtoll(needed, NULL, 10) == version) && g_file_test(path, G_FILE_TEST_IS_EXECUTABLE))
            return g_steal_pointer(&path);
    }
    char *found = g_find_program_in_path(name);
    if (!found)
        error_set(error, ERROR_CONFIG,
                  "PostgreSQL's %s%s%s is not installed. Install the package postgresql, or set TIDEMARK_DATABASE_URL",
                  name, needed ? ", version " : "", needed ?: "");
    return found;
}

static const struct passwd *server_user(void)
{
    return geteuid() == 0 ? getpwnam("postgres") ?: getpwnam("nobody") : NULL;
}

/* The server outlives the command that starts it, if another is using it by then. */
static void prepare_child(void *data)
{
    const struct passwd *user = data;
    process_release_stop_signals();
    setsid();
    if (user && (setgroups(0, NULL) != 0 || setgid(user->pw_gid) != 0 || setuid(user->pw_uid) != 0))
        _exit(1);
}

static int memory_file(const char *content)
{
    int fd = memfd_create("tidemark", MFD_CLOEXEC);
    return pwrite(fd, content, strlen(content), 0) < 0 ? -1 : fd;
}

static const char *tail(const char *text)
{
    return text + strlen(text) - MIN(strlen(text), QUOTED_BYTES);
}

static bool run_program(const char *folder, const char *const *args, const char *input, GError **error)
{
    g_autofree char *program = server_find_program(args[0], folder, error);
    if (!program)
        return false;
    g_auto(GStrv) argv = g_strdupv((char **)args);
    g_free(argv[0]);
    argv[0] = g_steal_pointer(&program);

    const char *const environment[] = {"PATH=/usr/bin:/bin", "LC_ALL=C", NULL};
    const int passed_as = PROCESS_PASSED_FD;
    int data = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC), in = memory_file(input), out = memory_file("");
    GPid pid;
    int status = 0;
    bool started = g_spawn_async_with_pipes_and_fds("/", (const char *const *)argv, environment,
                                                    G_SPAWN_DO_NOT_REAP_CHILD, prepare_child, (void *)server_user(), in,
                                                    out, out, &data, &passed_as, 1, &pid, NULL, NULL, NULL, error);
    if (started)
        waitpid(pid, &status, 0);
    g_autofree char *number = g_strdup_printf("%d", out);
    g_autofree char *output = read_text("/proc/self/fd", number);
    close(data);
    close(in);
    close(out);
    return started && (status == 0 || fail(error, ERROR_PERMANENT, "%s failed: %s", args[0], tail(output ?: "")));
}

static bool append_to(const char *folder, const char *name, const char *mode, const char *text, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    FILE *file = fopen(path, mode);
    bool written = file && fputs(text, file) >= 0 && fflush(file) == 0 && fsync(fileno(file)) == 0;
    int problem = errno;
    if (file)
        fclose(file);
    return written || fail(error, ERROR_PERMANENT, "cannot write %s: %s", path, g_strerror(problem));
}

bool server_create(const char *folder, const char *setup, GError **error)
{
    const struct passwd *user = server_user();
    if (user && chown(folder, user->pw_uid, user->pw_gid) != 0)
        return fail(error, ERROR_PERMANENT, "cannot give %s to %s: %s", folder, user->pw_name, g_strerror(errno));
    const char *const initdb[] = {
        "initdb", "-D", DATA, "--username=postgres", "--auth=reject", "--encoding=UTF8", "--locale=C.UTF-8", NULL};
    const char *const single[] = {"postgres", "--single", "-j", "-D", DATA, "-c", "exit_on_error=on", "postgres", NULL};
    return run_program(folder, initdb, "", error) && append_to(folder, "postgresql.conf", "ae", SETTINGS, error) &&
           append_to(folder, "pg_hba.conf", "we", "local all all scram-sha-256\n", error) &&
           run_program(folder, single, setup, error);
}

bool server_start(const char *folder, GError **error)
{
    g_autofree char *log = g_build_filename(folder, "server.log", NULL);
    unlink(log);
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* a container's first process may never reap the server */
    const char *const start[] = {"pg_ctl", "start", "-D", DATA, "--timeout=600", ("--log=" DATA "/server.log"), NULL};
    g_autoptr(GError) problem = NULL;
    if (run_program(folder, start, "", &problem))
        return true;
    g_autofree char *logged = read_text(folder, "server.log");
    return fail(error, ERROR_PERMANENT, "%s", logged && *logged ? tail(logged) : problem->message);
}

bool server_stop(const char *folder, GError **error)
{
    g_autofree char *lock = read_text(folder, "postmaster.pid");
    if (!lock)
        return true;
    if (!run_program(folder, (const char *[]){"pg_ctl", "stop", "-D", DATA, "--mode=fast", NULL}, "", error))
        return false;
    waitpid((pid_t)g_ascii_strtoll(lock, NULL, 10), NULL, 0);
    return true;
}

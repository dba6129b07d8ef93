#include "cli/local/postgres_server.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/local/small_file.h"
#include "common/base/process.h"

/* The path by which a program finds the data folder, which it is passed as an open descriptor. */
#define DATA_FOLDER "/proc/self/fd/3"
G_STATIC_ASSERT(PROCESS_PASSED_FD == 3);

/* The server's log, in the data folder. */
#define LOG_FILE "server.log"

enum {
    /* The major versions of PostgreSQL that are looked for. */
    OLDEST_VERSION = 14,
    NEWEST_VERSION = 40,

    /* How much of the end of a program's output an error quotes. */
    QUOTED_BYTES = 600,
};

/* What is added to postgresql.conf. The only way in is a socket in the data folder. Errors are not logged, because an
 * error's context may quote a row. */
static const char SERVER_SETTINGS[] = "listen_addresses = ''\n"
                                      "port = 5432\n"
                                      "unix_socket_directories = '.'\n"
                                      "unix_socket_permissions = 0700\n"
                                      "max_wal_size = 4GB\n"
                                      "log_checkpoints = off\n"
                                      "log_min_messages = fatal\n";

/* A table set holds up to ten locks for each table until it has landed. The server's lock table has room for this many
 * times its 100 connections. It is an option at each start, so that a database from an earlier release has it too. */
static const char LOCKS_OPTION[] = "--options=-c max_locks_per_transaction=1024";

/* The whole of pg_hba.conf: every role needs its password. */
static const char ACCESS_RULES[] = "local all all scram-sha-256\n";

/* Looks for a program in the folders where Debian keeps each major version of PostgreSQL. `needed_version` is the text
 * of a PG_VERSION file, or NULL for the newest that is installed. Returns a new path, or NULL. */
static char *find_in_debian_folders(const char *name, const char *needed_version)
{
    for (int version = NEWEST_VERSION; version >= OLDEST_VERSION; version--) {
        if (needed_version && g_ascii_strtoll(needed_version, NULL, 10) != version)
            continue;

        g_autofree char *path = g_strdup_printf("/usr/lib/postgresql/%d/bin/%s", version, name);
        if (g_file_test(path, G_FILE_TEST_IS_EXECUTABLE))
            return g_steal_pointer(&path);
    }
    return NULL;
}

char *postgres_server_find_program(const char *name, const char *folder, GError **error)
{
    /* A data folder works only with the major version that made it. One that is still empty has no version. */
    g_autofree char *needed_version = NULL;
    if (folder)
        needed_version = small_file_read(folder, "PG_VERSION");

    char *path = find_in_debian_folders(name, needed_version);
    if (!path)
        path = g_find_program_in_path(name);
    if (path)
        return path;

    g_autoptr(GString) missing = g_string_new(name);
    if (needed_version)
        g_string_append_printf(missing, ", version %s", needed_version);
    error_set(error, ERROR_CONFIG,
              "PostgreSQL's %s is not installed. Install the package postgresql, or set TIDEMARK_DATABASE_URL",
              missing->str);
    return NULL;
}

/* The user that PostgreSQL's programs must switch to, or NULL if they run as the present one. Only root switches. */
static struct passwd *find_server_user(void)
{
    if (geteuid() != 0)
        return NULL;

    struct passwd *user = getpwnam("postgres");
    if (!user)
        user = getpwnam("nobody");
    return user;
}

/* Gives up root for good. The user is changed last, since the other changes need root. */
static bool switch_to_user(const struct passwd *user)
{
    if (setgroups(0, NULL) != 0)
        return false;
    if (setgid(user->pw_gid) != 0)
        return false;
    return setuid(user->pw_uid) == 0;
}

/* Runs in the child, between fork and exec. `context` is the result of find_server_user(). */
static void prepare_child(void *context)
{
    const struct passwd *user = context;
    process_release_stop_signals();

    /* The server outlives the command that starts it, if another is using it by then. In a session of its own, it does
     * not get that command's Ctrl-C. */
    setsid();

    if (user && !switch_to_user(user))
        _exit(EXIT_FAILURE);
}

/* Returns a descriptor, at offset 0, of a file in memory that holds `content`. Returns -1 on failure. */
static int open_memory_file(const char *content)
{
    int fd = memfd_create("tidemark", MFD_CLOEXEC);
    if (pwrite(fd, content, strlen(content), 0) < 0)
        return -1;
    return fd;
}

/* Returns all that was written to a file from open_memory_file(), newly allocated. It is empty if it cannot be read. */
static char *read_memory_file(int fd)
{
    /* Opening the file again through /proc reads it from its start. */
    g_autofree char *fd_name = g_strdup_printf("%d", fd);
    char *content = small_file_read("/proc/self/fd", fd_name);
    if (!content)
        return g_strdup("");
    return content;
}

/* The last QUOTED_BYTES of a program's output, which is where the reason for a failure stands. */
static const char *end_of_output(const char *output)
{
    size_t length = strlen(output);
    if (length <= QUOTED_BYTES)
        return output;
    return output + length - QUOTED_BYTES;
}

/* Starts the program `argv` with `folder` open as DATA_FOLDER, waits for it, and sets `*wait_status`. It reads
 * `input_fd`, and both of its outputs go to `output_fd`. Fails only if the program cannot be started. */
static bool spawn_and_wait(const char *const *argv, const char *folder, int input_fd, int output_fd, int *wait_status,
                           GError **error)
{
    /* The program gets none of our environment, which holds secrets and may hold PG variables. */
    const char *const environment[] = {"PATH=/usr/bin:/bin", "LC_ALL=C", NULL};
    const int child_folder_fd = PROCESS_PASSED_FD;
    int folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    GPid pid;
    bool has_started = g_spawn_async_with_pipes_and_fds(
        "/", argv, environment, G_SPAWN_DO_NOT_REAP_CHILD, prepare_child, find_server_user(), input_fd, output_fd,
        output_fd, &folder_fd, &child_folder_fd, 1, &pid, NULL, NULL, NULL, error);
    if (has_started)
        waitpid(pid, wait_status, 0);

    close(folder_fd);
    return has_started;
}

/* Runs one of PostgreSQL's programs on the data folder `folder`, with `input` as its standard input. `args` begins with
 * the program's bare name. Fails unless the program exits with 0. */
static bool run_program(const char *folder, const char *const *args, const char *input, GError **error)
{
    const char *name = args[0];
    char *path = postgres_server_find_program(name, folder, error);
    if (!path)
        return false;

    g_auto(GStrv) argv = g_strdupv((char **)args);
    g_free(argv[0]);
    argv[0] = path;

    /* Files in memory serve in place of pipes, so nothing has to be fed or drained while the program runs. */
    int input_fd = open_memory_file(input);
    int output_fd = open_memory_file("");
    int wait_status = 0;
    bool has_run = spawn_and_wait((const char *const *)argv, folder, input_fd, output_fd, &wait_status, error);
    g_autofree char *output = read_memory_file(output_fd);
    close(input_fd);
    close(output_fd);

    if (!has_run)
        return false;
    if (wait_status != 0)
        return fail(error, ERROR_PERMANENT, "%s failed: %s", name, end_of_output(output));
    return true;
}

/* Writes `text` to `file`, and all the way to the disk. On failure, errno says why. */
static bool write_to_disk(FILE *file, const char *text)
{
    if (fputs(text, file) < 0)
        return false;
    if (fflush(file) != 0)
        return false;
    return fsync(fileno(file)) == 0;
}

/* Writes `text` to a configuration file that initdb has made. `mode` is as for fopen(), and says whether to append or
 * to replace. The file is changed in place, so it keeps its owner. */
static bool write_config_file(const char *folder, const char *name, const char *mode, const char *text, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    FILE *file = fopen(path, mode);
    if (!file)
        return fail(error, ERROR_PERMANENT, "cannot write %s: %s", path, g_strerror(errno));

    bool is_written = write_to_disk(file, text);
    int write_errno = errno;
    fclose(file);

    if (!is_written)
        return fail(error, ERROR_PERMANENT, "cannot write %s: %s", path, g_strerror(write_errno));
    return true;
}

bool postgres_server_create(const char *folder, const char *setup_sql, GError **error)
{
    const struct passwd *user = find_server_user();
    if (user && chown(folder, user->pw_uid, user->pw_gid) != 0)
        return fail(error, ERROR_PERMANENT, "cannot give %s to %s: %s", folder, user->pw_name, g_strerror(errno));

    const char *const initdb[] = {
        "initdb",           "-D", DATA_FOLDER, "--username=postgres", "--auth=reject", "--encoding=UTF8",
        "--locale=C.UTF-8", NULL,
    };
    if (!run_program(folder, initdb, "", error))
        return false;

    if (!write_config_file(folder, "postgresql.conf", "ae", SERVER_SETTINGS, error))
        return false;
    if (!write_config_file(folder, "pg_hba.conf", "we", ACCESS_RULES, error))
        return false;

    /* The superuser has no password and cannot log in, so the set-up runs in single-user mode. */
    const char *const single_user[] = {
        "postgres", "--single", "-j", "-D", DATA_FOLDER, "-c", "exit_on_error=on", "postgres", NULL,
    };
    return run_program(folder, single_user, setup_sql, error);
}

bool postgres_server_start(const char *folder, GError **error)
{
    /* The old log goes, so that an error quotes only this start. */
    g_autofree char *log_path = g_build_filename(folder, LOG_FILE, NULL);
    unlink(log_path);

    /* When pg_ctl exits, the server is to become our child. It would otherwise pass to the first process, which in a
     * container may never reap it. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    const char *log_option = "--log=" DATA_FOLDER "/" LOG_FILE;
    const char *const start[] = {"pg_ctl", "start", "-D", DATA_FOLDER, "--timeout=600", log_option, LOCKS_OPTION, NULL};
    g_autoptr(GError) problem = NULL;
    if (run_program(folder, start, "", &problem))
        return true;

    /* pg_ctl says only that the server did not start. The server's log says why. */
    g_autofree char *log = small_file_read(folder, LOG_FILE);
    if (log && *log)
        return fail(error, ERROR_PERMANENT, "%s", end_of_output(log));
    return fail(error, ERROR_PERMANENT, "%s", problem->message);
}

bool postgres_server_stop(const char *folder, GError **error)
{
    /* A running server has this file, which begins with its process id. */
    g_autofree char *pid_file = small_file_read(folder, "postmaster.pid");
    if (!pid_file)
        return true;

    const char *const stop[] = {"pg_ctl", "stop", "-D", DATA_FOLDER, "--mode=fast", NULL};
    if (!run_program(folder, stop, "", error))
        return false;

    /* If this process started the server, it must reap it. Otherwise waitpid() returns at once. */
    pid_t server_pid = (pid_t)g_ascii_strtoll(pid_file, NULL, 10);
    waitpid(server_pid, NULL, 0);
    return true;
}

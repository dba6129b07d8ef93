/* Two file locks let commands share a private database. Each user holds `presence` shared. Whoever
 * starts or stops the server holds `door`, and may stop it only if `presence` can be had exclusively.
 * The kernel frees both when a command dies, so the next one finds no stale lock, only a running
 * server, which it uses and then stops. */
#include "cli/local/database.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/file.h>
#include <sys/un.h>
#include <unistd.h>

#include "cli/local/database.sql.h"
#include "cli/local/postgres_server.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/db/db.h"
#include "common/db/sql.h"

enum { DOOR_TIMEOUT_MS = 120 * 1000, POLL_US = 20 * 1000, OPEN_FOLDERS = 16 };

static const char FOLDER[] = "database";

bool database_exists(const Home *home)
{
    g_autofree char *folder = home_path(home, FOLDER);
    return variable("TIDEMARK_DATABASE_URL") || g_file_test(folder, G_FILE_TEST_IS_DIR);
}

static int open_lock(const Home *home, const char *name)
{
    g_autofree char *path = home_path(home, name);
    return open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

static bool lock_door(const Database *database, GError **error)
{
    for (int64_t deadline_ms = clock_now_ms() + DOOR_TIMEOUT_MS; flock(database->door_fd, LOCK_EX | LOCK_NB) != 0;) {
        if (errno != EWOULDBLOCK || clock_now_ms() > deadline_ms)
            return fail(error, ERROR_TRANSIENT, "cannot lock it: %s",
                        errno == EWOULDBLOCK ? "another command is stuck starting or stopping it" : g_strerror(errno));
        g_usleep(POLL_US);
    }
    return true;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    return remove(path);
}

/* It is made under another name, so that a folder with the real one is always whole. */
static bool create(const Database *database, const char *coordinator_password, const char *user_password,
                   GError **error)
{
    g_autofree char *draft = g_strconcat(database->folder, ".new", NULL);
    g_autofree char *first = sql_quote_literal(coordinator_password);
    g_autofree char *second = sql_quote_literal(user_password);
    g_autofree char *setup = sql_template(SQL_SET_UP, "coordinator_password", first, "user_password", second);
    nftw(draft, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    if (mkdir(draft, S_IRWXU) != 0)
        return fail(error, ERROR_PERMANENT, "%s", g_strerror(errno));
    if (!server_create(draft, setup, error))
        return false;
    if (rename(draft, database->folder) != 0)
        return fail(error, ERROR_PERMANENT, "%s", g_strerror(errno));
    fprintf(stderr, "Created a private PostgreSQL in %s, since TIDEMARK_DATABASE_URL is not set.\n", database->folder);
    return true;
}

/* A socket's path is short by law. A folder that is too deep is named by our descriptor for it, which
 * serves our children too. */
static char *url_for(const Database *database, const char *role, const char *password)
{
    bool fits = strlen(database->folder) + sizeof "/.s.PGSQL.5432" < sizeof((struct sockaddr_un){0}).sun_path &&
                !strchr(database->folder, ',');
    g_autofree char *host =
        fits ? g_strdup(database->folder) : g_strdup_printf("/proc/%d/fd/%d", getpid(), database->folder_fd);
    g_autofree char *escaped = g_uri_escape_string(host, NULL, false);
    /* An empty hostaddr keeps a PGHOSTADDR in the environment from sending the password elsewhere. */
    return g_strdup_printf("postgres://%s:%s@%s:5432/postgres?hostaddr=", role, password, escaped);
}

static bool ensure_running(const Database *database, GError **error)
{
    /* A command that was killed may have left it on its way up, or down. */
    PGPing state;
    int64_t deadline_ms = clock_now_ms() + DOOR_TIMEOUT_MS;
    while ((state = PQping(database->user_url)) == PQPING_REJECT && clock_now_ms() < deadline_ms)
        g_usleep(POLL_US);
    return state == PQPING_OK || server_start(database->folder, error);
}

static bool enter(Database *database, const Home *home, GError **error)
{
    g_autofree char *coordinator_password = home_keep_secret(home, "coordinator-password", error);
    g_autofree char *user_password = coordinator_password ? home_keep_secret(home, "user-password", error) : NULL;
    if (!user_password || (!database_exists(home) && !create(database, coordinator_password, user_password, error)))
        return false;
    database->folder_fd = open(database->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    database->coordinator_url = url_for(database, "tidemark_coordinator", coordinator_password);
    database->user_url = url_for(database, "tidemark_user", user_password);
    if (!ensure_running(database, error))
        return false;
    database->presence_fd = open_lock(home, "presence.lock");
    flock(database->presence_fd, LOCK_SH);
    return true;
}

static bool open_private(Database *database, const Home *home, GError **error)
{
    database->folder = home_path(home, FOLDER);
    if (!home_prepare(home, error))
        return false;
    database->door_fd = open_lock(home, "door.lock");
    bool entered = lock_door(database, error) && enter(database, home, error);
    flock(database->door_fd, LOCK_UN);
    return entered || fail_while(error, "opening the private database in %s", database->folder);
}

static bool open_given(Database *database, const char *url, GError **error)
{
    json_auto_t *secrets = json_array();
    if (!db_url_secrets(url, secrets))
        return fail(error, ERROR_CONFIG,
                    "TIDEMARK_DATABASE_URL must be as postgres://user:password@host:port/database");
    db_url_redact(url);
    database->coordinator_url = g_strdup(url);
    database->user_url = g_strdup(url);
    return true;
}

Database *database_open(const Home *home, bool may_create, GError **error)
{
    if (!may_create && !database_exists(home)) {
        g_autofree char *folder = home_path(home, NULL);
        error_set(error, ERROR_CONFIG,
                  "neither TIDEMARK_URL nor TIDEMARK_DATABASE_URL is set, and %s has no private database. "
                  "Set one of them, or create the database with tidemark sync or tidemark migrate",
                  folder);
        return NULL;
    }
    g_autoptr(Database) database = g_new(Database, 1);
    *database = (Database){.folder_fd = -1, .door_fd = -1, .presence_fd = -1};
    const char *url = variable("TIDEMARK_DATABASE_URL");
    return (url ? open_given(database, url, error) : open_private(database, home, error)) ? g_steal_pointer(&database)
                                                                                          : NULL;
}

void database_close(Database *database)
{
    g_autoptr(GError) error = NULL;
    if (database->presence_fd >= 0 && lock_door(database, &error) &&
        flock(database->presence_fd, LOCK_EX | LOCK_NB) == 0)
        server_stop(database->folder, &error);
    if (error)
        log_warn("the private database in %s may still be running: %s", database->folder, error->message);
    const int fds[] = {database->presence_fd, database->door_fd, database->folder_fd};
    for (size_t i = 0; i < G_N_ELEMENTS(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
    g_free(database->coordinator_url);
    g_free(database->user_url);
    g_free(database->folder);
    g_free(database);
}

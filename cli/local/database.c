/* Several commands may use one private database at a time. The first must start the server and the last must stop it,
 * and any of them may be killed. Two file locks in the home settle this:
 *
 * - Every command that uses the server holds presence.lock, shared.
 * - A command holds door.lock, exclusively, while it arrives or leaves. So only one does either at a time.
 *
 * A command that leaves tries to make its presence lock exclusive. That works only if no other command is present, and
 * then it stops the server. For example:
 *
 *     A arrives   takes the door, starts the server, takes presence, releases the door
 *     B arrives   takes the door, finds the server running, takes presence, releases the door
 *     A leaves    takes the door, cannot have presence exclusively because of B, and leaves the server running
 *     B leaves    takes the door, has presence exclusively, and stops the server
 *
 * The kernel frees both locks when a command dies. If B is killed, the next command therefore finds no stale lock. It
 * finds only a running server, which it uses and then stops. */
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

enum {
    PATIENCE_MS = 120 * 1000, /* how long to wait for a start or a stop that another command began */
    POLL_US = 20 * 1000,
    MAX_OPEN_FOLDERS = 16, /* while a tree of folders is removed */
};

/* The name of the private database's data folder, in the home. */
static const char DATA_FOLDER_NAME[] = "database";

bool database_exists(const Home *home)
{
    if (environment_value("TIDEMARK_DATABASE_URL"))
        return true;

    g_autofree char *folder = home_path(home, DATA_FOLDER_NAME);
    return g_file_test(folder, G_FILE_TEST_IS_DIR);
}

/* Opens the lock file `name` in the home, and makes it if need be. Takes no lock yet. Returns -1 on failure. */
static int open_lock_file(const Home *home, const char *name)
{
    g_autofree char *path = home_path(home, name);
    return open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

/* Waits until no other command is arriving or leaving, and takes the door lock. It polls, because a blocking flock()
 * has no deadline. */
static bool lock_door(const Database *database, GError **error)
{
    int64_t deadline_ms = clock_now_ms() + PATIENCE_MS;
    while (flock(database->door_fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK)
            return fail(error, ERROR_TRANSIENT, "cannot lock it: %s", g_strerror(errno));
        if (clock_now_ms() > deadline_ms)
            return fail(error, ERROR_TRANSIENT, "cannot lock it: another command is stuck starting or stopping it");

        g_usleep(POLL_US);
    }
    return true;
}

/* The callback of nftw() in remove_tree(). */
static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    return remove(path);
}

/* Removes a folder and all that is in it, if it exists. Follows no symbolic link. */
static void remove_tree(const char *folder)
{
    nftw(folder, remove_entry, MAX_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

/* Returns the SQL that makes the two roles and schema tidemark in a new database. */
static char *build_setup_sql(const char *coordinator_password, const char *user_password)
{
    g_autofree char *coordinator_literal = sql_quote_literal(coordinator_password);
    g_autofree char *user_literal = sql_quote_literal(user_password);
    return sql_template(SQL_SET_UP, "coordinator_password", coordinator_literal, "user_password", user_literal);
}

/* Creates the private database in `folder`. It is made under another name and then renamed, so a folder with the real
 * name is always whole. */
static bool create_private(const char *folder, const char *coordinator_password, const char *user_password,
                           GError **error)
{
    /* A command that was killed may have left a draft behind. */
    g_autofree char *draft = g_strconcat(folder, ".new", NULL);
    remove_tree(draft);
    if (mkdir(draft, S_IRWXU) != 0)
        return fail(error, ERROR_PERMANENT, "%s", g_strerror(errno));

    g_autofree char *setup_sql = build_setup_sql(coordinator_password, user_password);
    if (!postgres_server_create(draft, setup_sql, error))
        return false;

    if (rename(draft, folder) != 0)
        return fail(error, ERROR_PERMANENT, "%s", g_strerror(errno));

    fprintf(stderr, "Created a private PostgreSQL in %s, since TIDEMARK_DATABASE_URL is not set.\n", folder);
    return true;
}

/* Whether libpq can reach the socket in `folder` by the folder's own path. The kernel limits a socket's path to about a
 * hundred bytes, and libpq would read a comma as separating two hosts. */
static bool is_usable_as_host(const char *folder)
{
    struct sockaddr_un address;
    size_t socket_path_size = strlen(folder) + sizeof "/.s.PGSQL.5432";
    return socket_path_size < sizeof address.sun_path && !strchr(folder, ',');
}

/* Returns the path by which a URL names the folder of the server's socket. Where the real path will not do, it is the
 * path of this process's descriptor for the folder, which is short, and serves our child processes too. */
static char *socket_folder_path(const Database *database)
{
    if (is_usable_as_host(database->folder))
        return g_strdup(database->folder);
    return g_strdup_printf("/proc/%d/fd/%d", getpid(), database->folder_fd);
}

/* Returns the URL with which `role` logs in to the private database. */
static char *build_private_url(const Database *database, const char *role, const char *password)
{
    g_autofree char *host = socket_folder_path(database);
    g_autofree char *escaped_host = g_uri_escape_string(host, NULL, false);

    /* An empty hostaddr keeps a PGHOSTADDR in the environment from sending the password elsewhere. */
    return g_strdup_printf("postgres://%s:%s@%s:5432/postgres?hostaddr=", role, password, escaped_host);
}

/* Starts the private server, unless it is running. */
static bool ensure_running(const Database *database, GError **error)
{
    /* A command that was killed may have left the server on its way up or down. It rejects connections until it has
     * got there. */
    int64_t deadline_ms = clock_now_ms() + PATIENCE_MS;
    PGPing state = PQping(database->user_url);
    while (state == PQPING_REJECT && clock_now_ms() < deadline_ms) {
        g_usleep(POLL_US);
        state = PQping(database->user_url);
    }

    if (state == PQPING_OK)
        return true;
    return postgres_server_start(database->folder, error);
}

/* Creates and starts the private database as far as is needed, fills in its URLs, and takes the presence lock. The
 * caller holds the door lock. */
static bool arrive(Database *database, const Home *home, GError **error)
{
    g_autofree char *coordinator_password = home_keep_secret(home, "coordinator-password", error);
    if (!coordinator_password)
        return false;
    g_autofree char *user_password = home_keep_secret(home, "user-password", error);
    if (!user_password)
        return false;

    if (!database_exists(home)) {
        if (!create_private(database->folder, coordinator_password, user_password, error))
            return false;
    }

    database->folder_fd = open(database->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    database->coordinator_url = build_private_url(database, "tidemark_coordinator", coordinator_password);
    database->user_url = build_private_url(database, "tidemark_user", user_password);
    if (!ensure_running(database, error))
        return false;

    database->presence_fd = open_lock_file(home, "presence.lock");
    flock(database->presence_fd, LOCK_SH);
    return true;
}

/* Does as arrive(), and holds the door lock meanwhile. */
static bool arrive_under_door_lock(Database *database, const Home *home, GError **error)
{
    database->door_fd = open_lock_file(home, "door.lock");
    if (!lock_door(database, error))
        return false;

    bool has_arrived = arrive(database, home, error);
    flock(database->door_fd, LOCK_UN);
    return has_arrived;
}

static bool open_private(Database *database, const Home *home, GError **error)
{
    database->folder = home_path(home, DATA_FOLDER_NAME);
    if (!home_prepare(home, error))
        return false;

    if (!arrive_under_door_lock(database, home, error))
        return fail_while(error, "opening the private database in %s", database->folder);
    return true;
}

/* Uses the database that TIDEMARK_DATABASE_URL names, with that one URL for both the coordinator and the workers. */
static bool open_given(Database *database, const char *url, GError **error)
{
    /* db_url_secrets() is called only because it fails for a malformed URL. The message must not quote the URL, whose
     * password could not be found and redacted. */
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
        error_set(error, ERROR_CONFIG,
                  "neither TIDEMARK_URL nor TIDEMARK_DATABASE_URL is set, and %s has no private database. "
                  "Set one of them, or create the database with tidemark sync or tidemark migrate",
                  home_folder(home));
        return NULL;
    }

    g_autoptr(Database) database = g_new(Database, 1);
    *database = (Database){.folder_fd = -1, .door_fd = -1, .presence_fd = -1};

    const char *url = environment_value("TIDEMARK_DATABASE_URL");
    if (url) {
        if (!open_given(database, url, error))
            return NULL;
    } else {
        if (!open_private(database, home, error))
            return NULL;
    }
    return g_steal_pointer(&database);
}

/* Stops the private server, unless another command is still using it. Both locks are held until the caller closes their
 * descriptors. */
static bool leave(const Database *database, GError **error)
{
    if (!lock_door(database, error))
        return false;

    bool is_last_user = flock(database->presence_fd, LOCK_EX | LOCK_NB) == 0;
    if (!is_last_user)
        return true;
    return postgres_server_stop(database->folder, error);
}

static void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

void database_close(Database *database)
{
    bool uses_private_server = database->presence_fd >= 0;
    if (uses_private_server) {
        g_autoptr(GError) error = NULL;
        if (!leave(database, &error))
            log_warn("the private database in %s may still be running: %s", database->folder, error->message);
    }

    /* Presence is given up before the door, so the next command to leave does not count this one as present. */
    close_if_open(database->presence_fd);
    close_if_open(database->door_fd);
    close_if_open(database->folder_fd);

    g_free(database->coordinator_url);
    g_free(database->user_url);
    g_free(database->folder);
    g_free(database);
}

/* A local folder, or one that every worker mounts. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/error.h"
#include "worker/connectors/files/file_store.h"
#include "worker/host/allowed_paths.h"

enum { PIECE_BYTES = 128 * 1024 };

typedef struct {
    FileStore shelf;
    char *root;
} Folder;

/* With the time of the last change to the inode, which no copy can preserve. */
static char *identify(const struct stat *status)
{
    return g_strdup_printf("%jd %jd.%09ld %jd.%09ld", (intmax_t)status->st_size, (intmax_t)status->st_mtim.tv_sec,
                           status->st_mtim.tv_nsec, (intmax_t)status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
}

typedef struct {
    const char *root, *prefix;
    void (*visit)(void *context, const FileInfo *file);
    void *context;
} SerialRead;

/* `folder` is empty, or ends with a slash. */
static bool walk_folder(const SerialRead *walk, const char *folder, int depth, GError **error)
{
    g_autofree char *path = g_build_filename(walk->root, folder, NULL);
    g_autoptr(GError) problem = NULL;
    g_autoptr(GDir) entries = g_dir_open(path, 0, &problem);
    if (!entries)
        return (*folder && problem->code == G_FILE_ERROR_NOENT) || fail(error, ERROR_PERMANENT, "%s", problem->message);
    for (const char *entry; (entry = g_dir_read_name(entries));) {
        g_autofree char *name = g_strconcat(folder, entry, NULL);
        g_autofree char *inner = g_strconcat(name, "/", NULL);
        g_autofree char *whole = g_build_filename(walk->root, name, NULL);
        bool is_wanted = g_str_has_prefix(name, walk->prefix);
        struct stat status;
        if (*entry == '.' || !(is_wanted || g_str_has_prefix(walk->prefix, inner)))
            continue;
        if (stat(whole, &status) != 0 && errno != ENOENT)
            return fail(error, ERROR_PERMANENT, "%s: %s", whole, g_strerror(errno));
        if (!g_file_test(whole, G_FILE_TEST_EXISTS))
            continue;
        if (S_ISDIR(status.st_mode) && depth > 0 && !(is_wanted && g_file_test(whole, G_FILE_TEST_IS_SYMLINK)) &&
            !walk_folder(walk, inner, depth - 1, error))
            return false;
        g_autofree char *identity = S_ISREG(status.st_mode) && is_wanted ? identify(&status) : NULL;
        int64_t age_ms = g_get_real_time() / 1000 - status.st_mtim.tv_sec * 1000 - status.st_mtim.tv_nsec / 1000000;
        if (identity)
            walk->visit(walk->context, &(FileInfo){name, status.st_size, identity, age_ms});
    }
    return true;
}

static bool list(FileStore *shelf, const char *prefix, int depth, void (*visit)(void *, const FileInfo *),
                 void *context, GError **error)
{
    return walk_folder(&(SerialRead){((Folder *)shelf)->root, prefix, visit, context}, "", depth, error);
}

static bool fail_changed(const json_t *file, GError **error)
{
    return fail(error, ERROR_STALE_PLAN, "%s has changed, or gone", json_text(file, "name"));
}

static bool check_unchanged(const char *path, const json_t *file, GError **error)
{
    struct stat status;
    g_autofree char *identity = stat(path, &status) == 0 ? identify(&status) : NULL;
    return json_text_is(file, "identity", identity) || fail_changed(file, error);
}

static bool pass_on(int fd, int64_t from, int64_t to, ByteSink sink, void *context, GError **error)
{
    g_autofree char *piece = g_malloc(PIECE_BYTES);
    g_autoptr(GError) problem = NULL;
    for (ssize_t got; from < to; from += got) {
        got = pread(fd, piece, (size_t)MIN(to - from, PIECE_BYTES), from);
        if (got <= 0)
            return fail(error, ERROR_TRANSIENT, "%s", got ? g_strerror(errno) : "it ends too soon");
        if (!sink(context, piece, (size_t)got, &problem))
            break;
    }
    if (!problem)
        return true;
    g_propagate_error(error, g_steal_pointer(&problem));
    return false;
}

static bool fetch(FileStore *shelf, const json_t *file, int64_t from, int64_t to, ByteSink sink, void *context,
                  GError **error)
{
    g_autofree char *path = g_build_filename(((Folder *)shelf)->root, json_text(file, "name"), NULL);
    g_autofree char *real = check_unchanged(path, file, error) ? allowed_path_resolve(path, "files", error) : NULL;
    if (!real)
        return false;
    int fd = open(real, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return fail(error, ERROR_PERMANENT, "%s", g_strerror(errno));
    g_autoptr(GError) problem = NULL;
    pass_on(fd, from, to, sink, context, &problem);
    close(fd);
    /* A change explains any fault that was found. */
    if (!check_unchanged(path, file, error))
        return false;
    if (problem)
        g_propagate_error(error, g_error_copy(problem));
    return !problem;
}

static bool move(FileStore *shelf, const json_t *file, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(((Folder *)shelf)->root, json_text(file, "name"), NULL);
    g_autofree char *place = name ? g_build_filename(((Folder *)shelf)->root, name, NULL) : NULL;
    g_autofree char *from_folder = g_path_get_dirname(path);
    g_autofree char *to_folder = g_path_get_dirname(place ?: path);
    g_mkdir_with_parents(to_folder, 0777);
    g_autofree char *real_from = allowed_path_resolve(from_folder, "files", error);
    g_autofree char *real_to = real_from ? allowed_path_resolve(to_folder, "archive", error) : NULL;
    if (!real_to || !check_unchanged(path, file, error))
        return false;
    g_autofree char *other = place && g_file_test(place, G_FILE_TEST_EXISTS)
                                 ? g_strdup_printf("%s.%" G_GINT64_FORMAT, place, g_get_real_time())
                                 : NULL;
    return (place ? rename(path, other ?: place) : unlink(path)) == 0 ||
           fail(error, ERROR_PERMANENT, "%s: %s", path, g_strerror(errno));
}

/* The kernel grants a read lease only on a file that nobody has open for writing, and tells only the file's owner. */
static bool is_open(FileStore *shelf, const char *name)
{
    g_autofree char *path = g_build_filename(((Folder *)shelf)->root, name, NULL);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool is_written = fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
    if (fd >= 0)
        close(fd);
    return is_written;
}

static void folder_free(FileStore *shelf)
{
    g_free(((Folder *)shelf)->root);
    g_free(shelf);
}

FileStore *folder_open(const json_t *connection, GError **error)
{
    const char *url = json_text(connection, "url");
    char *root =
        allowed_path_resolve(url + (g_str_has_prefix(url, "file://") ? strlen("file://") : 0), "source", error);
    return root ? g_memdup2(&(Folder){{list, fetch, move, is_open, folder_free}, root}, sizeof(Folder)) : NULL;
}

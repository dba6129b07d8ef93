#include "cli/local/home.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/redact.h"
#include "common/base/secret.h"

struct Home {
    char *path, *base;
};

const char *variable(const char *name)
{
    const char *value = g_getenv(name);
    return value && *value ? value : NULL;
}

Home *home_new(const char *config_path)
{
    g_autofree char *folder = g_path_get_dirname(config_path);
    g_autofree char *beside = g_build_filename(folder, ".tidemark", NULL);
    Home *home = g_new(Home, 1);
    home->path = g_canonicalize_filename(variable("TIDEMARK_HOME") ?: beside, NULL);
    home->base = g_canonicalize_filename(folder, NULL);
    return home;
}

void home_free(Home *home)
{
    g_free(home->path);
    g_free(home->base);
    g_free(home);
}

const char *home_base(const Home *home)
{
    return home->base;
}

char *home_path(const Home *home, const char *name)
{
    return g_build_filename(home->path, name, NULL);
}

static bool write_private(const char *path, const char *content, GError **error)
{
    g_autofree char *line = g_strconcat(content, "\n", NULL);
    return g_file_set_contents_full(path, line, -1, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    S_IRUSR | S_IWUSR, error);
}

bool home_prepare(const Home *home, GError **error)
{
    bool is_new = !g_file_test(home->path, G_FILE_TEST_EXISTS);
    struct stat status;
    if (g_mkdir_with_parents(home->path, S_IRWXU) != 0 || stat(home->path, &status) != 0)
        return fail(error, ERROR_CONFIG, "cannot make %s: %s. Set TIDEMARK_HOME to a folder that you can write",
                    home->path, g_strerror(errno));
    if (status.st_uid != geteuid() || status.st_mode & S_ISVTX || chmod(home->path, S_IRWXU) != 0)
        return fail(error, ERROR_CONFIG, "%s is shared, or another user's. Set TIDEMARK_HOME to a folder of your own",
                    home->path);
    g_autofree char *ignore = home_path(home, ".gitignore");
    return !is_new || write_private(ignore, "*", error);
}

char *home_read(const Home *home, const char *name)
{
    g_autofree char *path = home_path(home, name);
    char *content = NULL;
    return g_file_get_contents(path, &content, NULL, NULL) ? g_strchomp(content) : NULL;
}

bool home_write(const Home *home, const char *name, const char *content, GError **error)
{
    g_autofree char *path = home_path(home, name);
    return home_prepare(home, error) && write_private(path, content, error);
}

static bool generate_secret(const Home *home, const char *name, GError **error)
{
    g_autofree char *secret = secret_generate();
    g_autofree char *draft_name = g_strdup_printf("%s.%d", name, getpid());
    if (!home_write(home, draft_name, secret, error))
        return false;
    /* link() fails where rename() would overwrite, so the first to get here wins. */
    g_autofree char *draft = home_path(home, draft_name);
    g_autofree char *path = home_path(home, name);
    int problem = link(draft, path) == 0 || errno == EEXIST ? 0 : errno;
    unlink(draft);
    return !problem || fail(error, ERROR_PERMANENT, "cannot write %s: %s", path, g_strerror(problem));
}

char *home_keep_secret(const Home *home, const char *name, GError **error)
{
    char *secret = home_read(home, name);
    if (!secret && generate_secret(home, name, error) && !(secret = home_read(home, name)))
        error_set(error, ERROR_PERMANENT, "cannot read %s in %s", name, home->path);
    redact_add(secret);
    return secret;
}

char *home_secret(const Home *home, const char *name, GError **error)
{
    const char *given = variable(name);
    if (!given)
        return home_keep_secret(home, name, error);
    g_auto(GStrv) secrets = secret_split(given);
    for (char **secret = secrets; *secret; secret++) {
        if (strlen(*secret) < SECRET_MIN_LENGTH) {
            error_set(error, ERROR_CONFIG, "%s has a secret shorter than %d characters. Make one with tidemark keygen",
                      name, SECRET_MIN_LENGTH);
            return NULL;
        }
        redact_add(*secret);
    }
    return g_strdup(given);
}

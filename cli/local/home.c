#include "cli/local/home.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/local/small_file.h"
#include "common/base/redact.h"
#include "common/base/secret.h"

struct Home {
    char *folder; /* the home itself */
    char *base;   /* the configuration file's folder */
};

const char *environment_value(const char *name)
{
    const char *value = g_getenv(name);
    if (!value || !*value)
        return NULL;
    return value;
}

Home *home_new(const char *config_path)
{
    g_autofree char *config_folder = g_path_get_dirname(config_path);
    g_autofree char *default_folder = g_build_filename(config_folder, ".tidemark", NULL);
    const char *folder = environment_value("TIDEMARK_HOME") ?: default_folder;

    Home *home = g_new(Home, 1);
    home->folder = g_canonicalize_filename(folder, NULL);
    home->base = g_canonicalize_filename(config_folder, NULL);
    return home;
}

void home_free(Home *home)
{
    g_free(home->folder);
    g_free(home->base);
    g_free(home);
}

const char *home_folder(const Home *home)
{
    return home->folder;
}

const char *home_base(const Home *home)
{
    return home->base;
}

char *home_path(const Home *home, const char *name)
{
    return g_build_filename(home->folder, name, NULL);
}

/* Makes the folder and its parents if need be, and fills in its `status`. On failure, errno says why. */
static bool make_folder(const char *folder, struct stat *status)
{
    if (g_mkdir_with_parents(folder, S_IRWXU) != 0)
        return false;
    return stat(folder, status) == 0;
}

/* Takes away other users' access to a folder. It refuses a folder that is not this user's alone. The sticky bit marks
 * one that everybody shares, such as /tmp, which root must not close. */
static bool close_to_others(const char *folder, const struct stat *status)
{
    if (status->st_uid != geteuid())
        return false;
    if (status->st_mode & S_ISVTX)
        return false;
    return chmod(folder, S_IRWXU) == 0;
}

bool home_prepare(const Home *home, GError **error)
{
    bool is_new = !g_file_test(home->folder, G_FILE_TEST_EXISTS);

    struct stat status;
    if (!make_folder(home->folder, &status))
        return fail(error, ERROR_CONFIG, "cannot make %s: %s. Set TIDEMARK_HOME to a folder that you can write",
                    home->folder, g_strerror(errno));
    if (!close_to_others(home->folder, &status))
        return fail(error, ERROR_CONFIG, "%s is shared, or another user's. Set TIDEMARK_HOME to a folder of your own",
                    home->folder);

    /* A home is often inside a repository, and its secrets must not be committed. */
    if (is_new)
        return small_file_write(home->folder, ".gitignore", "*", error);
    return true;
}

char *home_read(const Home *home, const char *name)
{
    return small_file_read(home->folder, name);
}

bool home_write(const Home *home, const char *name, const char *content, GError **error)
{
    if (!home_prepare(home, error))
        return false;
    return small_file_write(home->folder, name, content, error);
}

/* Stores a new secret in the file `name`, unless another command has stored one there first.
 *
 * The secret is written to a draft of this process's own, which then gets the real name through link(). That fails
 * where rename() would overwrite, so the first command to get there wins, and no reader sees half a secret. */
static bool generate_secret(const Home *home, const char *name, GError **error)
{
    g_autofree char *secret = secret_generate();
    g_autofree char *draft_name = g_strdup_printf("%s.%d", name, getpid());
    if (!home_write(home, draft_name, secret, error))
        return false;

    g_autofree char *draft_path = home_path(home, draft_name);
    g_autofree char *path = home_path(home, name);
    bool is_linked = link(draft_path, path) == 0;
    int link_errno = errno;
    unlink(draft_path);

    if (!is_linked && link_errno != EEXIST)
        return fail(error, ERROR_PERMANENT, "cannot write %s: %s", path, g_strerror(link_errno));
    return true;
}

char *home_keep_secret(const Home *home, const char *name, GError **error)
{
    char *secret = home_read(home, name);
    if (!secret) {
        if (!generate_secret(home, name, error))
            return NULL;

        /* The file is read back, since it may hold the secret of a command that got there first. */
        secret = home_read(home, name);
    }

    if (!secret) {
        error_set(error, ERROR_PERMANENT, "cannot read %s in %s", name, home->folder);
        return NULL;
    }

    redact_add(secret);
    return secret;
}

char *home_secret(const Home *home, const char *name, GError **error)
{
    const char *given = environment_value(name);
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

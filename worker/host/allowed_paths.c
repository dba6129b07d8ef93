#include "worker/host/allowed_paths.h"

#include <errno.h>
#include <stdlib.h>

#include "common/base/error.h"

const char *premises_folder(void)
{
    return g_getenv(PREMISES_BASE) ?: g_getenv(PREMISES_CONNECTORS);
}

char *premises_connector_folder(void)
{
    const char *base = g_getenv(PREMISES_BASE), *named = g_getenv(PREMISES_CONNECTORS);
    return named && *named ? g_canonicalize_filename(named, NULL)
           : base          ? g_build_filename(base, "connectors", NULL)
                           : NULL;
}

static char *find_in(const char *folder, const char *name)
{
    g_autofree char *path = folder ? g_canonicalize_filename(name, folder) : NULL;
    bool runs = path && g_file_test(path, G_FILE_TEST_IS_EXECUTABLE) && g_file_test(path, G_FILE_TEST_IS_REGULAR);
    return runs ? g_steal_pointer(&path) : NULL;
}

char *allowed_program_resolve(const char *name, const char *setting, GError **error)
{
    const char *base = g_getenv(PREMISES_BASE);
    bool is_plain = !strchr(name, '/');
    g_autofree char *folder = premises_connector_folder();
    char *path = find_in(is_plain ? folder : NULL, name) ?: find_in(base, name);
    if (!path && base && is_plain)
        path = g_find_program_in_path(name);
    if (!path)
        error_set_setting(error, setting, "names \"%s\", which is no executable file %s", name,
                          base ? "beside this one or in PATH" : "in this worker's --connectors folder");
    return path;
}

char *allowed_path_resolve(const char *path, const char *setting, GError **error)
{
    const char *base = g_getenv(PREMISES_BASE);
    g_auto(GStrv) roots = g_strsplit(g_getenv(PREMISES_FILES) ?: "", ":", -1);
    g_autofree char *whole = g_canonicalize_filename(path, base ?: roots[0] ?: "/");
    g_autofree char *real = realpath(whole, NULL);
    const char *reason = real ? NULL : g_strerror(errno);
    bool is_allowed = base != NULL;
    for (char **root = roots; *root; root++) {
        g_autofree char *inside = g_build_filename(*root, "/", NULL);
        is_allowed |= g_str_has_prefix(real ?: whole, inside) || strcmp(real ?: whole, *root) == 0;
    }
    if (!is_allowed)
        error_set_setting(error, setting, "leads to %s, which is not under this worker's --files", whole);
    else if (!real)
        error_set_setting(error, setting, "leads to %s: %s", whole, reason);
    return is_allowed ? g_steal_pointer(&real) : NULL;
}

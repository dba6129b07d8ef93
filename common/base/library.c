#include "common/base/library.h"

#include <dlfcn.h>

static const char FOLDER[] = "lib/tidemark";

/* Returns where a library is in a build folder, or else where it should be in an installation. The caller frees it. */
static char *find_library(const Library *library)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(program ?: "/");
    g_autofree char *in_build = g_build_filename(folder, FOLDER, library->path, NULL);
    if (g_file_test(in_build, G_FILE_TEST_EXISTS))
        return g_steal_pointer(&in_build);

    g_autofree char *prefix = g_path_get_dirname(folder);
    return g_build_filename(prefix, FOLDER, library->path, NULL);
}

void *library_load(const Library *library, void *table, GError **error)
{
    g_autofree char *path = find_library(library);
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!handle) {
        error_set(error, ERROR_PERMANENT, "%s needs the library %s, which cannot be loaded: %s. " LIBRARY_REMEDY,
                  library->user, library->name, dlerror());
        return NULL;
    }

    for (size_t i = 0; i < library->function_count; i++) {
        void *function = dlsym(handle, library->functions[i].symbol);
        if (!function) {
            error_set(error, ERROR_PERMANENT, "%s is not %s. " LIBRARY_REMEDY, path, library->name);
            return NULL;
        }
        G_STRUCT_MEMBER(void *, table, library->functions[i].offset) = function;
    }
    return handle;
}

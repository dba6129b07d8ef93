#include "cli/scaffold.h"

#include "common/base/error.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *source, *text;
} TEMPLATES[] = {
#include "starter.h"
};

static const struct {
    const char *language, *source, *file;
    int mode;
} FILES[] = {
    {"python", "starter.connector.py", "starter.connector.py", 0755},
    {"js", "starter.connector.js", "starter.connector.js", 0755},
    {"c", "starter.c", "starter.c", 0644},
    {"c", "Makefile", "Makefile", 0644},
    {"c", "connector.h", "tidemark/connector.h", 0644},
};

static char *rename_starter(const char *text, const char *name)
{
    GString *renamed = g_string_new(text);
    g_string_replace(renamed, "starter", name, 0);
    return g_string_free(renamed, false);
}

bool scaffold_write(const char *folder, const char *name, const char *language, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(FILES); i++) {
        g_autofree char *file = rename_starter(FILES[i].file, name);
        g_autofree char *path = g_build_filename(folder, file, NULL);
        g_autofree char *parent = g_path_get_dirname(path);
        bool exists = g_file_test(path, G_FILE_TEST_EXISTS), is_shared = !strstr(FILES[i].file, "starter");
        if (strcmp(FILES[i].language, language) != 0 || (exists && is_shared))
            continue;
        if (exists)
            return fail(error, ERROR_CONFIG, "%s already exists", path);
        size_t found = 0;
        while (!g_str_has_suffix(TEMPLATES[found].source, FILES[i].source))
            found++;
        g_autofree char *text = rename_starter(TEMPLATES[found].text, name);
        if (g_mkdir_with_parents(parent, 0777) != 0 ||
            !g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, FILES[i].mode, NULL))
            return fail(error, ERROR_PERMANENT, "cannot write %s: %s", path, g_strerror(errno));
        fprintf(stderr, "Wrote %s\n", path);
    }
    return true;
}

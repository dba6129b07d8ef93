#include "cli/scaffold.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "common/base/error.h"

enum {
    MODE_OF_PROGRAM = 0755,
    MODE_OF_SOURCE = 0644,
    MODE_OF_FOLDER = 0777, /* the umask narrows it */
};

/* The word that stands for the connector's name, in the templates' text and in their file names. */
static const char NAME_PLACEHOLDER[] = "starter";

/* The files of examples/starter and the connectors' public header. The Makefile generates starter.h from them. */
static const struct {
    const char *path;
    const char *text;
} TEMPLATES[] = {
#include "starter.h"
};

/* One file of a new connector. */
typedef struct {
    const char *language;
    const char *template_name; /* how the path of its entry in TEMPLATES ends */
    const char *destination;   /* its path in the connector folder */
    int mode;
    bool is_shared; /* every connector of its language in the folder uses the one copy */
} ScaffoldFile;

static const ScaffoldFile FILES[] = {
    {
        .language = "python",
        .template_name = "starter.connector.py",
        .destination = "starter.connector.py",
        .mode = MODE_OF_PROGRAM,
    },
    {
        .language = "js",
        .template_name = "starter.connector.js",
        .destination = "starter.connector.js",
        .mode = MODE_OF_PROGRAM,
    },
    {
        .language = "c",
        .template_name = "starter.c",
        .destination = "starter.c",
        .mode = MODE_OF_SOURCE,
    },
    {
        .language = "c",
        .template_name = "Makefile",
        .destination = "Makefile",
        .mode = MODE_OF_SOURCE,
        .is_shared = true,
    },
    {
        .language = "c",
        .template_name = "connector.h",
        .destination = "tidemark/connector.h",
        .mode = MODE_OF_SOURCE,
        .is_shared = true,
    },
};

/* The text of the template whose path ends with `template_name`. Every entry of FILES has one. */
static const char *find_template(const char *template_name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(TEMPLATES); i++)
        if (g_str_has_suffix(TEMPLATES[i].path, template_name))
            return TEMPLATES[i].text;
    g_assert_not_reached();
}

/* Returns a copy of `text` with the connector's `name` in place of each NAME_PLACEHOLDER. */
static char *fill_in_name(const char *text, const char *name)
{
    GString *filled = g_string_new(text);
    g_string_replace(filled, NAME_PLACEHOLDER, name, 0);
    return g_string_free(filled, false);
}

/* Writes a file, and first makes the folders that lead to it. */
static bool write_with_parents(const char *path, const char *text, int mode, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);
    if (g_mkdir_with_parents(parent, MODE_OF_FOLDER) != 0)
        return fail(error, ERROR_PERMANENT, "cannot write %s: %s", path, g_strerror(errno));

    if (!g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, mode, NULL))
        return fail(error, ERROR_PERMANENT, "cannot write %s: %s", path, g_strerror(errno));
    return true;
}

/* Writes one file of the connector `name` into `folder`, unless it is a shared file that is already there. */
static bool write_from_template(const ScaffoldFile *file, const char *folder, const char *name, GError **error)
{
    g_autofree char *destination = fill_in_name(file->destination, name);
    g_autofree char *path = g_build_filename(folder, destination, NULL);
    if (g_file_test(path, G_FILE_TEST_EXISTS)) {
        if (file->is_shared)
            return true;
        return fail(error, ERROR_CONFIG, "%s already exists", path);
    }

    g_autofree char *text = fill_in_name(find_template(file->template_name), name);
    if (!write_with_parents(path, text, file->mode, error))
        return false;

    fprintf(stderr, "Wrote %s\n", path);
    return true;
}

bool scaffold_write(const char *folder, const char *name, const char *language, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(FILES); i++) {
        if (strcmp(FILES[i].language, language) != 0)
            continue;
        if (!write_from_template(&FILES[i], folder, name, error))
            return false;
    }
    return true;
}

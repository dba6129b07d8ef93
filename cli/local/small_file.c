#include "cli/local/small_file.h"

#include <sys/stat.h>

char *small_file_read(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    char *content = NULL;
    if (!g_file_get_contents(path, &content, NULL, NULL))
        return NULL;
    return g_strchomp(content);
}

bool small_file_write(const char *folder, const char *name, const char *content, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *line = g_strconcat(content, "\n", NULL);
    GFileSetContentsFlags flags = G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE;
    return g_file_set_contents_full(path, line, -1, flags, S_IRUSR | S_IWUSR, error);
}

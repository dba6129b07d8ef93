#include "worker/connectors/singer_airbyte/tap_files.h"

#include <glib/gstdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
    char *path; /* of the symbolic link */
    int fd;     /* from memfd_create() */
} MemoryFile;

struct TapFiles {
    char *folder;
    GHashTable *by_name; /* of MemoryFile */
};

static void remove_memory_file(void *data)
{
    MemoryFile *file = data;
    g_unlink(file->path);
    close(file->fd);
    g_free(file->path);
    g_free(file);
}

TapFiles *tap_files_new(GError **error)
{
    g_autoptr(GError) problem = NULL;
    char *folder = g_dir_make_tmp("tidemark-XXXXXX", &problem);
    if (!folder) {
        error_set(error, ERROR_TRANSIENT, "%s", problem->message);
        return NULL;
    }

    TapFiles *files = g_new(TapFiles, 1);
    *files = (TapFiles){
        .folder = folder,
        .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, remove_memory_file),
    };
    return files;
}

void tap_files_free(TapFiles *files)
{
    g_hash_table_unref(files->by_name);
    g_rmdir(files->folder);
    g_free(files->folder);
    g_free(files);
}

static const MemoryFile *find_or_create_file(TapFiles *files, const char *name)
{
    MemoryFile *file = g_hash_table_lookup(files->by_name, name);
    if (file)
        return file;

    file = g_new(MemoryFile, 1);
    *file = (MemoryFile){
        .path = g_build_filename(files->folder, name, NULL),
        .fd = memfd_create(name, MFD_CLOEXEC),
    };
    g_hash_table_insert(files->by_name, g_strdup(name), file);
    return file;
}

/* Replaces the file's content and makes its link anew. Returns false if either cannot be done. */
static bool fill_and_link(const MemoryFile *file, const char *content)
{
    /* A program that saves its config by renaming a new file into place has replaced the link. */
    g_unlink(file->path);

    size_t size = strlen(content);
    if (ftruncate(file->fd, 0) != 0)
        return false;
    if (pwrite(file->fd, content, size, 0) != (ssize_t)size)
        return false;

    g_autofree char *descriptor_path = g_strdup_printf("/proc/%d/fd/%d", getpid(), file->fd);
    return symlink(descriptor_path, file->path) == 0;
}

const char *tap_files_write(TapFiles *files, const char *name, const char *content)
{
    const MemoryFile *file = find_or_create_file(files, name);
    if (!fill_and_link(file, content))
        return "/nonexistent";
    return file->path;
}

char *tap_files_read(const TapFiles *files, const char *name)
{
    const MemoryFile *file = g_hash_table_lookup(files->by_name, name);
    char *content = NULL;
    if (!file || !g_file_get_contents(file->path, &content, NULL, NULL))
        return NULL;
    return content;
}

/* Where files lie: a folder, or a bucket. A file's name is its path from there. */
#pragma once

#include "common/base/json.h"

/* Takes the next piece. Returns false to stop, with an error or without. */
typedef bool (*ByteSink)(void *context, const char *data, size_t size, GError **error);

typedef struct {
    const char *name;
    int64_t size;
    const char *identity; /* changes whenever its content may have */
    int64_t age_ms;       /* since it was written; INT64_MAX where only whole files can be seen */
} FileInfo;

typedef struct FileStore FileStore;

/* `file` is {name, identity}. Each fails as a stale plan if that is no longer there as it was. */
struct FileStore {
    /* Calls `visit` for each file whose name begins with `prefix`, and has at most `depth` slashes. */
    bool (*list)(FileStore *shelf, const char *prefix, int depth, void (*visit)(void *context, const FileInfo *file),
                 void *context, GError **error);
    /* The bytes from `from` to before `to`. A sink that stops with no error is no failure. */
    bool (*fetch)(FileStore *shelf, const json_t *file, int64_t from, int64_t to, ByteSink sink, void *context,
                  GError **error);
    /* Gives it the name `name`, which no other file may lose by that; or with NULL removes it. */
    bool (*move)(FileStore *shelf, const json_t *file, const char *name, GError **error);
    /* Whether a program still has it open for writing, as far as can be told. May be NULL. */
    bool (*is_open)(FileStore *shelf, const char *name);
    void (*free)(FileStore *shelf);
};

static inline void shelf_free(FileStore *shelf)
{
    shelf->free(shelf);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FileStore, shelf_free)

/* Both borrow the connection's settings. */
FileStore *folder_open(const json_t *connection, GError **error);
FileStore *s3_open(const json_t *connection);

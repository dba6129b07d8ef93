#include "worker/connectors/files/file_store.h"

FileStore *file_store_new(const FileStoreOps *ops, void *context)
{
    FileStore *store = g_new(FileStore, 1);
    *store = (FileStore){.ops = ops, .context = context};
    return store;
}

void file_store_free(FileStore *store)
{
    store->ops->free(store->context);
    g_free(store);
}

bool file_store_is_unfinished(const FileStore *store, const FileInfo *file)
{
    if (file->size == 0)
        return true;
    return store->ops->is_being_written && store->ops->is_being_written(store->context, file);
}

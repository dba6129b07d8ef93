#include "worker/load/core/spool.h"

#include <errno.h>
#include <stdio.h>

/* How much of the file is read and sent at a time. */
enum { PIECE_BYTES = 64 * 1024 };

struct Spool {
    FILE *file;
};

/* Fails with the reason that errno gives. The error is transient, because the usual cause is a full disk. */
static bool fail_file(const char *verb, GError **error)
{
    return fail(error, ERROR_TRANSIENT, "cannot %s a temporary file: %s", verb, g_strerror(errno));
}

/* A DbCopyReader that appends to the FILE in `context`. */
static bool write_row(void *context, const char *data, size_t size, GError **error)
{
    FILE *file = context;
    if (fwrite(data, 1, size, file) != size)
        return fail_file("write", error);
    return true;
}

Spool *spool_fill(Db *db, const char *copy_out, GError **error)
{
    g_autoptr(Spool) spool = g_new(Spool, 1);
    spool->file = tmpfile();
    if (!spool->file) {
        fail_file("make", error);
        return NULL;
    }

    if (!db_copy_read(db, copy_out, write_row, spool->file, error))
        return NULL;
    if (fflush(spool->file) != 0) {
        fail_file("write", error);
        return NULL;
    }
    return g_steal_pointer(&spool);
}

bool spool_drain(Spool *spool, Db *db, const char *copy_in, GError **error)
{
    if (!db_exec(db, copy_in, NULL, error))
        return false;

    rewind(spool->file);
    g_autofree char *piece = g_malloc(PIECE_BYTES);
    while (true) {
        size_t size = fread(piece, 1, PIECE_BYTES, spool->file);
        if (size == 0)
            break;
        if (!db_copy_write(db, piece, size, error))
            return false;
    }
    if (ferror(spool->file))
        return fail_file("read", error);

    return db_copy_finish(db, error);
}

void spool_free(Spool *spool)
{
    if (spool->file)
        fclose(spool->file);
    g_free(spool);
}

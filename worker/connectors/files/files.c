#include "worker/connectors/files/files.h"

#include "common/base/clock.h"
#include "worker/connectors/files/file_position.h"
#include "worker/connectors/files/file_selection.h"
#include "worker/connectors/files/plan.h"
#include "worker/connectors/files/reader.h"
#include "worker/connectors/files/store_factory.h"

/* A FileVisitor that counts in an int64_t. */
static void count_file(void *context, const FileInfo *file)
{
    int64_t *count = context;
    (*count)++;
}

/* The `ping` hook. It lists the store, without descending into folders, and says how many files it found. */
static char *ping(ConnectorContext *source, GError **error)
{
    g_autoptr(FileStore) store = store_factory_open(source->connection, error);
    if (!store)
        return NULL;

    int64_t count = 0;
    if (!store->ops->list(store->context, "", 0, count_file, &count, error))
        return NULL;

    FilesConnection connection = files_settings_decode_connection(source->connection);
    return g_strdup_printf("%s has %" G_GINT64_FORMAT " files", connection.url, count);
}

/* Returns a hash of the names and identities of the files that could be read now, or "" if there are none. The caller
 * frees it. */
static char *hash_finished_files(const FileStore *store, const GPtrArray *files)
{
    g_autoptr(GString) description = g_string_new(NULL);
    for (unsigned i = 0; i < files->len; i++) {
        const FileInfo *file = files->pdata[i];
        if (!file_store_is_unfinished(store, file))
            g_string_append_printf(description, "%s\n%s\n", file->name, file->identity);
    }

    if (description->len == 0)
        return g_strdup("");
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, description->str, -1);
}

/* The `peek` hook, for `schedule: on_arrival`. Its result changes whenever a finished file comes, changes or goes. */
static char *peek(ConnectorContext *source, Peek *look, GError **error)
{
    g_autoptr(FileStore) store = store_factory_open(source->connection, error);
    if (!store)
        return NULL;

    FilesSettings settings = files_settings_decode_collection(source->settings);
    g_autoptr(GPtrArray) files = file_selection_list(store, &settings, error);
    if (!files)
        return NULL;

    /* Each listing of a bucket is paid for, so a bucket is looked at seldom. A webhook is the quick way there. */
    if (store->ops->charges_for_listing)
        look->wait_ms = MINUTE_MS;

    return hash_finished_files(store, files);
}

/* Archives or removes one file, as the settings say. */
static bool dispose_of_file(const FileStore *store, const FilesSettings *settings, const FileInfo *file, GError **error)
{
    if (settings->disposal == DISPOSAL_REMOVE)
        return store->ops->remove(store->context, file, error);

    g_autofree char *archived_name = g_build_path("/", settings->archive, file->name, NULL);
    return store->ops->move(store->context, file, archived_name, error);
}

/* The `clean_up` hook. It archives or removes each file whose rows have landed, if the settings ask for that.
 *
 * A file's position is written in the transaction that lands its rows. So a file that matches its position is done,
 * whichever run read it, and this also finishes what an earlier clean-up left undone. */
static bool dispose_of_landed_files(ConnectorContext *source, GError **error)
{
    FilesSettings settings = files_settings_decode_collection(source->settings);
    if (settings.disposal == DISPOSAL_KEEP)
        return true;

    g_autoptr(FileStore) store = store_factory_open(source->connection, error);
    if (!store)
        return false;
    g_autoptr(GPtrArray) files = file_selection_list(store, &settings, error);
    if (!files)
        return false;
    json_auto_t *positions = source->read_positions(source, error);
    if (!positions)
        return false;

    for (unsigned i = 0; i < files->len; i++) {
        const FileInfo *file = files->pdata[i];
        if (!file_position_is_current(positions, file))
            continue;
        if (!dispose_of_file(store, &settings, file, error))
            return false;
    }
    return true;
}

const Connector FILES_CONNECTOR = {
    .spec =
        {
            .name = "files",
            .help = "CSV, JSON, Excel and Parquet files, also in archives, in a folder or in S3.",
            .connection_settings = FILES_CONNECTION_SETTINGS,
            .collection_settings = FILES_COLLECTION_SETTINGS,
            .check_connection = files_settings_check_connection,
            .check_collection = files_settings_check_collection,
            .capabilities = CAN_READ | CAN_BATCHES | CAN_CHECKPOINT | CAN_PEEK | CAN_COUNT | CAN_EVALUATE,
        },
    .inspect = &(const InspectOps){.ping = ping},
    .read = &(const ReadOps){.batches = files_plan_batches,
                             .read = files_reader_read_batch,
                             .clean_up = dispose_of_landed_files},
    .arrival = &(const ArrivalOps){.peek = peek},
};

#include "worker/connectors/files/files.h"

#include "common/base/clock.h"
#include "common/config/path.h"
#include "common/config/route_settings.h"
#include "worker/connectors/files/file_selection.h"
#include "worker/connectors/files/plan.h"
#include "worker/connectors/files/reader.h"
#include "worker/http/url.h"

static const Setting CONNECTION[] = {
    {"url", SETTING_TEXT, .required = true, .help = "A folder, or `s3://bucket/prefix`."},
    {"endpoint", SETTING_TEXT, .help = "The address of a service like S3. By default, Amazon's."},
    {"region", SETTING_TEXT, .default_value = "us-east-1", .help = "The bucket's region."},
    {"access_key", SETTING_TEXT, .secret = true, .help = "Without one, requests are not signed."},
    {"secret_key", SETTING_TEXT, .secret = true, .help = "Its secret."},
    {"session_token", SETTING_TEXT, .secret = true, .help = "For temporary credentials."},
    {},
};

static const Setting COLLECTION[] = {
    {"files", SETTING_TEXT, .required = true, .help = "A glob, as `people/*.csv`. `**` also matches slashes."},
    {"format", SETTING_TEXT, .choices = SETTING_CHOICES("csv", "jsonl", "json"),
     .help = "By default, as each name's ending says."},
    {"encoding", SETTING_TEXT, .help = "As `windows-1252` or `utf-16`. By default, UTF-8."},
    {"delimiter", SETTING_TEXT, .help = "One character. By default, whichever of `,`, `;`, a tab and a bar fits."},
    {"header", SETTING_ANY,
     .help = "The names, for a file that has no header; or `true`, for a header that looks like data."},
    {"skip_lines", SETTING_INTEGER, .max = 1000,
     .help = "How many lines stand above the header. By default, those that look like a title."},
    {"decimal", SETTING_TEXT, .choices = SETTING_CHOICES(".", ","),
     .help = "What begins a fraction, where a file does not show it."},
    {"dates", SETTING_TEXT, .choices = SETTING_CHOICES("day_first", "month_first"),
     .help = "Likewise, for `01/02/2024`."},
    {"totals", SETTING_TEXT, .choices = SETTING_CHOICES("skip", "keep"),
     .help = "What becomes of a row whose first field is `Total`, `Sum` or the like."},
    {"records", SETTING_TEXT, .default_value = "body", .identity = true,
     .help = "In a JSON file, a path to the list of records."},
    {"file_column", SETTING_TEXT, .identity = true, .help = "A field to add, with the file's name."},
    {"settle", SETTING_DURATION, .default_value = "1s", .max = 10 * MINUTE_MS,
     .help = "How long a local file must be unchanged to count as whole."},
    {"batch_kb", SETTING_INTEGER, .default_value = "16384", .min = 1, .max = 1 << 30,
     .help = "About how many KiB go in a batch."},
    {"archive", SETTING_TEXT, .help = "A folder under `url`, to move each file to once it has landed."},
    {"remove", SETTING_BOOLEAN, .help = "Or remove it then."},
    {},
};

static bool check_connection(const json_t *connection, json_t *secrets, GError **error)
{
    const char *url = json_text(connection, "url");
    if (!g_regex_match_simple("^(s3://[\\w.-]+(/|\\z)|file:///|(?!\\w+://))", url, 0, 0))
        return fail_setting(error, "url", "must be a folder, or s3://bucket/prefix");
    if (!json_get(connection, "access_key") != !json_get(connection, "secret_key"))
        return fail_setting(error, "secret_key", "and access_key go together");
    if (!g_regex_match_simple("^[\\w-]+\\z", json_text(connection, "region"), 0, 0) ||
        strpbrk(json_text(connection, "session_token") ?: "", "\r\n"))
        return fail_setting(error, "region", "must be a name such as eu-west-1, and session_token one line");
    return !json_get(connection, "endpoint") ||
           http_check_url(json_text(connection, "endpoint"), "endpoint", secrets, error);
}

static bool check_text_settings(const json_t *collection, GError **error)
{
    const json_t *header = json_get(collection, "header");
    bool is_header = !header || json_is_true(header) || json_array_size(header);
    json_each (name, header)
        is_header &= json_is_string(name);
    if (!is_header)
        return fail_setting(error, "header", "must be true, or a list of names");
    if (!g_regex_match_simple("^[\\t !#-~]\\z", json_text(collection, "delimiter") ?: ",", 0, 0))
        return fail_setting(error, "delimiter", "must be one character. Write a tab as \"\\t\", in double quotes");
    g_autofree char *sample = g_convert("", 0, "UTF-8", json_text(collection, "encoding") ?: "UTF-8", NULL, NULL, NULL);
    return sample || fail_setting(error, "encoding", "is none that iconv knows");
}

static bool check_collection(const json_t *collection, json_t *secrets, GError **error)
{
    if (g_regex_match_simple("^/|(^|/)\\.\\.(/|\\z)", json_text(collection, "files"), 0, 0))
        return fail_setting(error, "files", "must be under the connection's url");
    if (g_regex_match_simple("^/|(^|/)\\.\\.?(/|\\z)", json_text(collection, "archive") ?: "", 0, 0))
        return fail_setting(error, "archive", "must be a folder under the connection's url, as done");
    int ends = !!json_get(collection, "archive") + json_flag(collection, "remove");
    if (ends && (ends > 1 || into_removes_absent(collection)))
        return fail_setting(error, json_get(collection, "archive") ? "archive" : "remove",
                            "cannot stand beside the other of archive and remove, nor beside into.missing or replace, "
                            "which need every file");
    g_autoptr(Path) records = path_parse(json_text(collection, "records"), PATH_BODY, "records", error);
    return records && check_text_settings(collection, error);
}

static void count_file(void *count, const FileInfo *file)
{
    ++*(int64_t *)count;
}

static char *ping(ConnectorContext *source, GError **error)
{
    g_autoptr(FileStore) shelf = inventory_open_shelf(source->connection, error);
    int64_t count = 0;
    return shelf && shelf->list(shelf, "", 0, count_file, &count, error)
               ? g_strdup_printf("%s has %" G_GINT64_FORMAT " files", json_text(source->connection, "url"), count)
               : NULL;
}

/* Each listing of a bucket is paid for, so there a webhook is the quick way. */
static char *peek(ConnectorContext *source, int64_t *wait_ms, GError **error)
{
    g_autoptr(FileStore) shelf = inventory_open_shelf(source->connection, error);
    json_auto_t *files = shelf ? inventory_list(shelf, source->settings, error) : NULL;
    if (!files)
        return NULL;
    *wait_ms = shelf->is_open ? *wait_ms : MINUTE_MS;
    g_autoptr(GString) all = g_string_new(NULL);
    json_each (file, files)
        if (json_int(file, "size") && !(shelf->is_open && shelf->is_open(shelf, json_text(file, "name"))))
            g_string_append_printf(all, "%s\n%s\n", json_text(file, "name"), json_text(file, "identity"));
    return all->len ? g_compute_checksum_for_string(G_CHECKSUM_SHA256, all->str, -1) : g_strdup("");
}

/* A file's position changes in the transaction that lands its rows, so one that it names is done, whichever run read
 * it. */
static bool put_away(ConnectorContext *source, GError **error)
{
    const char *archive = json_text(source->settings, "archive");
    if (!archive && !json_flag(source->settings, "remove"))
        return true;
    g_autoptr(FileStore) shelf = inventory_open_shelf(source->connection, error);
    if (!shelf)
        return false;
    json_auto_t *files = inventory_list(shelf, source->settings, error);
    json_auto_t *positions = files ? source->read_positions(source, error) : NULL;
    json_each (file, positions ? files : NULL) {
        g_autofree char *place = archive ? g_build_path("/", archive, json_text(file, "name"), NULL) : NULL;
        if (json_equal(json_get(file, "identity"),
                       json_get(json_get(positions, json_text(file, "name")), "identity")) &&
            !shelf->move(shelf, file, place, error))
            return false;
    }
    return positions != NULL;
}

const Connector FILES_CONNECTOR = {
    .spec = {"files", "CSV, JSON lines and JSON files, in a folder or in S3.", CONNECTION, COLLECTION, check_connection,
             check_collection,
             .capabilities = CAN_READ | CAN_BATCHES | CAN_CHECKPOINT | CAN_PEEK | CAN_COUNT | CAN_EVALUATE},
    .inspect = &(const InspectOps){.ping = ping},
    .read = &(const ReadOps){.batches = files_plan, .read = reader_read, .clean_up = put_away},
    .arrival = &(const ArrivalOps){.peek = peek},
};

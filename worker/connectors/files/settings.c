#include "worker/connectors/files/settings.h"

#include "common/base/clock.h"
#include "common/config/path.h"
#include "common/config/route_settings.h"
#include "worker/format/format_table.h"
#include "worker/http/url.h"

const Setting FILES_CONNECTION_SETTINGS[] = {
    {"url", SETTING_TEXT, .required = true, .help = "A folder, or `s3://bucket/prefix`."},
    {"endpoint", SETTING_TEXT, .help = "The address of a service like S3. By default, Amazon's."},
    {"region", SETTING_TEXT, .default_value = "us-east-1", .help = "The bucket's region."},
    {"access_key", SETTING_TEXT, .secret = true, .help = "Without one, requests are not signed."},
    {"secret_key", SETTING_TEXT, .secret = true, .help = "Its secret."},
    {"session_token", SETTING_TEXT, .secret = true, .help = "For temporary credentials."},
    {},
};

const Setting FILES_COLLECTION_SETTINGS[] = {
    {"files", SETTING_TEXT, .required = true, .help = "A glob, as `people/*.csv`. `**` also matches slashes."},
    {"format", SETTING_TEXT, .choices = FORMAT_TABLE_NAMES, .help = "By default, as each name's ending says."},
    {"encoding", SETTING_TEXT, .help = "As `windows-1252` or `utf-16`. By default, UTF-8."},
    {"delimiter", SETTING_TEXT, .help = "One character. By default, whichever of `,`, `;`, a tab and a bar fits."},
    {"header", SETTING_ANY,
     .help = "The names, for a file that has no header; or `true`, for a header that looks like data."},
    {"skip_lines", SETTING_INTEGER, .max = 1000,
     .help = "How many lines stand above the header. By default, those that look like a title."},
    {"decimal", SETTING_TEXT, .choices = SETTING_CHOICES(".", ","),
     .help = "What begins a fraction, where a file does not show it."},
    {"dates", SETTING_TEXT, .choices = SETTING_CHOICES("day_first", "month_first"),
     .help = "Which comes first in `01/02/2024`, where a file does not show it."},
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

/* A bucket, an absolute file: URL, or a path that has no scheme. */
static const char URL_PATTERN[] = "^(s3://[\\w.-]+(/|\\z)|file:///|(?!\\w+://))";

/* A region becomes part of a host's name. */
static const char REGION_PATTERN[] = "^[\\w-]+\\z";

/* A tab, or one printable ASCII character other than the quote. */
static const char DELIMITER_PATTERN[] = "^[\\t !#-~]\\z";

/* A path that is absolute, or has ".." as a step. The second pattern also matches "." as a step. */
static const char ESCAPING_PATH_PATTERN[] = "^/|(^|/)\\.\\.(/|\\z)";
static const char ESCAPING_OR_DOT_PATH_PATTERN[] = "^/|(^|/)\\.\\.?(/|\\z)";

FilesConnection files_settings_decode_connection(const json_t *connection)
{
    return (FilesConnection){
        .url = json_text(connection, "url"),
        .endpoint = json_text(connection, "endpoint"),
        .region = json_text(connection, "region"),
        .access_key = json_text(connection, "access_key"),
        .secret_key = json_text(connection, "secret_key"),
        .session_token = json_text(connection, "session_token"),
    };
}

FilesSettings files_settings_decode_collection(const json_t *collection)
{
    FilesSettings settings = {
        .json = collection,
        .glob = json_text(collection, "files"),
        .encoding = json_text(collection, "encoding"),
        .file_column = json_text(collection, "file_column"),
        .settle_ms = json_int(collection, "settle"),
        .batch_bytes = json_int(collection, "batch_kb") * 1024,
        .disposal = DISPOSAL_KEEP,
        .archive = json_text(collection, "archive"),
    };

    const char *format_name = json_text(collection, "format");
    if (format_name)
        settings.format = format_table_find(format_name);

    if (settings.archive)
        settings.disposal = DISPOSAL_ARCHIVE;
    else if (json_flag(collection, "remove"))
        settings.disposal = DISPOSAL_REMOVE;

    return settings;
}

static bool matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, 0, 0);
}

bool files_settings_check_connection(const json_t *connection, json_t *secrets, GError **error)
{
    FilesConnection given = files_settings_decode_connection(connection);

    if (!matches(URL_PATTERN, given.url))
        return fail_setting(error, "url", "must be a folder, or s3://bucket/prefix");
    if ((given.access_key == NULL) != (given.secret_key == NULL))
        return fail_setting(error, "secret_key", "and access_key go together");
    if (!matches(REGION_PATTERN, given.region))
        return fail_setting(error, "region", "must be a name such as eu-west-1");

    /* The token is sent as an HTTP header. */
    if (given.session_token && strpbrk(given.session_token, "\r\n"))
        return fail_setting(error, "session_token", "must be one line");

    if (given.endpoint)
        return url_check(given.endpoint, "endpoint", secrets, error);
    return true;
}

/* Checks the settings `archive` and `remove`. */
static bool check_disposal(const FilesSettings *settings, GError **error)
{
    if (settings->disposal == DISPOSAL_KEEP)
        return true;

    const char *setting = "remove";
    if (settings->disposal == DISPOSAL_ARCHIVE) {
        setting = "archive";
        if (matches(ESCAPING_OR_DOT_PATH_PATTERN, settings->archive))
            return fail_setting(error, setting, "must be a folder under the connection's url, as done");
        if (json_flag(settings->json, "remove"))
            return fail_setting(error, setting, "cannot stand beside remove. Keep one of the two");
    }

    /* The rows of a file that was put away would look deleted. */
    if (into_removes_missing(settings->json))
        return fail_setting(error, setting,
                            "cannot stand beside into.missing or replace, which need every file to stay in place");
    return true;
}

static bool is_list_of_names(const json_t *value)
{
    json_each (name, value) {
        if (!json_is_string(name))
            return false;
    }
    return json_array_size(value) > 0;
}

/* Checks the settings that the formats decode. */
static bool check_format_settings(const json_t *collection, GError **error)
{
    g_autoptr(Path) records = path_parse(json_text(collection, "records"), PATH_BODY, "records", error);
    if (!records)
        return false;

    const json_t *header = json_get(collection, "header");
    if (header && !json_is_true(header) && !is_list_of_names(header))
        return fail_setting(error, "header", "must be true, or a list of names");

    const char *delimiter = json_text(collection, "delimiter");
    if (delimiter && !matches(DELIMITER_PATTERN, delimiter))
        return fail_setting(error, "delimiter", "must be one character. Write a tab as \"\\t\", in double quotes");
    return true;
}

static bool is_known_encoding(const char *encoding)
{
    g_autofree char *converted = g_convert("", 0, "UTF-8", encoding, NULL, NULL, NULL);
    return converted != NULL;
}

bool files_settings_check_collection(const json_t *collection, json_t *secrets, GError **error)
{
    FilesSettings settings = files_settings_decode_collection(collection);

    if (matches(ESCAPING_PATH_PATTERN, settings.glob))
        return fail_setting(error, "files", "must be under the connection's url");
    if (!check_disposal(&settings, error))
        return false;
    if (!check_format_settings(collection, error))
        return false;

    if (settings.encoding && !is_known_encoding(settings.encoding))
        return fail_setting(error, "encoding", "is not a known encoding. Use a name that `iconv --list` shows");
    return true;
}

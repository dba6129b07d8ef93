#include "worker/connectors/files/file_selection.h"
#include "common/base/error.h"

enum { MAX_FILES = 200000, ANY_DEPTH = 100 };

FileStore *inventory_open_shelf(const json_t *connection, GError **error)
{
    return g_str_has_prefix(json_text(connection, "url"), "s3://") ? s3_open(connection)
                                                                   : folder_open(connection, error);
}

/* A star stays within a folder, and two do not. Letter case is ignored, as where people save such files. */
static GRegex *compile_glob(const char *glob)
{
    g_autofree char *escaped = g_regex_escape_string(glob, -1);
    g_autoptr(GString) pattern = g_string_new(escaped);
    g_string_replace(pattern, "\\*\\*/", "(.*/)?", 0);
    g_string_replace(pattern, "\\*\\*", ".*", 0);
    g_string_replace(pattern, "\\*", "[^/]*", 0);
    g_string_replace(pattern, "\\?", "[^/]", 0);
    return g_regex_new(g_string_append(pattern, "\\z")->str, G_REGEX_ANCHORED | G_REGEX_CASELESS | G_REGEX_DOTALL, 0,
                       NULL);
}

typedef struct {
    GRegex *wanted, *unfinished;
    char *archive;
    GPtrArray *files;
    GError *problem;
} Inventory;

static void consider(void *context, const FileInfo *file)
{
    Inventory *inventory = context;
    g_autofree char *name = g_utf8_make_valid(file->name, -1);
    if (inventory->problem || !g_regex_match(inventory->wanted, name, 0, NULL) ||
        g_regex_match(inventory->unfinished, name, 0, NULL) ||
        (inventory->archive && g_str_has_prefix(name, inventory->archive)))
        return;
    if (strcmp(name, file->name) != 0)
        error_set(&inventory->problem, ERROR_PERMANENT, "the name of %s is not UTF-8. Rename it", name);
    else if (inventory->files->len == MAX_FILES)
        error_set_setting(&inventory->problem, "files",
                          "matches more than the limit of %d. Archive those that are done", MAX_FILES);
    else
        g_ptr_array_add(inventory->files, json_pack("{ss sI ss sI}", "name", name, "size", (json_int_t)file->size,
                                                    "identity", file->identity, "age_ms", (json_int_t)file->age_ms));
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(json_text(*(json_t *const *)a, "name"), json_text(*(json_t *const *)b, "name"));
}

json_t *inventory_list(FileStore *shelf, const json_t *settings, GError **error)
{
    const char *glob = json_text(settings, "files");
    glob += g_str_has_prefix(glob, "./") ? 2 : 0;
    g_autoptr(GRegex) wanted = compile_glob(glob);
    g_autoptr(GRegex) unfinished = g_regex_new(
        "(^|/)(\\.|~\\$|_temporary/)|(~|\\.(tmp|part|partial|filepart|crdownload))\\z", G_REGEX_CASELESS, 0, NULL);
    g_autofree char *archive =
        json_get(settings, "archive") ? g_build_path("/", json_text(settings, "archive"), "/", NULL) : NULL;
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    Inventory inventory = {wanted, unfinished, archive, files};
    g_autofree char *prefix = g_strndup(glob, strcspn(glob, "*?"));
    int depth = strstr(glob, "**") ? ANY_DEPTH : 0;
    for (const char *at = glob; *at; at++)
        depth += *at == '/';
    bool is_listed = shelf->list(shelf, prefix, depth, consider, &inventory, error);
    g_ptr_array_sort(files, compare_names);
    json_auto_t *sorted = json_array();
    for (unsigned i = 0; i < files->len; i++)
        json_array_append_new(sorted, files->pdata[i]);
    g_autoptr(GError) problem = inventory.problem;
    if (is_listed && problem)
        g_propagate_error(error, g_error_copy(problem));
    return is_listed && !problem ? g_steal_pointer(&sorted) : NULL;
}

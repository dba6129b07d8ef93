#include "cli/document.h"

#include <errno.h>

#include "cli/env_filler.h"
#include "cli/yaml_loader.h"
#include "common/base/json.h"

enum {
    MAX_FILE_MIB = 4,
    MAX_FILE_BYTES = MAX_FILE_MIB << 20,
};

static void set_read_error(const char *path, int error_number, GError **error)
{
    error_set(error, ERROR_CONFIG, "cannot read %s: %s. Write one with tidemark init, or name one with -f", path,
              g_strerror(error_number));
}

/* Reads the whole file, unless it is over the limit. The path may name a pipe, whose size is not known beforehand. So
 * this asks for one byte more than the limit, and a file that has it is too large. */
static GString *read_file(const char *path, GError **error)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        set_read_error(path, errno, error);
        return NULL;
    }

    g_autoptr(GString) text = g_string_sized_new(MAX_FILE_BYTES + 1);
    size_t size = fread(text->str, 1, MAX_FILE_BYTES + 1, file);
    int read_errno = errno;
    bool has_failed = ferror(file);
    fclose(file);

    if (has_failed) {
        set_read_error(path, read_errno, error);
        return NULL;
    }
    if (size > MAX_FILE_BYTES) {
        error_set(error, ERROR_CONFIG, "%s is over the limit of %d MiB", path, MAX_FILE_MIB);
        return NULL;
    }

    g_string_set_size(text, size);
    return g_steal_pointer(&text);
}

/* Replaces the document's content with {connections: {CONNECTION: its settings}}. If the file has no such connection,
 * `connections` is empty. */
static void keep_only_connection(Document *document, const char *connection)
{
    json_t *connections = json_object();
    json_t *settings = json_get(json_get(document->root, "connections"), connection);
    if (settings)
        json_object_set(connections, connection, settings);

    json_replace(&document->root, json_pack("{so}", "connections", connections));
}

Document *document_load(const char *path, const char *connection, GError **error)
{
    g_autoptr(GString) text = read_file(path, error);
    if (!text)
        return NULL;

    g_autoptr(Document) document = g_new(Document, 1);
    *document = (Document){
        .path = g_strdup(path),
        .lines = json_object(),
        .secrets = json_array(),
        .connectors = json_array(),
    };

    g_autoptr(EnvFiller) filler = env_filler_new(path, connection, document->secrets);
    document->root = yaml_loader_load(path, text, filler, document->lines, error);
    if (!document->root)
        return NULL;

    /* The other parts of the file go first, so that a variable which only they use need not be set. */
    if (connection)
        keep_only_connection(document, connection);
    if (!env_filler_check_all_filled(filler, document->root, error))
        return NULL;

    return g_steal_pointer(&document);
}

void document_free(Document *document)
{
    g_free(document->path);
    json_decref(document->root);
    json_decref(document->lines);
    json_decref(document->secrets);
    json_decref(document->connectors);
    g_free(document);
}

/* The line of the key with exactly this dotted path, or 0. */
static int line_of_key(const Document *document, const char *path)
{
    return (int)json_int(document->lines, path);
}

/* The line in `defaults` from which a collection has a setting, or 0. For "collections.orders.retries", that is the
 * line of "defaults.retries". A collection's name may have dots in it, so each name is tried as a prefix. */
static int line_in_defaults(const Document *document, const char *setting)
{
    json_each_member (name, collection, json_get(document->root, "collections")) {
        g_autofree char *prefix = g_strconcat("collections.", name, ".", NULL);
        if (!g_str_has_prefix(setting, prefix))
            continue;

        g_autofree char *path_in_defaults = g_strconcat("defaults.", setting + strlen(prefix), NULL);
        int line = line_of_key(document, path_in_defaults);
        if (line)
            return line;
    }
    return 0;
}

/* The line of the nearest key around a setting, or 0. For "a.b.c" it tries "a.b" and then "a". */
static int line_of_enclosing_key(const Document *document, const char *setting)
{
    g_autofree char *path = g_strdup(setting);
    for (char *dot = strrchr(path, '.'); dot; dot = strrchr(path, '.')) {
        *dot = '\0';
        int line = line_of_key(document, path);
        if (line)
            return line;
    }
    return 0;
}

int document_line(const Document *document, const char *setting)
{
    int line = line_of_key(document, setting);
    if (!line)
        line = line_in_defaults(document, setting);
    if (!line)
        line = line_of_enclosing_key(document, setting);
    return line;
}

json_t *document_attach(const Document *document, json_t *params)
{
    if (document) {
        json_object_set(params, "config", document->root);
        json_object_set(params, "secrets", document->secrets);
        json_object_set(params, "connectors", document->connectors);
    }
    return params;
}

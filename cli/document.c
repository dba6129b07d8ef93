#include "cli/document.h"

#include <errno.h>
#include <yaml.h>

#include "common/base/json.h"
#include "common/base/redact.h"

/* libyaml sets no limits. Aliases count at their expanded size, or a few lines could fill memory. */
enum { MAX_FILE_BYTES = 4 << 20, MAX_EXPANDED_BYTES = 6 << 20, MAX_DEPTH = 32 };

static const char OPENING[] = "${env.";

typedef struct {
    Document *document;
    yaml_parser_t parser;
    yaml_event_t event;
    GString *text;
    json_t *anchors;  /* {name: [value, size, height]} */
    const char *only; /* the start of the paths that are wanted, or NULL for all */
    GError *unset;    /* about a variable that has no value */
    size_t size;
    int deepest; /* within the value being loaded */
} Loader;

G_GNUC_PRINTF(4, 5)
static json_t *refuse_at(const Loader *loader, size_t line, GError **error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    error_set(error, ERROR_CONFIG, "%s:%zu: %s", loader->document->path, line + 1, message);
    return NULL;
}

#define refuse(loader, ...) refuse_at((loader), (loader)->event.start_mark.line, __VA_ARGS__)

/* libyaml may notice a mistake only on the line after it. */
static const char *syntax_hint(const char *before, const char *line)
{
    if (g_str_has_prefix(line, "```"))
        return "Remove the lines of Markdown's code fence";
    if (line[strspn(line, " ")] == '\t')
        return "Indent with spaces, not tabs";
    if (strstr(line, "\u00a0") || strstr(before, "\u00a0"))
        return "This line or the one before has a no-break space. Type a plain one";
    if (strstr(line, "${"))
        return "Put a value with ${...} in quotes";
    return "Check the indentation, and put a value with : # * { or [ in quotes";
}

static bool advance(Loader *loader, GError **error)
{
    yaml_event_delete(&loader->event);
    const yaml_parser_t *parser = &loader->parser;
    const yaml_event_t *event = &loader->event;
    if (yaml_parser_parse(&loader->parser, &loader->event))
        return event->type != YAML_SCALAR_EVENT ||
               strlen((const char *)event->data.scalar.value) == event->data.scalar.length ||
               refuse(loader, error, "a value has a NUL character in it");
    size_t line = parser->problem_mark.line;
    if (parser->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < parser->problem_offset; i++)
            line += loader->text->str[i] == '\n';
        return refuse_at(loader, line, error, "%s. Save the file as UTF-8", parser->problem);
    }
    g_auto(GStrv) lines = g_strsplit(loader->text->str, "\n", (int)line + 2);
    g_autofree char *context =
        parser->context ? g_strdup_printf(" %s from line %zu", parser->context, parser->context_mark.line + 1) : NULL;
    const char *hint =
        line < g_strv_length(lines) ? syntax_hint(line ? lines[line - 1] : "", lines[line]) : syntax_hint("", "");
    return refuse_at(loader, line, error, "%s%s. %s", parser->problem, context ?: "", hint);
}

static void note_secret(const Loader *loader, const char *path, const char *name, const char *value)
{
    bool is_sent = strstr(path, ".request.") || strstr(path, ".headers.") || strstr(path, ".for_each.");
    if (*value && (is_sent || redact_name_is_sensitive(name)) && !json_has_text(loader->document->secrets, value))
        json_array_append_new(loader->document->secrets, json_string(value));
}

static void note_unset(Loader *loader, const char *name, const char *value)
{
    g_clear_error(&loader->unset);
    refuse(loader, &loader->unset, "the variable %s is %s. Export it where this command runs", name,
           value ? "not UTF-8" : "not set");
}

/* One that has no value leaves its opening behind, and is an error only if that part of the file is wanted. */
static json_t *fill_environment(Loader *loader, const char *text, const char *path, GError **error)
{
    g_autoptr(GString) filled = g_string_new(NULL);
    for (const char *open; (open = strstr(text, OPENING));) {
        const char *start = open + strlen(OPENING);
        g_autofree char *name = g_strndup(start, strcspn(start, "}"));
        if (!start[strlen(name)])
            return refuse(loader, error, "${env. has no closing brace");
        const char *value = g_getenv(name);
        bool usable = value && g_utf8_validate(value, -1, NULL);
        if (usable)
            note_secret(loader, path, name, value);
        else if (!loader->unset || (loader->only && g_str_has_prefix(path, loader->only)))
            note_unset(loader, name, value);
        g_string_append(g_string_append_len(filled, text, open - text), usable ? value : OPENING);
        text = start + strlen(name) + 1;
    }
    loader->size += g_string_append(filled, text)->len;
    return json_string(filled->str);
}

static json_t *load_scalar(Loader *loader, const char *path, GError **error)
{
    const char *text = (const char *)loader->event.data.scalar.value;
    bool is_plain = loader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    if (is_plain && (g_str_has_prefix(text, "\u201c") || g_str_has_prefix(text, "\u2018")))
        return refuse(loader, error, "a value is in typographic quotes. Type plain ones: \"");
    if (is_plain && g_strv_contains((const char *[]){"", "~", "null", "Null", "NULL", NULL}, text))
        return json_null();
    /* Only where the value gives the same text back, so that a setting which wants text loses nothing. */
    json_auto_t *typed = is_plain && strchr("-0123456789tf", *text) ? json_parse(text, strlen(text), NULL) : NULL;
    g_autofree char *spelled = json_scalar_text(typed);
    if (g_strcmp0(spelled, text) == 0)
        return g_steal_pointer(&typed);
    return fill_environment(loader, text, path, error);
}

static json_t *load_value(Loader *loader, const char *path, int depth, GError **error);

static void note_line(Loader *loader, const char *path)
{
    json_object_set_new(loader->document->lines, path, json_integer((json_int_t)loader->event.start_mark.line + 1));
    loader->size += strlen(path);
}

static json_t *load_sequence(Loader *loader, const char *path, int depth, GError **error)
{
    json_auto_t *list = json_array();
    while (advance(loader, error)) {
        if (loader->event.type == YAML_SEQUENCE_END_EVENT)
            return g_steal_pointer(&list);
        g_autofree char *inner = g_strdup_printf("%s.%zu", path, json_array_size(list) + 1);
        if (loader->event.type == YAML_MAPPING_START_EVENT)
            note_line(loader, inner);
        if (json_array_append_new(list, load_value(loader, inner, depth + 1, error)) != 0)
            break;
    }
    return NULL;
}

/* `<<: *base`, or a list of such. What the map says itself wins. */
static json_t *apply_merge_key(const Loader *loader, json_t *map, GError **error)
{
    json_t *given = json_object_get(map, "<<");
    json_auto_t *bases = json_is_array(given) ? json_incref(given) : json_pack("[O*]", given);
    json_object_del(map, "<<");
    json_each (base, bases)
        if (json_object_update_missing(map, base) != 0)
            return refuse(loader, error, "<< must be given a map, or a list of maps");
    return json_incref(map);
}

static json_t *load_mapping(Loader *loader, const char *path, int depth, GError **error)
{
    json_auto_t *map = json_object();
    while (advance(loader, error)) {
        if (loader->event.type == YAML_MAPPING_END_EVENT)
            return apply_merge_key(loader, map, error);
        if (loader->event.type != YAML_SCALAR_EVENT)
            return refuse(loader, error, "a key must be a name. Put a value with braces in quotes");
        g_autofree char *key = g_strdup((const char *)loader->event.data.scalar.value);
        g_autofree char *inner = g_strconcat(path, *path ? "." : "", key, NULL);
        if (strstr(key, "\u00a0"))
            return refuse(loader, error, "the line has a no-break space. Type a plain one");
        if (json_object_get(map, key))
            return refuse(loader, error, "%s is already set on line %d. Remove one of the two", inner,
                          document_line(loader->document, inner));
        note_line(loader, inner);
        if (!advance(loader, error) || json_object_set_new(map, key, load_value(loader, inner, depth + 1, error)) != 0)
            break;
    }
    return NULL;
}

static json_t *refuse_depth(const Loader *loader, GError **error)
{
    return refuse(loader, error, "the file is nested more than %d deep", MAX_DEPTH);
}

static json_t *load_alias(Loader *loader, int depth, GError **error)
{
    const char *name = (const char *)loader->event.data.alias.anchor;
    const json_t *anchored = json_get(loader->anchors, name);
    if (!anchored)
        return refuse(loader, error, "*%s refers to no finished &%s above it. Put a glob in quotes", name, name);
    loader->size += (size_t)json_integer_value(json_array_get(anchored, 1));
    loader->deepest = depth + (int)json_integer_value(json_array_get(anchored, 2));
    return loader->deepest > MAX_DEPTH ? refuse_depth(loader, error) : json_incref(json_array_get(anchored, 0));
}

static json_t *load_value(Loader *loader, const char *path, int depth, GError **error)
{
    if (depth > MAX_DEPTH)
        return refuse_depth(loader, error);
    yaml_event_type_t type = loader->event.type;
    /* The anchor is the first member of each kind of event that can have one. */
    g_autofree char *anchor = type == YAML_ALIAS_EVENT ? NULL : g_strdup((char *)loader->event.data.scalar.anchor);
    size_t size_before = loader->size++;
    int deepest_before = loader->deepest;
    loader->deepest = depth;
    json_auto_t *value = type == YAML_ALIAS_EVENT            ? load_alias(loader, depth, error)
                         : type == YAML_SCALAR_EVENT         ? load_scalar(loader, path, error)
                         : type == YAML_SEQUENCE_START_EVENT ? load_sequence(loader, path, depth, error)
                                                             : load_mapping(loader, path, depth, error);
    if (value && loader->size > MAX_EXPANDED_BYTES)
        return refuse(loader, error, "the file expands to more than %d MiB", MAX_EXPANDED_BYTES >> 20);
    if (value && anchor)
        json_object_set_new(
            loader->anchors, anchor,
            json_pack("[OIi]", value, (json_int_t)(loader->size - size_before), loader->deepest - depth));
    loader->deepest = MAX(loader->deepest, deepest_before);
    return g_steal_pointer(&value);
}

static json_t *load_stream(Loader *loader, GError **error)
{
    json_auto_t *root = NULL;
    while (advance(loader, error)) {
        if (loader->event.type == YAML_STREAM_END_EVENT)
            return root ? g_steal_pointer(&root) : refuse_at(loader, 0, error, "the file is empty. Try tidemark init");
        if (loader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        size_t line = loader->event.start_mark.line;
        json_auto_t *value = advance(loader, error) ? load_value(loader, "", 0, error) : NULL;
        if (!value)
            break;
        if (json_is_null(value))
            continue;
        if (root || !json_is_object(value))
            return refuse_at(loader, line, error, "the file must be one map, of connections and collections");
        root = g_steal_pointer(&value);
    }
    return NULL;
}

static GString *read_file(const char *path, GError **error)
{
    FILE *file = fopen(path, "re");
    g_autoptr(GString) text = g_string_sized_new(MAX_FILE_BYTES + 1);
    size_t size = file ? fread(text->str, 1, MAX_FILE_BYTES + 1, file) : 0;
    int problem = !file || ferror(file) ? errno : 0;
    if (file)
        fclose(file);
    if (problem)
        error_set(error, ERROR_CONFIG, "cannot read %s: %s. Write one with tidemark init, or name one with -f", path,
                  g_strerror(problem));
    else if (size > MAX_FILE_BYTES)
        error_set(error, ERROR_CONFIG, "%s is over the limit of %d MiB", path, MAX_FILE_BYTES >> 20);
    else
        return g_string_set_size(g_steal_pointer(&text), size);
    return NULL;
}

static bool keep_wanted(Loader *loader, const char *connection, GError **error)
{
    Document *document = loader->document;
    if (connection) {
        json_t *wanted = json_get(json_get(document->root, "connections"), connection);
        json_t *root = json_pack("{s{sO*}}", "connections", connection, wanted);
        json_decref(document->root);
        document->root = root;
    }
    g_autofree char *text = loader->unset ? json_format(document->root) : NULL;
    if (!text || !strstr(text, OPENING))
        return true;
    g_propagate_error(error, g_steal_pointer(&loader->unset));
    return false;
}

Document *document_load(const char *path, const char *connection, GError **error)
{
    g_autoptr(GString) text = read_file(path, error);
    if (!text)
        return NULL;
    g_autoptr(Document) document = g_new(Document, 1);
    *document =
        (Document){.path = g_strdup(path), .lines = json_object(), .secrets = json_array(), .connectors = json_array()};
    json_auto_t *anchors = json_object();
    g_autofree char *only = connection ? g_strconcat("connections.", connection, ".", NULL) : NULL;
    Loader loader = {.document = document, .text = text, .anchors = anchors, .only = only};
    yaml_parser_initialize(&loader.parser);
    yaml_parser_set_input_string(&loader.parser, (const unsigned char *)text->str, text->len);
    document->root = load_stream(&loader, error);
    bool loaded = document->root && keep_wanted(&loader, connection, error);
    g_clear_error(&loader.unset);
    yaml_event_delete(&loader.event);
    yaml_parser_delete(&loader.parser);
    return loaded ? g_steal_pointer(&document) : NULL;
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

/* A collection may have its setting from `defaults`. */
static int line_in_defaults(const Document *document, const char *setting)
{
    json_each_member (name, collection, json_get(document->root, "collections")) {
        g_autofree char *prefix = g_strconcat("collections.", name, ".", NULL);
        if (!g_str_has_prefix(setting, prefix))
            continue;
        g_autofree char *inherited = g_strconcat("defaults.", setting + strlen(prefix), NULL);
        if (json_get(document->lines, inherited))
            return (int)json_int(document->lines, inherited);
    }
    return 0;
}

int document_line(const Document *document, const char *setting)
{
    int line = (int)json_int(document->lines, setting) ?: line_in_defaults(document, setting);
    g_autofree char *path = g_strdup(setting);
    for (char *dot; !line && (dot = strrchr(path, '.'));) {
        *dot = '\0';
        line = (int)json_int(document->lines, path);
    }
    return line;
}

json_t *document_attach(const Document *document, json_t *params)
{
    if (document)
        json_object_update_new(params, json_pack("{sO sO sO}", "config", document->root, "secrets", document->secrets,
                                                 "connectors", document->connectors));
    return params;
}

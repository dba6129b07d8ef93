/* libyaml gives a flat sequence of events, such as "a map begins" and "a scalar". The load_ functions build JSON from
 * them by recursive descent. Each is called with the first event of its value as the current event, and returns with
 * the value's last event as the current one. It returns a new reference, or NULL with an error.
 *
 * libyaml sets no limits, and aliases let a short file stand for a huge one:
 *
 *     a: &a [x, x, x, x]
 *     b: &b [*a, *a, *a, *a]
 *     c: &c [*b, *b, *b, *b]
 *
 * Here `c` holds 64 values, and twenty such lines hold 10^12. Loading them would be cheap, since an alias only shares a
 * JSON value, but checking or sending them would fill memory. So the loader keeps count of the size and the depth that
 * the file would have if every alias were written out. Each anchor records both for its value, and an alias adds them
 * again at the place where it stands. */
#include "cli/yaml_loader.h"

#include <yaml.h>

#include "cli/yaml_syntax.h"
#include "common/base/json.h"

enum {
    MAX_EXPANDED_MIB = 6,
    MAX_EXPANDED_BYTES = MAX_EXPANDED_MIB << 20,
    MAX_DEPTH = 32,
};

static const char MERGE_KEY[] = "<<";
static const char NO_BREAK_SPACE[] = "\u00a0";
static const char TYPOGRAPHIC_DOUBLE_QUOTE[] = "\u201c";
static const char TYPOGRAPHIC_SINGLE_QUOTE[] = "\u2018";
static const char *const NULL_SPELLINGS[] = {"", "~", "null", "Null", "NULL", NULL};

/* A value that has been given a name with &name. */
typedef struct {
    json_t *value;
    size_t expanded_bytes; /* what the value added to the loader's count */
    int height;            /* how many levels are nested inside the value; 0 for a scalar */
} Anchor;

typedef struct {
    const char *file;
    const GString *text;
    EnvFiller *filler;
    json_t *lines;

    yaml_parser_t parser;
    yaml_event_t event;  /* the current event */
    GHashTable *anchors; /* of Anchor, by name */

    /* Roughly the size so far with aliases written out: a byte for each value, and the lengths of texts and paths. */
    size_t expanded_bytes;

    /* The greatest depth that has been reached within the value being loaded. The file's own map is at depth 0. */
    int deepest;
} Loader;

static json_t *load_value(Loader *loader, const char *path, int depth, GError **error);

static void free_anchor(void *data)
{
    Anchor *anchor = data;
    json_decref(anchor->value);
    g_free(anchor);
}

/* The line on which the current event begins, from 1. */
static size_t current_line(const Loader *loader)
{
    return loader->event.start_mark.line + 1;
}

/* The text of the current event, which is a scalar. It is good until the next event. */
static const char *current_text(const Loader *loader)
{
    return (const char *)loader->event.data.scalar.value;
}

/* Sets an error about a line of the file. Always returns NULL, so that a load_ function can return its result. */
G_GNUC_PRINTF(4, 5)
static json_t *refuse_line(const Loader *loader, size_t line, GError **error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);

    error_set(error, ERROR_CONFIG, "%s:%zu: %s", loader->file, line, message);
    return NULL;
}

/* Does as refuse_line(), for the line of the current event. */
#define refuse(loader, ...) refuse_line((loader), current_line(loader), __VA_ARGS__)

static json_t *refuse_depth(const Loader *loader, GError **error)
{
    return refuse(loader, error, "the file is nested more than %d deep", MAX_DEPTH);
}

/* Makes the next event the current one. Fails for a syntax error. */
static bool next_event(Loader *loader, GError **error)
{
    yaml_event_delete(&loader->event);
    if (!yaml_parser_parse(&loader->parser, &loader->event)) {
        yaml_syntax_set_error(&loader->parser, loader->file, loader->text->str, error);
        return false;
    }

    /* YAML can spell a NUL as "\0". A C string would silently end there. */
    bool is_scalar = loader->event.type == YAML_SCALAR_EVENT;
    if (is_scalar && strlen(current_text(loader)) != loader->event.data.scalar.length) {
        refuse(loader, error, "a value has a NUL character in it");
        return false;
    }
    return true;
}

/* Records the current event's line as the line of `path`. */
static void record_line(Loader *loader, const char *path)
{
    json_object_set_new(loader->lines, path, json_integer((json_int_t)current_line(loader)));
    loader->expanded_bytes += strlen(path);
}

/* Returns `text` as a new JSON number or boolean, but only if that value is printed as exactly `text` again. Otherwise
 * it returns NULL. So a setting that wants text loses nothing: 1.50 stays text, since it would come back as 1.5. */
static json_t *parse_exact_number_or_boolean(const char *text)
{
    static const char FIRST_CHARACTERS[] = "-0123456789tf";
    if (!strchr(FIRST_CHARACTERS, text[0]))
        return NULL;

    json_auto_t *value = json_parse(text, strlen(text), NULL);
    if (!value)
        return NULL;

    g_autofree char *printed = json_scalar_text(value);
    if (g_strcmp0(printed, text) != 0)
        return NULL;
    return g_steal_pointer(&value);
}

static json_t *load_scalar(Loader *loader, const char *path, GError **error)
{
    const char *text = current_text(loader);

    bool is_unquoted = loader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    if (is_unquoted) {
        /* A word processor makes such quotes. YAML would take them for part of the value. */
        if (g_str_has_prefix(text, TYPOGRAPHIC_DOUBLE_QUOTE) || g_str_has_prefix(text, TYPOGRAPHIC_SINGLE_QUOTE))
            return refuse(loader, error, "a value is in typographic quotes. Type plain ones: \"");

        if (g_strv_contains(NULL_SPELLINGS, text))
            return json_null();

        json_t *typed = parse_exact_number_or_boolean(text);
        if (typed)
            return typed;
    }

    g_autofree char *filled = env_filler_fill(loader->filler, text, path, current_line(loader), error);
    if (!filled)
        return NULL;

    loader->expanded_bytes += strlen(filled);
    return json_string(filled);
}

static json_t *load_list(Loader *loader, const char *path, int depth, GError **error)
{
    json_auto_t *list = json_array();
    while (true) {
        if (!next_event(loader, error))
            return NULL;
        if (loader->event.type == YAML_SEQUENCE_END_EVENT)
            return g_steal_pointer(&list);

        /* A map in a list has no key whose line could stand for it, so it gets a line of its own. */
        g_autofree char *entry_path = g_strdup_printf("%s.%zu", path, json_array_size(list) + 1);
        if (loader->event.type == YAML_MAPPING_START_EVENT)
            record_line(loader, entry_path);

        json_t *entry = load_value(loader, entry_path, depth + 1, error);
        if (!entry)
            return NULL;
        json_array_append_new(list, entry);
    }
}

/* Replaces a map's merge key, if it has one, with the members of the map or the list of maps that the key was given.
 * What the map says itself wins, and after that the earlier of two merged maps. */
static bool apply_merge_key(const Loader *loader, json_t *map, GError **error)
{
    json_t *given = json_object_get(map, MERGE_KEY);
    if (!given)
        return true;

    json_auto_t *bases = json_array();
    if (json_is_array(given))
        json_array_extend(bases, given);
    else
        json_array_append(bases, given);
    json_object_del(map, MERGE_KEY);

    json_each (base, bases) {
        if (!json_is_object(base)) {
            refuse(loader, error, "<< must be given a map, or a list of maps");
            return false;
        }
        json_object_update_missing(map, base);
    }
    return true;
}

/* Returns the dotted path of `key` in the map at `map_path`. The file's own map has the empty path. */
static char *path_of_key(const char *map_path, const char *key)
{
    if (!*map_path)
        return g_strdup(key);
    return g_strconcat(map_path, ".", key, NULL);
}

/* Loads one key and its value into `map`, which is at `map_path` and `depth`. The current event is the key. */
static bool load_member(Loader *loader, json_t *map, const char *map_path, int depth, GError **error)
{
    /* With no quotes, a value such as {{name}} is a map whose key is a map. */
    if (loader->event.type != YAML_SCALAR_EVENT) {
        refuse(loader, error, "a key must be a name. Put a value with braces in quotes");
        return false;
    }

    /* To YAML a no-break space is no space, so a line that is indented with them has them in its key. */
    g_autofree char *key = g_strdup(current_text(loader));
    if (strstr(key, NO_BREAK_SPACE)) {
        refuse(loader, error, "the line has a no-break space. Type a plain one");
        return false;
    }

    g_autofree char *path = path_of_key(map_path, key);
    if (json_object_get(map, key)) {
        int earlier_line = (int)json_int(loader->lines, path);
        refuse(loader, error, "%s is already set on line %d. Remove one of the two", path, earlier_line);
        return false;
    }
    record_line(loader, path);

    if (!next_event(loader, error))
        return false;
    json_t *value = load_value(loader, path, depth + 1, error);
    if (!value)
        return false;

    json_object_set_new(map, key, value);
    return true;
}

static json_t *load_map(Loader *loader, const char *path, int depth, GError **error)
{
    json_auto_t *map = json_object();
    while (true) {
        if (!next_event(loader, error))
            return NULL;
        if (loader->event.type == YAML_MAPPING_END_EVENT)
            break;

        if (!load_member(loader, map, path, depth, error))
            return NULL;
    }

    if (!apply_merge_key(loader, map, error))
        return NULL;
    return g_steal_pointer(&map);
}

/* Returns the value that an alias refers to, and counts its size and its depth as if it were written out here. */
static json_t *load_alias(Loader *loader, int depth, GError **error)
{
    const char *name = (const char *)loader->event.data.alias.anchor;
    const Anchor *anchor = g_hash_table_lookup(loader->anchors, name);
    if (!anchor)
        return refuse(loader, error, "*%s refers to no finished &%s above it. Put a glob in quotes", name, name);

    loader->expanded_bytes += anchor->expanded_bytes;
    loader->deepest = depth + anchor->height;
    if (loader->deepest > MAX_DEPTH)
        return refuse_depth(loader, error);

    return json_incref(anchor->value);
}

static json_t *load_by_event_type(Loader *loader, const char *path, int depth, GError **error)
{
    switch (loader->event.type) {
    case YAML_ALIAS_EVENT:
        return load_alias(loader, depth, error);
    case YAML_SCALAR_EVENT:
        return load_scalar(loader, path, error);
    case YAML_SEQUENCE_START_EVENT:
        return load_list(loader, path, depth, error);
    default:
        return load_map(loader, path, depth, error);
    }
}

/* The name that &name gives to the value which begins with `event`, or NULL. */
static const char *anchor_name_of(const yaml_event_t *event)
{
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        return (const char *)event->data.scalar.anchor;
    case YAML_SEQUENCE_START_EVENT:
        return (const char *)event->data.sequence_start.anchor;
    case YAML_MAPPING_START_EVENT:
        return (const char *)event->data.mapping_start.anchor;
    default:
        return NULL;
    }
}

/* Loads a value of any kind, which is at the dotted `path` and `depth` levels down. Enforces the limits on size and
 * depth, and records the value's anchor if it has one. */
static json_t *load_value(Loader *loader, const char *path, int depth, GError **error)
{
    if (depth > MAX_DEPTH)
        return refuse_depth(loader, error);

    /* The name is copied, because loading the value moves on to other events. */
    g_autofree char *anchor_name = g_strdup(anchor_name_of(&loader->event));

    /* Begin to measure this value by itself. */
    size_t bytes_before = loader->expanded_bytes;
    int deepest_before = loader->deepest;
    loader->expanded_bytes++;
    loader->deepest = depth;

    json_auto_t *value = load_by_event_type(loader, path, depth, error);
    if (!value)
        return NULL;
    if (loader->expanded_bytes > MAX_EXPANDED_BYTES)
        return refuse(loader, error, "the file expands to more than %d MiB", MAX_EXPANDED_MIB);

    /* An anchor is recorded only once its value is whole, so no value can contain itself. */
    if (anchor_name) {
        Anchor *anchor = g_new(Anchor, 1);
        *anchor = (Anchor){
            .value = json_incref(value),
            .expanded_bytes = loader->expanded_bytes - bytes_before,
            .height = loader->deepest - depth,
        };
        g_hash_table_replace(loader->anchors, g_steal_pointer(&anchor_name), anchor);
    }

    /* Go back to measuring the value around this one, whose earlier members may have gone deeper. */
    loader->deepest = MAX(loader->deepest, deepest_before);
    return g_steal_pointer(&value);
}

/* Loads the whole file. YAML lets a file hold several documents with `---` between them. Empty ones are ignored, and
 * there must be exactly one other, which is a map. */
static json_t *load_file(Loader *loader, GError **error)
{
    json_auto_t *root = NULL;
    while (true) {
        if (!next_event(loader, error))
            return NULL;
        if (loader->event.type == YAML_STREAM_END_EVENT)
            break;
        if (loader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;

        size_t first_line = current_line(loader);
        if (!next_event(loader, error))
            return NULL;
        json_auto_t *content = load_value(loader, "", 0, error);
        if (!content)
            return NULL;

        if (json_is_null(content))
            continue;
        if (root || !json_is_object(content))
            return refuse_line(loader, first_line, error, "the file must be one map, of connections and collections");
        root = g_steal_pointer(&content);
    }

    if (!root)
        return refuse_line(loader, 1, error, "the file is empty. Try tidemark init");
    return g_steal_pointer(&root);
}

json_t *yaml_loader_load(const char *file, const GString *text, EnvFiller *filler, json_t *lines, GError **error)
{
    g_autoptr(GHashTable) anchors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_anchor);
    Loader loader = {
        .file = file,
        .text = text,
        .filler = filler,
        .lines = lines,
        .anchors = anchors,
    };
    yaml_parser_initialize(&loader.parser);
    yaml_parser_set_input_string(&loader.parser, (const unsigned char *)text->str, text->len);

    json_t *root = load_file(&loader, error);

    yaml_event_delete(&loader.event);
    yaml_parser_delete(&loader.parser);
    return root;
}

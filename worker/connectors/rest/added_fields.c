#include "worker/connectors/rest/added_fields.h"

#include "common/config/match.h"
#include "worker/connectors/rest/request.h"
#include "worker/format/json/json_stream.h"

enum { MAX_TREE_DEPTH = 200 };

const Setting TREE_SETTINGS[] = {
    {"folder", SETTING_OBJECT, .required = true,
     .help = "A match for the records that are folders. Each is listed in turn, with its id as `${folder}`."},
    {"root", SETTING_TEXT, .help = "The value of `${folder}` in the first request."},
    {"id", SETTING_TEXT, .default_value = "id", .help = "A path to a record's id."},
    {"name", SETTING_TEXT, .default_value = "name", .help = "A path to its name."},
    {"parent_column", SETTING_TEXT, .default_value = "parent_id",
     .help = "The field that gets its folder's id, unless the record has it."},
    {"path_column", SETTING_TEXT, .default_value = "path",
     .help = "Likewise for its path, as `/docs/a\\/b.txt` for the name `a/b.txt`."},
    {},
};

/* A value that is picked out of every record, or once out of the parent. */
typedef struct {
    Path *path;
    JsonValue found;
} Pick;

typedef struct {
    char *name[2]; /* also a path */
    Pick value;
    JsonValue own; /* the record's field of that name */
} Addition;

struct Additions {
    const json_t *tree, *spec;
    GArray *fields; /* of Addition */
    Pick id, name;
    GPtrArray *conditions;
    JsonValue *compared; /* for each of those */
    JsonValue parent_id;
};

static void pick_clear(Pick *pick)
{
    g_clear_pointer(&pick->path, path_free);
    json_value_clear(&pick->found);
}

static void addition_clear(void *data)
{
    Addition *addition = data;
    g_free(addition->name[0]);
    pick_clear(&addition->value);
    json_value_clear(&addition->own);
}

static void pick_whole(JsonValue *found, const char *json)
{
    found->wants_json = true;
    if (json)
        json_value_pick(found, json, strlen(json), (char *[]){NULL});
}

static bool parse_add(Additions *additions, const json_t *collection, const json_t *parent, GError **error)
{
    json_each_member (name, text, json_get(collection, "add")) {
        g_autofree char *setting = g_strconcat("add.", name, NULL);
        Path *path = path_parse(json_string_value(text), PATH_RECORD | PATH_PARENT, setting, error);
        if (!path)
            return false;
        Addition addition = {{g_strdup(name)}, {path, {.wants_json = true}}, {.wants_json = true}};
        if (path->root == PATH_PARENT)
            pick_whole(&addition.value.found, json_text(parent, path->steps[0]));
        g_array_append_val(additions->fields, addition);
        if (path->root == PATH_PARENT && !json_get(collection, "for_each"))
            return fail_setting(error, setting, "reads a parent, which needs the setting for_each");
    }
    return true;
}

static bool parse_tree(Additions *additions, const json_t *collection, GError **error)
{
    const json_t *tree = additions->tree;
    if (!json_get(collection, "key") || json_get(collection, "watermark") || json_get(collection, "resume"))
        return fail_setting(error, "tree", "needs a key, and is read whole, with no watermark or resume");
    if (!additions->spec && !request_uses(collection, "folder"))
        return fail_setting(error, "tree", "needs \"${folder}\" somewhere in the request");
    additions->id = (Pick){path_parse(json_text(tree, "id"), PATH_BARE, "tree.id", error), {.wants_json = true}};
    additions->name.path =
        additions->id.path ? path_parse(json_text(tree, "name"), PATH_BARE, "tree.name", error) : NULL;
    additions->conditions =
        additions->name.path ? match_parse(json_get(tree, "folder"), PATH_BARE, "tree.folder", error) : NULL;
    if (!additions->conditions)
        return false;
    additions->compared = g_new0(JsonValue, additions->conditions->len);
    pick_whole(&additions->parent_id, json_text(json_get(additions->spec, "folder"), "id"));
    return true;
}

Additions *additions_new(const json_t *collection, const json_t *spec, const json_t *parent, GError **error)
{
    g_autoptr(Additions) additions = g_new(Additions, 1);
    *additions = (Additions){json_get(collection, "tree"), spec, g_array_new(false, false, sizeof(Addition))};
    g_array_set_clear_func(additions->fields, addition_clear);

    if (!parse_add(additions, collection, parent, error))
        return NULL;
    if (additions->tree && !parse_tree(additions, collection, error))
        return NULL;
    return g_steal_pointer(&additions);
}

void additions_free(Additions *additions)
{
    g_array_unref(additions->fields);
    pick_clear(&additions->id);
    pick_clear(&additions->name);
    for (unsigned i = 0; additions->conditions && i < additions->conditions->len; i++)
        json_value_clear(&additions->compared[i]);
    g_free(additions->compared);
    g_clear_pointer(&additions->conditions, g_ptr_array_unref);
    json_value_clear(&additions->parent_id);
    g_free(additions);
}

void additions_list_parent_fields(const Additions *additions, json_t *names)
{
    for (unsigned i = 0; i < additions->fields->len; i++) {
        const Path *path = g_array_index(additions->fields, Addition, i).value.path;
        if (path->root == PATH_PARENT && !json_has_text(names, path->steps[0]))
            json_array_append_new(names, json_string(path->steps[0]));
    }
}

static void watch(JsonStream *stream, char *const *steps, JsonValue *found)
{
    json_value_clear(found);
    json_stream_watch(stream, steps, found);
}

static bool pick_all(Additions *additions, const char *text, size_t size, GError **error)
{
    g_autoptr(JsonStream) stream = json_stream_new(NULL, NULL);
    for (unsigned i = 0; i < additions->fields->len; i++) {
        Addition *addition = &g_array_index(additions->fields, Addition, i);
        watch(stream, addition->name, &addition->own);
        if (addition->value.path->root == PATH_RECORD)
            watch(stream, addition->value.path->steps, &addition->value.found);
    }
    if (additions->tree) {
        watch(stream, additions->id.path->steps, &additions->id.found);
        watch(stream, additions->name.path->steps, &additions->name.found);
        for (unsigned i = 0; i < additions->conditions->len; i++)
            watch(stream, ((Condition *)additions->conditions->pdata[i])->path->steps, &additions->compared[i]);
    }
    return json_stream_feed(stream, text, size, error) && json_stream_finish(stream, error);
}

static bool is_folder(const Additions *additions)
{
    for (unsigned i = 0; i < additions->conditions->len; i++)
        if (!condition_holds(additions->conditions->pdata[i], additions->compared[i].kind != KIND_NULL,
                             additions->compared[i].text))
            return false;
    return true;
}

static bool add_folder(const Additions *additions, const char *path, json_t *added, GError **error)
{
    const json_t *spec = additions->spec;
    const char *id = additions->id.found.text;
    json_auto_t *line = json_deep_copy(json_get(json_get(spec, "folder"), "line")) ?: json_array();

    if (g_strcmp0(id, additions->parent_id.text) == 0)
        return fail(
            error, ERROR_PERMANENT,
            "the folder %s lists itself, so the source ignores the folder's id. Check where the request has ${folder}",
            id);
    /* The root is no part of the line, which is stored, since it may have come from the environment. */
    if (json_has_text(line, id) || json_text_is(additions->tree, "root", id))
        return fail(error, ERROR_PERMANENT, "the folders have a cycle: %s is inside itself, at %s", id, path);
    if (json_array_size(line) >= MAX_TREE_DEPTH)
        return fail(error, ERROR_PERMANENT, "the folders are nested more than %d deep", MAX_TREE_DEPTH);

    json_array_append_new(line, json_string(id));
    json_t *folder = json_pack("{ss ss sO}", "id", additions->id.found.json, "path", path, "line", line);
    json_array_append_new(added, json_pack("{sO* sO* sO* so}", "item", json_get(spec, "item"), "parent",
                                           json_get(spec, "parent"), "sealed_fields", json_get(spec, "sealed_fields"),
                                           "folder", folder));
    return true;
}

static bool place_in_tree(const Additions *additions, JsonRecords *records, json_t *added, GError **error)
{
    if (!additions->id.found.text || !additions->name.found.text)
        return fail(error, ERROR_DATA, "record %" G_GINT64_FORMAT " has nothing where tree.%s points",
                    json_records_count(records) + 1, additions->id.found.text ? "name" : "id");
    g_autoptr(GString) name = g_string_new(additions->name.found.text);
    g_string_replace(name, "\\", "\\\\", 0);
    g_string_replace(name, "/", "\\/", 0);
    json_auto_t *path = json_sprintf("%s/%s", json_text(json_get(additions->spec, "folder"), "path") ?: "", name->str);
    if (!path)
        return fail(error, ERROR_DATA, "record %" G_GINT64_FORMAT " has a name that is not UTF-8",
                    json_records_count(records) + 1);
    g_auto(JsonValue) found = {
        .kind = KIND_STRING, .text = g_strdup(json_string_value(path)), .json = json_format(path)};
    const char *parent_column = json_text(additions->tree, "parent_column"),
               *path_column = json_text(additions->tree, "path_column");
    return (json_records_has(records, parent_column) ||
            json_records_add(records, parent_column, &additions->parent_id, error)) &&
           (json_records_has(records, path_column) || json_records_add(records, path_column, &found, error)) &&
           (!is_folder(additions) || add_folder(additions, found.text, added, error));
}

bool additions_apply(Additions *additions, JsonRecords *records, const char *text, size_t size, json_t *added,
                     GError **error)
{
    if (!additions->tree && !additions->fields->len)
        return true;
    if (!pick_all(additions, text, size, error))
        return false;
    for (unsigned i = 0; i < additions->fields->len; i++) {
        const Addition *addition = &g_array_index(additions->fields, Addition, i);
        const JsonValue *value = &addition->value.found;
        if (!json_records_has(records, addition->name[0])) {
            if (!json_records_add(records, addition->name[0], value, error))
                return false;
        } else if (g_strcmp0(addition->own.text ?: addition->own.json, value->text ?: value->json) != 0) {
            return fail_setting(error, "add",
                                "names \"%s\", but a record has another value in a field of that name. Choose another",
                                addition->name[0]);
        }
    }
    return !additions->tree || place_in_tree(additions, records, added, error);
}

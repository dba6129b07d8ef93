#include "worker/connectors/rest/tree_reader.h"

#include <string.h>

#include "common/config/match.h"

enum { MAX_TREE_DEPTH = 200 };

struct TreeReader {
    const TreeSettings *settings;
    const ListingSpec *spec;
    JsonValue listed_folder_id; /* of the folder that is being listed; null for the root */

    Path *id_path;
    Path *name_path;
    GPtrArray *folder_conditions; /* of Condition: a record is a folder if all of them hold */

    /* These are picked out of each record. */
    JsonValue id;
    JsonValue name;
    JsonValue *condition_values; /* one for each of `folder_conditions` */
};

/* Checks that the collection's other settings allow a tree. */
static bool check_collection_fits(const RestSettings *settings, GError **error)
{
    if (!settings->key || settings->watermark || settings->resume.is_set)
        return fail_setting(error, "tree", "needs a key, and is read whole, with no watermark or resume");
    if (!settings->uses.folder)
        return fail_setting(error, "tree", "needs \"${folder}\" somewhere in the request");
    return true;
}

TreeReader *tree_reader_new(const RestSettings *settings, const ListingSpec *spec, GError **error)
{
    if (!check_collection_fits(settings, error))
        return NULL;

    /* Ids are wanted as JSON too, so that a number stays a number in `parent_column` and in ${folder}. */
    g_autoptr(TreeReader) tree = g_new(TreeReader, 1);
    *tree = (TreeReader){
        .settings = &settings->tree,
        .spec = spec,
        .listed_folder_id.wants_json = true,
        .id.wants_json = true,
    };

    tree->id_path = path_parse(settings->tree.id, PATH_BARE, "tree.id", error);
    if (!tree->id_path)
        return NULL;
    tree->name_path = path_parse(settings->tree.name, PATH_BARE, "tree.name", error);
    if (!tree->name_path)
        return NULL;
    tree->folder_conditions = match_parse(settings->tree.folder_match, PATH_BARE, "tree.folder", error);
    if (!tree->folder_conditions)
        return NULL;
    tree->condition_values = g_new0(JsonValue, tree->folder_conditions->len);

    const char *id_json = spec->folder.id_json;
    if (id_json) {
        char *const whole_document[] = {NULL};
        json_value_pick(&tree->listed_folder_id, id_json, strlen(id_json), whole_document);
    }
    return g_steal_pointer(&tree);
}

void tree_reader_free(TreeReader *tree)
{
    json_value_clear(&tree->listed_folder_id);
    g_clear_pointer(&tree->id_path, path_free);
    g_clear_pointer(&tree->name_path, path_free);
    json_value_clear(&tree->id);
    json_value_clear(&tree->name);

    if (tree->folder_conditions) {
        for (unsigned i = 0; i < tree->folder_conditions->len; i++)
            json_value_clear(&tree->condition_values[i]);
        g_ptr_array_unref(tree->folder_conditions);
    }
    g_free(tree->condition_values);
    g_free(tree);
}

void tree_reader_watch(TreeReader *tree, JsonStream *stream)
{
    json_value_clear(&tree->id);
    json_stream_watch(stream, tree->id_path->steps, &tree->id);

    json_value_clear(&tree->name);
    json_stream_watch(stream, tree->name_path->steps, &tree->name);

    for (unsigned i = 0; i < tree->folder_conditions->len; i++) {
        const Condition *condition = g_ptr_array_index(tree->folder_conditions, i);
        json_value_clear(&tree->condition_values[i]);
        json_stream_watch(stream, condition->path->steps, &tree->condition_values[i]);
    }
}

/* Whether the present record matches `tree.folder`. */
static bool record_is_folder(const TreeReader *tree)
{
    for (unsigned i = 0; i < tree->folder_conditions->len; i++) {
        const Condition *condition = g_ptr_array_index(tree->folder_conditions, i);
        const JsonValue *value = &tree->condition_values[i];
        if (!match_condition_holds(condition, value->kind != KIND_NULL, value->text))
            return false;
    }
    return true;
}

/* Returns the path of the present record, newly allocated. A slash in its name gets a backslash, so that it cannot be
 * taken for the end of a folder's name, and so does a backslash. */
static char *make_record_path(const TreeReader *tree)
{
    g_autoptr(GString) name = g_string_new(tree->name.text);
    g_string_replace(name, "\\", "\\\\", 0);
    g_string_replace(name, "/", "\\/", 0);

    const char *folder_path = tree->spec->folder.path ?: "";
    return g_strconcat(folder_path, "/", name->str, NULL);
}

/* Fails if listing the present record, which is a folder at `path`, would lead to listings without end. */
static bool check_folder_ends(const TreeReader *tree, const char *path, GError **error)
{
    const char *id = tree->id.text;
    if (g_strcmp0(id, tree->listed_folder_id.text) == 0)
        return fail(error, ERROR_PERMANENT,
                    "the folder %s lists itself, so the source ignores the folder's id. Check where the request has "
                    "${folder}",
                    id);

    /* The ancestry is stored in clear, and the root's id may have come from the environment. So the root is no part of
     * the ancestry, and is compared by itself. */
    const json_t *ancestry = tree->spec->folder.ancestry;
    if (json_has_text(ancestry, id) || g_strcmp0(tree->settings->root, id) == 0)
        return fail(error, ERROR_PERMANENT, "the folders have a cycle: %s is inside itself, at %s", id, path);

    if (json_array_size(ancestry) >= MAX_TREE_DEPTH)
        return fail(error, ERROR_PERMANENT, "the folders are nested more than %d deep", MAX_TREE_DEPTH);
    return true;
}

/* Returns a new spec for listing the present record, which is a folder at `path`. It keeps the item of `for_each`. */
static json_t *make_folder_spec(const TreeReader *tree, const char *path)
{
    const ListingSpec *outer = tree->spec;
    json_auto_t *ancestry = json_array();
    if (outer->folder.ancestry)
        json_array_extend(ancestry, outer->folder.ancestry);
    json_array_append_new(ancestry, json_string(tree->id.text));

    ListingSpec spec = {
        .item_name = outer->item_name,
        .plain_fields = outer->plain_fields,
        .sealed_fields = outer->sealed_fields,
        .folder = {.id_json = tree->id.json, .path = path, .ancestry = ancestry},
    };
    return listing_spec_to_json(&spec);
}

/* Adds a field to the open record of `records`, unless the API has sent one of that name. */
static bool add_unless_present(JsonRecords *records, const char *field, const JsonValue *value, GError **error)
{
    if (json_records_has_field(records, field))
        return true;
    return json_records_add_field(records, field, value, error);
}

bool tree_reader_place_record(const TreeReader *tree, JsonRecords *records, json_t *folder_specs, GError **error)
{
    int64_t record_number = json_records_count(records) + 1;
    if (!tree->id.text)
        return fail(error, ERROR_DATA, "record %" G_GINT64_FORMAT " has nothing where tree.id points", record_number);
    if (!tree->name.text)
        return fail(error, ERROR_DATA, "record %" G_GINT64_FORMAT " has nothing where tree.name points", record_number);

    g_auto(JsonValue) path = {.kind = KIND_STRING, .text = make_record_path(tree)};
    if (!g_utf8_validate(path.text, -1, NULL))
        return fail(error, ERROR_DATA, "record %" G_GINT64_FORMAT " has a name that is not UTF-8", record_number);
    path.json = json_quote(path.text);

    if (!add_unless_present(records, tree->settings->parent_column, &tree->listed_folder_id, error))
        return false;
    if (!add_unless_present(records, tree->settings->path_column, &path, error))
        return false;

    if (!record_is_folder(tree))
        return true;
    if (!check_folder_ends(tree, path.text, error))
        return false;
    if (folder_specs)
        json_array_append_new(folder_specs, make_folder_spec(tree, path.text));
    return true;
}

#include "worker/load/core/exclusions.h"

#include "common/config/mask.h"
#include "common/config/path.h"
#include "common/config/suggest.h"
#include "worker/load/core/exclusions.sql.h"

/* Returns the names that the user has listed in `exclude`, or NULL. A table of a set has only those that it had columns
 * for when the set last ran, so the set's list is taken for it. */
static const Names *list_excluded_names(const Collection *collection)
{
    if (collection->exclude_of_set)
        return collection->exclude_of_set;
    return collection->exclude;
}

bool exclusions_exist(const Collection *collection)
{
    return json_array_size(list_excluded_names(collection)) > 0 || collection_has_masks(collection);
}

/* Returns a new {id: name} of the columns that the collection leaves out or masks now. */
static json_t *identify_excluded(const Collection *collection, const json_t *column_ids)
{
    json_t *excluded = json_object();
    json_each_member (name, id, column_ids)
        if (json_has_text(collection->exclude, name) || collection_find_mask(collection, name) != MASK_NONE)
            json_object_set_new(excluded, json_string_value(id), json_string(name));
    return excluded;
}

/* Returns the {id: name} that exclusions_note() has last stored, or JSON null if there is none. */
static json_t *read_note(const TargetSession *session, GError **error)
{
    bool has_notes;
    if (!db_get_flag(session->db, SQL_HAS_NOTES, NULL, &has_notes, error))
        return NULL;
    if (!has_notes)
        return json_null();

    return db_get_json(session->db, SQL_READ_NOTE, DB_ARGS(session->installation, session->first_name), error);
}

bool exclusions_check(const TargetSession *session, const Collection *collection, const json_t *column_ids,
                      GError **error)
{
    json_auto_t *excluded_before = read_note(session, error);
    if (!excluded_before)
        return fail_while(error, "looking up the excluded columns in the target");

    json_auto_t *excluded_now = identify_excluded(collection, column_ids);
    json_each_member (name, id, column_ids) {
        const char *old_name = json_text(excluded_before, json_string_value(id));
        if (!old_name || json_get(excluded_now, json_string_value(id)))
            continue;

        if (json_has_text(collection->read_renamed, name))
            continue;

        /* Taking the old name out of the setting is a decision to read the column too. */
        if (collection_find_mask(collection, old_name) != MASK_NONE)
            return fail_setting(
                error, "mask",
                "names \"%s\", but the source has renamed that column to \"%s\". To keep it masked, add "
                "\"%s\" to mask. To have it read as it is, list it in read_renamed",
                old_name, name, name);
        if (json_has_text(list_excluded_names(collection), old_name))
            return fail_setting(error, "exclude",
                                "names \"%s\", but the source has renamed that column to \"%s\". To keep it out, add "
                                "\"%s\" to exclude. To have it read, list it in read_renamed",
                                old_name, name, name);
    }
    return true;
}

bool exclusions_note(const TargetSession *session, const json_t *column_ids, GError **error)
{
    json_auto_t *excluded = identify_excluded(session->run->collection, column_ids);
    const DbArg *args = DB_ARGS(session->installation, session->first_name, session->fence.token, excluded);
    return db_exec(session->db, SQL_WRITE_NOTE, args, error);
}

/* Whether an entry of `exclude` is one of `fields`, or is a path into one. */
static bool is_among(const Names *fields, const char *entry)
{
    g_autoptr(Path) path = path_parse(entry, PATH_BARE, "exclude", NULL);
    return json_has_text(fields, entry) || (path && json_has_text(fields, path->steps[0]));
}

void exclusions_notice_unseen(const TargetSession *session)
{
    /* With `into.row`, the fields that the batches have seen are those of the outer records. */
    const TableLoad *load = target_first_load(session);
    const json_t *seen = session->outcome->merged->field_kinds;
    if (!load->stream->is_filtered || !json_array_size(seen) || load->route->row_path)
        return;
    if (!run_is_complete_read(load->run))
        return;

    json_auto_t *fields = json_array();
    json_each (pair, seen) {
        const char *field = json_string_value(json_array_get(pair, 0));
        g_autofree char *column = collection_column_name(load->collection, field);
        json_add_text(fields, field);
        json_add_text(fields, column);
    }

    json_each (entry, load->collection->exclude) {
        const char *name = json_string_value(entry);
        if (is_among(fields, name))
            continue;

        g_autofree char *hint = suggest_known_name(name, fields);
        json_array_append_new(session->notices,
                              json_sprintf("No record has the field \"%s\" that exclude names. %s", name, hint));
    }
}

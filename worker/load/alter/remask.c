#include "worker/load/alter/remask.h"

#include "common/config/path.h"
#include "common/db/sql.h"
#include "worker/format/copy/copy_line.h"
#include "worker/format/mask/field_rules.h"
#include "worker/format/mask/spelling.h"
#include "worker/load/alter/remask.sql.h"
#include "worker/load/alter/retype.h"
#include "worker/load/table/file_rows.h"
#include "worker/load/transform/route_key.h"

static const char READ_NOTICE[] = "The masks have changed, so all rows were read.";

/* An entry of `mask` that the table's rows do not have yet, or have and should no longer. */
typedef struct {
    const char *entry;
    MaskMethod method; /* MASK_NONE if the entry has been removed */
    bool is_in_place;  /* the old values can be masked where they are */

    char *field;      /* the source's field that the entry names, or that its path leads into */
    char *column;     /* the table's column that has the field as it is; or NULL */
    bool is_path;     /* only a part of the field's value is masked */
    bool may_be_used; /* a transform may compute other columns from the field */
} MaskChange;

static void mask_change_free(MaskChange *change)
{
    g_free(change->field);
    g_free(change->column);
    g_free(change);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MaskChange, mask_change_free)

static bool mentions(const char *expression, const char *name)
{
    return strcasestr(expression, name) != NULL;
}

/* Whether an expression does more with `field` than to pass it on. A whole row, as in to_jsonb(source), has it too. */
static bool may_compute_from(const TableLoad *load, const char *field)
{
    g_autofree char *name = collection_column_name(load->collection, field);
    g_autofree char *passed_column = route_key_follow_field(load, field);
    list_each (const TransformStage, stage, load->route->stages) {
        if (stage->transformer)
            return true;

        json_each_member (column, value, stage->projection) {
            const char *expression = json_string_value(value) ?: "";
            bool uses_row = g_regex_match_simple("\\bsource\\b(?!\\.[\\w\"])", expression, G_REGEX_CASELESS, 0);
            bool uses_field = mentions(expression, name) || (passed_column && mentions(expression, passed_column));
            if (uses_row || (uses_field && g_strcmp0(column, passed_column) != 0))
                return true;
        }
    }
    return false;
}

/* Returns the name of the table's column that has `field` as it is, newly allocated; or NULL. */
static char *find_column(const Table *table, const char *field)
{
    g_autofree char *name = route_key_follow_field(table->load, field);
    if (!name || !columns_find(table->columns, name))
        return NULL;
    return g_steal_pointer(&name);
}

/* Returns a new change that says where in the table an entry's values are. */
static MaskChange *locate_entry(const Table *table, const char *entry)
{
    /* With `into.row`, a path may begin at the outer record. */
    const char *row_path = table->load->route->row_path;
    const char *within_row = entry;
    if (row_path && g_str_has_prefix(entry, row_path) && entry[strlen(row_path)] == '.')
        within_row += strlen(row_path) + 1;

    MaskChange *change = g_new(MaskChange, 1);
    *change = (MaskChange){.entry = entry, .column = find_column(table, within_row)};

    g_autoptr(Path) path = path_parse(within_row, PATH_BARE, "mask", NULL);
    if (change->column || !path) {
        change->field = g_strdup(within_row);
    } else {
        change->field = g_strdup(path->steps[0]);
        change->column = find_column(table, change->field);
        change->is_path = path->steps[1] != NULL;
    }

    change->may_be_used = may_compute_from(table->load, change->field);
    return change;
}

/* Returns a new {entry: fingerprint} for TableRecord.masks. A fingerprint differs if the method or the key does. */
static json_t *describe_masks(const Table *table)
{
    /* A child table is made from its parent's rows, which are masked already. */
    const TableLoad *load = table->load;
    json_t *fingerprints = json_object();
    if (load->route->unnest || !collection_has_masks(load->collection))
        return fingerprints;

    static const char SAMPLE[] = "Tidemark's mask";
    g_autoptr(Masker) masker = masker_new(load->collection->mask_key);
    json_each_member (entry, method, load->collection->masks) {
        /* Most entries of a table set are about other tables. A field of JSON may just not have come yet. */
        g_autoptr(MaskChange) place = locate_entry(table, entry);
        if (!place->column && !route_changes_columns(load->route) && !load_is_json(load))
            continue;

        const char *fingerprint = masker_apply(masker, mask_method_of(method), SAMPLE, strlen(SAMPLE));
        json_object_set_new(fingerprints, entry, json_string(fingerprint));
    }
    return fingerprints;
}

/* Whether the table may have both raw and masked values, since it is not as the record's last run left it. */
static bool is_record_unsure(const Table *table)
{
    return !table->record.exists || table->record.lost_rows;
}

/* Returns a new list of MaskChange. It borrows the entries from the settings and from the table's record. */
static GPtrArray *list_changes(const Table *table)
{
    const json_t *masks = table->load->collection->masks;
    const json_t *old_fingerprints = table->record.masks;
    GPtrArray *changes = g_ptr_array_new_with_free_func((GDestroyNotify)mask_change_free);

    /* The rows that a user's table had before the collection came are not the collection's to change. */
    if (!table->record.exists && !table->is_ours)
        return changes;

    json_auto_t *fingerprints = describe_masks(table);
    json_each_member (entry, method, masks) {
        const char *fingerprint = json_text(fingerprints, entry);
        const char *old_fingerprint = json_text(old_fingerprints, entry);
        bool is_same = g_strcmp0(fingerprint, old_fingerprint) == 0;

        /* A damaged table may be an older copy that has been put back, with raw values in it. */
        bool may_be_older = table->record.lost_rows && run_is_complete_read(table->load->run);
        if (!fingerprint || (is_same && !may_be_older))
            continue;

        MaskChange *change = locate_entry(table, entry);
        change->method = mask_method_of(method);
        change->is_in_place = !old_fingerprint || is_same || change->method == MASK_REDACT;
        change->may_be_used &= !is_same;
        g_ptr_array_add(changes, change);
    }

    json_each_member (entry, fingerprint, old_fingerprints)
        if (!json_get(masks, entry))
            g_ptr_array_add(changes, locate_entry(table, entry));
    return changes;
}

/* Masks one column of the old rows. */
typedef struct {
    Table *table;
    const MaskChange *change;
    Masker *masker;
    FieldRules *rules; /* for a path */
    SpellingType type;

    char *column;    /* quoted */
    char *in_scope;  /* SQL for the collection's own rows of `t` */
    const char *map; /* a scratch table, with each raw value and what is to stand for it */
} ColumnMasking;

static void column_masking_clear(ColumnMasking *masking)
{
    masker_free(masking->masker);
    field_rules_free(masking->rules);
    g_free(masking->column);
    g_free(masking->in_scope);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ColumnMasking, column_masking_clear)

/* Returns what is to stand for a value as PostgreSQL prints it. Newly allocated. */
static char *mask_printed_value(const ColumnMasking *masking, const char *printed)
{
    const MaskChange *change = masking->change;
    if (change->is_path)
        return field_rules_apply_to_field(masking->rules, change->field, printed);
    if (change->method == MASK_HASH && is_record_unsure(masking->table) && masker_could_have_made(printed))
        return g_strdup(printed);

    g_autoptr(GString) text = g_string_new(printed);
    spelling_normalize(masking->type, text);
    return g_strdup(masker_apply(masking->masker, change->method, text->str, text->len));
}

/* Adds to the map the values in a page of SQL_DECLARE_VALUES. */
static bool map_page(const ColumnMasking *masking, const PGresult *page, GError **error)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    for (int i = 0; i < PQntuples(page); i++) {
        const char *raw = PQgetvalue(page, i, 0);
        g_autofree char *masked = mask_printed_value(masking, PQgetvalue(page, i, 1));
        if (strcmp(raw, masked) == 0)
            continue;

        copy_line_append(lines, raw, strlen(raw));
        g_string_append_c(lines, '\t');
        copy_line_append(lines, masked, strlen(masked));
        g_string_append_c(lines, '\n');
    }

    const TableLoad *load = masking->table->load;
    if (!table_exec(load, NULL, error, "COPY {{map}} FROM STDIN", "map", masking->map))
        return false;
    if (!db_copy_write(load->db, lines->str, lines->len, error))
        return false;
    return db_copy_finish(load->db, error);
}

static bool fill_map(const ColumnMasking *masking, const Column *column, GError **error)
{
    /* A JSON field with several kinds of value has landed as jsonb, which puts quotes around its strings. */
    const TableLoad *load = masking->table->load;
    bool is_wrapped = load_is_json(load) && !masking->change->is_path && strcmp(column->type, "jsonb") == 0;
    g_autofree char *printed =
        sql_template(is_wrapped ? "({{column}} #>> '{}')" : "format('%s', {{column}})", "column", masking->column);

    if (!table_exec(load, NULL, error, SQL_CREATE_MAP, "map", masking->map))
        return false;
    if (!table_exec(load, NULL, error, SQL_DECLARE_VALUES, "column", masking->column, "printed", printed, "in_scope",
                    masking->in_scope))
        return false;

    for (;;) {
        g_autoptr(PGresult) page = db_query(load->db, "FETCH 1000 FROM raw_values", NULL, error);
        if (!page)
            return false;
        if (PQntuples(page) == 0)
            break;
        if (!map_page(masking, page, error))
            return false;
    }

    if (!db_exec(load->db, "CLOSE raw_values", NULL, error))
        return false;
    return table_exec(load, NULL, error, "ANALYZE {{map}}", "map", masking->map);
}

/* The ledger knows a file's rows by hashes of their values, so it must follow them. */
static bool rehash_ledger(const ColumnMasking *masking, const Rows *rows, const char *type, GError **error)
{
    const TableLoad *load = masking->table->load;
    if (!load->staging->files || !rows->columns)
        return true;

    if (!table_exec(load, NULL, error, "CREATE INDEX ON {{map}} USING hash (_tidemark_raw)", "map", masking->map))
        return false;
    g_autofree char *value = sql_template(SQL_LOOK_UP, "map", masking->map, "column", masking->column, "type", type);
    return file_rows_rehash(rows, masking->table, masking->change->column, value, error);
}

static bool mask_in_place(Table *table, const Rows *rows, const Policy *policy, const MaskChange *change,
                          GError **error)
{
    const TableLoad *load = table->load;
    const Column *column = columns_find(table->columns, change->column);
    g_auto(ColumnMasking) masking = {
        .table = table,
        .change = change,
        .masker = masker_new(load->collection->mask_key),
        .rules = field_rules_new(load->collection),
        .type = spelling_type_parse(column->base_type),
        .column = sql_quote_ident(change->column),
        .in_scope = table_own_rows_sql(load->route->scope, NULL),
        .map = scratch_table_name(load->session),
    };
    field_rules_add_mask(masking.rules, strstr(change->entry, change->field) ?: change->entry, change->method);
    if (change->method == MASK_HASH && is_record_unsure(table))
        field_rules_spare_masked(masking.rules);
    if (!fill_map(&masking, column, error))
        return false;

    g_autofree char *type = g_strdup(change->is_path ? column->base_type : "text");
    if (!change->is_path && !retype_to_text(table, rows, policy, change->column, error))
        return false;
    if (!rehash_ledger(&masking, rows, type, error))
        return false;

    int64_t count;
    if (!table_exec(load, &count, error, SQL_APPLY_MAP, "column", masking.column, "type", type, "map", masking.map,
                    "in_scope", masking.in_scope))
        return false;
    if (count == 0)
        return true;

    table->is_altered = true;
    json_array_append_new(load->session->notices,
                          json_sprintf("\"%s\" was masked in the rows that had landed before.", change->entry));
    return true;
}

/* Returns a new list of the route's table and its child tables, as dead letters name them. */
static Names *list_table_labels(const TableLoad *load)
{
    Names *labels = json_pack("[s]", load->label);
    list_each (const Route, child, load->route->children)
        json_array_append_new(labels, json_sprintf("%s.%s", child->schema, child->table));
    return labels;
}

/* Sets `*is_affected` to whether the table or its dead letters have any value that one of `changes` is about. */
static bool find_affected_values(const Table *table, const GPtrArray *changes, bool *is_affected, GError **error)
{
    const TableLoad *load = table->load;
    g_autofree char *in_scope = table_own_rows_sql(load->route->scope, NULL);
    *is_affected = true;

    list_each (const MaskChange, change, changes) {
        if (change->may_be_used && !table->was_empty)
            return true;
        if (!change->column)
            continue;

        g_autofree char *column = sql_quote_ident(change->column);
        int64_t has_values;
        if (!table_exec(load, &has_values, error, SQL_HAS_VALUES, "column", column, "in_scope", in_scope))
            return false;
        if (has_values)
            return true;
    }

    json_auto_t *labels = list_table_labels(load);
    const DbArg *args = DB_ARGS(load->session->installation, load->session->first_name, labels);
    return db_get_flag(load->db, SQL_HAS_DEAD_LETTERS, args, is_affected, error);
}

static bool remove_dead_letters(const TableLoad *load, GError **error)
{
    json_auto_t *labels = list_table_labels(load);
    const DbArg *args = DB_ARGS(load->session->installation, load->session->first_name, labels);
    int64_t count;
    if (!db_get_integer(load->db, SQL_REMOVE_DEAD_LETTERS, args, &count, error))
        return false;

    if (count > 0)
        json_array_append_new(
            load->session->notices,
            json_sprintf("The dead letters from before the masks changed were removed (%" G_GINT64_FORMAT
                         "). Rows that are still rejected have new ones.",
                         count));
    return true;
}

static bool apply_change(Table *table, const Rows *rows, const Policy *policy, const MaskChange *change, GError **error)
{
    if (!change->column || !change->is_in_place)
        return true;

    if (table->other_writer && json_has_text(table->others_columns, change->column)) {
        json_array_append_new(table->load->session->notices,
                              json_sprintf("Column \"%s\" keeps its raw values in the rows that this run did not "
                                           "bring, because the collection %s also loads it.",
                                           change->column, table->other_writer));
        return true;
    }

    if (!mask_in_place(table, rows, policy, change, error))
        return fail_while(error, "masking \"%s\" in the rows that have landed", change->entry);
    return true;
}

bool remask_begin(Table *table, const Rows *rows, const Policy *policy, GError **error)
{
    const TableLoad *load = table->load;
    g_autoptr(GPtrArray) changes = list_changes(table);
    if (changes->len == 0)
        return true;

    bool is_affected;
    if (!find_affected_values(table, changes, &is_affected, error))
        return false;
    if (!is_affected)
        return true;

    if (load->run->range)
        return fail_setting(error, "mask", "has changed since the last run. Sync the collection first");
    if (!run_is_complete_read(load->run))
        return table_take_detour(table, (Detour){DETOUR_READ, .depth = READ_ALL, .notice = READ_NOTICE}, error);

    table->has_new_masks = true;
    list_each (const MaskChange, change, changes)
        if (!apply_change(table, rows, policy, change, error))
            return false;

    json_auto_t *fingerprints = describe_masks(table);
    if (json_equal(fingerprints, table->record.masks))
        return true;
    return remove_dead_letters(load, error);
}

/* Sets `*count` to the number of the table's rows that meet `condition`, and that the run has not written. */
static bool count_kept_rows(const Rows *rows, const Policy *policy, const char *condition, int64_t *count,
                            GError **error)
{
    if (!table_exec(rows->load, count, error, SQL_COUNT_ROWS, "condition", condition))
        return false;

    if (policy->updates)
        *count -= rows->count + rows->unchanged;
    return true;
}

/* Looks for rows that neither masking in place nor the run has brought in line with `change`. */
static bool check_kept_rows(const Table *table, const Rows *rows, const Policy *policy, const MaskChange *change,
                            GError **error)
{
    /* A row that is marked as deleted may have a raw value, but is no second copy of a live one. */
    const TableLoad *load = table->load;
    bool may_be_raw = change->may_be_used && !json_get(table->record.masks, change->entry);
    g_autofree char *condition = may_be_raw ? table_own_rows_sql(load->route->scope, NULL) : table_live_rows_sql(table);
    int64_t count;
    if (!count_kept_rows(rows, policy, condition, &count, error))
        return false;
    if (count <= 0)
        return true;

    if (may_be_raw && policy->keeps_history)
        return fail_setting(error, "mask",
                            "now has \"%s\", but the old versions in %s have values that a transform may have made "
                            "from it. Empty the table, or load another",
                            change->entry, load->label);
    if (may_be_raw)
        return fail_setting(error, "mask",
                            "now has \"%s\", but %s keeps rows that this run did not replace (%" G_GINT64_FORMAT
                            "), with values that a transform may have made from it. Delete those rows, or set "
                            "into.missing: delete for one run",
                            change->entry, load->label, count);

    bool tells_rows_apart = policy->matching != MATCH_BY_KEY || json_has_text(rows->key, change->column ?: "");
    if (tells_rows_apart && rows->count > 0)
        return fail_setting(error, "mask",
                            "or mask_key has changed for \"%s\", so the rows of %s no longer match the source's, and "
                            "would be there twice. Empty the table, or set into.missing: delete for one run",
                            change->entry, load->label);

    json_array_append_new(load->session->notices,
                          json_sprintf("The rows that this run did not replace (%" G_GINT64_FORMAT
                                       ") keep \"%s\" as it was masked before.",
                                       count, change->entry));
    return true;
}

bool remask_finish(Table *table, const Rows *rows, const Policy *policy, GError **error)
{
    if (table->was_empty || !table->has_new_masks)
        return true;

    g_autoptr(GPtrArray) changes = list_changes(table);
    list_each (const MaskChange, change, changes) {
        bool needs_new_rows = change->may_be_used || (change->column && !change->is_in_place);
        if (needs_new_rows && !check_kept_rows(table, rows, policy, change, error))
            return false;
    }
    return true;
}

void remask_note(Table *table)
{
    const TableLoad *load = table->load;
    json_replace(&table->record.masks, describe_masks(table));
    json_each (entry, load->session->outcome->merged->found_masks)
        json_add_text(table->record.found_masks, json_string_value(entry));
}

#include "worker/load/mirror/mirror.h"

#include "common/db/sql.h"
#include "worker/load/apply/by_count.h"
#include "worker/load/core/bisect.h"
#include "worker/load/mirror/mirror.sql.h"
#include "worker/load/mirror/mirror_plan.h"
#include "worker/load/staging/unread.h"
#include "worker/load/table/cast.h"
#include "worker/load/table/dead_letter.h"
#include "worker/load/transform/choose_policy.h"

static const char DAMAGE_NOTICE[] = "The table has been changed by someone else, so all rows were read.";
static const char MISMATCH_NOTICE[] = "The source has rows that no run had brought, so all rows were read.";

/* The search for one table's deleted rows. */
typedef struct {
    const TableLoad *load;
    Table *table;
    const Rows *rows;
    Policy *policy;
    Search search;
    int64_t unread;     /* the rows that the batches did not read */
    int64_t read_again; /* the rows of the table that the run has brought again */
    char *live;         /* SQL: the table's row `t` is within the scope, and not marked */
    char *list;         /* the table that lists the unread rows */
    GPtrArray *listed;  /* its columns */
} Mirror;

static void mirror_clear(Mirror *mirror)
{
    search_clear(&mirror->search);
    g_free(mirror->live);
    g_free(mirror->list);
    g_clear_pointer(&mirror->listed, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Mirror, mirror_clear)

/* Gives up this publish, and has the run planned again as a complete read. Always returns false. */
static bool read_everything(Table *table, const char *notice, GError **error)
{
    return table_take_detour(table, (Detour){DETOUR_READ, .depth = READ_ALL, .notice = notice}, error);
}

bool mirror_repair(Table *table, GError **error)
{
    Detour detour = {DETOUR_READ, .depth = READ_ALL, .notice = DAMAGE_NOTICE, .is_damaged = true};
    return table_take_detour(table, detour, error);
}

/* SQL for the rows of a table with no key that the read must have brought again, if they are still in the source. */
static char *find_range_that_was_read(const Mirror *mirror)
{
    const TableLoad *load = mirror->load;
    bool reads_one_range =
        !load->run->plan->traits.reads_only_changes && json_array_size(load->collection->watermark) == 1;
    return reads_one_range ? apply_find_window(mirror->rows, "false") : g_strdup("false");
}

/* Clears Search.key_is_unique if the table may take two of the source's keys for one, by a cast or a collation. */
static bool check_key_stays_unique(Mirror *mirror, GError **error)
{
    if (!mirror->search.key_is_unique)
        return true;

    g_autoptr(GPtrArray) staged = columns_of_table(mirror->load->db, mirror->load->staging->table, error);
    if (!staged)
        return false;
    json_each_member (name, field, mirror->search.key) {
        const Column *column = columns_find(mirror->table->columns, name);
        const char *source_type = columns_find(staged, json_string_value(field))->type;
        if (strcmp(column->type, source_type) != 0 || column->has_loose_collation)
            mirror->search.key_is_unique = false;
    }
    return true;
}

/* Sets Mirror.read_again. */
static bool count_read_again(Mirror *mirror, GError **error)
{
    const Rows *rows = mirror->rows;
    if (!rows->columns)
        return true;

    if (mirror->policy->matching != MATCH_BY_KEY) {
        g_autofree char *range = find_range_that_was_read(mirror);
        return table_exec(mirror->load, &mirror->read_again, error, SQL_COUNT_WHERE, "live", mirror->live, "condition",
                          range);
    }
    if (rows->count && !apply_count_known(mirror->table, rows, mirror->live, &mirror->read_again, error))
        return false;
    return check_key_stays_unique(mirror, error);
}

/* Whether the counts alone show that no row is gone. */
static bool do_counts_prove_no_delete(const Mirror *mirror)
{
    const TableRecord *record = &mirror->table->record;
    if (record->source_rows == ROWS_UNKNOWN || mirror->policy->asks_before_deleting)
        return false;
    if (record->source_rows - mirror->unread != mirror->read_again)
        return false;
    if (mirror->policy->matching != MATCH_BY_KEY || !mirror->read_again)
        return true;

    /* A new row that has an unread row's key looks like that row read again, and could hide a delete. Only a key that
     * the source enforces rules that out, so one that a transform computes never does. */
    return mirror->search.key_is_unique;
}

/* SQL for a column of the table, in a row of the list. */
static char *find_listed_value(const Mirror *mirror, const char *name)
{
    const Column *column = columns_find(mirror->table->columns, name);
    const char *field = json_text(mirror->search.key, name) ?: json_text(mirror->search.watermarks, name);
    if (field)
        return cast_checked(columns_find(mirror->listed, field), column);

    g_autofree char *scope = sql_quote_literal(json_text(mirror->load->route->scope, name));
    return g_strdup_printf("%s::%s", scope, column->type);
}

/* A list to select the table's columns `names` from the list of unread rows. */
static char *list_values(const Mirror *mirror, const json_t *names)
{
    GString *values = g_string_new(NULL);
    json_each (name, names) {
        g_autofree char *value = find_listed_value(mirror, json_string_value(name));
        g_autofree char *quoted = sql_quote_ident(json_string_value(name));
        sql_append(values, ", ", "%s AS %s", value, quoted);
    }
    return g_string_free(values, false);
}

/* Runs a statement that casts the listed values. One that does not fit its column leaves nothing to go by. */
static bool run_on_list(const Mirror *mirror, const char *sql, GError **error)
{
    g_autoptr(GError) refusal = NULL;
    if (!bisect_try(mirror->load->db, sql, &refusal, error))
        return false;
    if (refusal)
        return read_everything(mirror->table, MIRROR_COMPLETE_READ_NOTICE, error);
    return true;
}

/* A retried batch lists its rows twice, and a crash of the target empties the list. A new plan makes a sound one. */
static bool check_list_length(const Mirror *mirror, GError **error)
{
    int64_t listed;
    if (!table_exec(mirror->load, &listed, error, "SELECT count(*) FROM {{list}}", "list", mirror->list))
        return false;
    if (listed != mirror->unread)
        return fail(error, ERROR_STALE_PLAN, "the list of unchanged rows does not hold what the batches reported");
    return true;
}

/* Makes `differences`, a table of the keys that are not in both the table and the list with the same watermarks. */
static bool compare_keys(const Mirror *mirror, const char *differences, GError **error)
{
    json_auto_t *watermarks = json_array();
    json_auto_t *names = json_copy(mirror->rows->key);
    json_each_member (name, field, mirror->search.watermarks) {
        json_array_append_new(watermarks, json_string(name));
        json_add_text(names, name);
    }

    g_autofree char *values = list_values(mirror, names);
    g_autofree char *key = sql_quote_idents(mirror->rows->key);
    g_autofree char *columns = sql_quote_idents(names);
    g_autofree char *is_late = sql_join_template(watermarks, "t.{{name}} IS DISTINCT FROM l.{{name}}", " OR ");
    g_autofree char *sql = sql_template(SQL_COMPARE_KEYS, "differences", differences, "key", key, "columns", columns,
                                        "table", mirror->load->table, "live", mirror->live, "values", values, "list",
                                        mirror->list, "is_late", *is_late ? is_late : "false");
    if (!run_on_list(mirror, sql, error))
        return false;
    return table_exec(mirror->load, NULL, error, "ANALYZE {{differences}} (_tidemark_held, _tidemark_listed)",
                      "differences", differences);
}

/* A replay must not bring back a row that the source has deleted. */
static bool forget_deleted_letters(const Mirror *mirror, GError **error)
{
    int64_t has_letters;
    if (!table_exec(mirror->load, &has_letters, error, SQL_HAS_LETTERS))
        return false;
    if (!has_letters)
        return true;

    g_autofree char *values = list_values(mirror, mirror->rows->key);
    g_autofree char *letter_key = dead_letters_key_sql(mirror->rows);
    return table_exec(mirror->load, NULL, error, SQL_FORGET_UNLISTED_LETTERS, "values", values, "list", mirror->list,
                      "letter_key", letter_key);
}

/* A key that is both read and listed belongs to two rows of the source. The complete read then says which it is. */
static bool check_no_key_is_read_and_listed(const Mirror *mirror, const char *differences, GError **error)
{
    if (mirror->search.key_is_unique || !mirror->read_again)
        return true;

    g_autofree char *key = sql_quote_idents(mirror->rows->key);
    int64_t unlisted;
    if (!table_exec(mirror->load, &unlisted, error, SQL_COUNT_READ_AND_UNLISTED, "key", key, "rows",
                    mirror->rows->relation, "differences", differences))
        return false;
    if (unlisted != mirror->read_again)
        return read_everything(mirror->table, MIRROR_COMPLETE_READ_NOTICE, error);
    return true;
}

/* Whether the number of rows that earlier runs left out cannot vouch for the listed keys that the table lacks. */
static bool must_explain_each_key(const Mirror *mirror)
{
    return mirror->table->record.source_rows == ROWS_UNKNOWN || mirror->search.watermarks;
}

/* Looks at the keys on both sides, and sets Policy.suspect_count to the number of those that only the table has. */
static bool compare_both_ways(const Mirror *mirror, const char *differences, GError **error)
{
    const TableLoad *load = mirror->load;
    const TableRecord *record = &mirror->table->record;
    if (!compare_keys(mirror, differences, error))
        return false;

    g_autofree char *key = sql_quote_idents(mirror->rows->key);
    g_autofree char *letter_key = dead_letters_key_sql(mirror->rows);
    g_autofree char *sql = sql_template(SQL_TALLY_KEYS, "differences", differences, "owner", load->owner, "key", key,
                                        "letter_key", letter_key);
    json_auto_t *tally = db_get_json(load->db, sql, NULL, error);
    if (!tally)
        return false;

    /* The rows that are on both sides must be as many on each, or else the list has a key twice. */
    int64_t only_held = json_int(tally, "only_held");
    int64_t only_listed = json_int(tally, "only_listed");
    if (record->table_rows - only_held != mirror->unread - only_listed)
        return read_everything(mirror->table, MIRROR_COMPLETE_READ_NOTICE, error);

    /* The table may lack only rows that an earlier run has read and left out. */
    bool lacks_rows = must_explain_each_key(mirror) ? json_int(tally, "unexplained") > 0
                                                    : only_listed > record->source_rows - record->table_rows;
    if (lacks_rows)
        return read_everything(mirror->table, MISMATCH_NOTICE, error);

    mirror->policy->suspect_count = only_held;
    return true;
}

/* As compare_both_ways(), in half the time, for a list in which no key comes twice. The number of keys that only the
 * list has then follows from the counts. */
static bool compare_one_way(const Mirror *mirror, const char *differences, GError **error)
{
    const TableLoad *load = mirror->load;
    const TableRecord *record = &mirror->table->record;
    g_autofree char *key = sql_quote_idents(mirror->rows->key);
    g_autofree char *values = list_values(mirror, mirror->rows->key);
    g_autofree char *same_key = sql_join_template(mirror->rows->key, "t.{{name}} = l.{{name}}", " AND ");
    g_autofree char *sql =
        sql_template(SQL_FIND_UNLISTED_KEYS, "differences", differences, "key", key, "table", load->table, "live",
                     mirror->live, "values", values, "list", mirror->list, "same_key", same_key);
    if (!db_script(load->db, sql, error))
        return false;

    int64_t only_held;
    if (!table_exec(load, &only_held, error, "SELECT count(*) FROM {{differences}}", "differences", differences))
        return false;
    int64_t only_listed = mirror->unread - (record->table_rows - only_held);
    if (only_listed < 0 || only_listed > record->source_rows - record->table_rows)
        return read_everything(mirror->table, MISMATCH_NOTICE, error);

    mirror->policy->suspect_count = only_held;
    return true;
}

/* Sets Policy.suspects to the table's rows whose keys are not in the list. */
static bool search_by_key(const Mirror *mirror, GError **error)
{
    const char *differences = scratch_table_name(mirror->load->session);
    if (mirror->search.key_is_unique && !must_explain_each_key(mirror)) {
        if (!compare_one_way(mirror, differences, error))
            return false;
    } else if (!compare_both_ways(mirror, differences, error)) {
        return false;
    }

    g_autofree char *same_key = sql_join_template(mirror->rows->key, "t.{{name}} = d.{{name}}", " AND ");
    mirror->policy->suspects = sql_template(SQL_IS_UNLISTED, "differences", differences, "same_key", same_key);
    if (!check_no_key_is_read_and_listed(mirror, differences, error))
        return false;
    return forget_deleted_letters(mirror, error);
}

/* Makes `differences`, a table of the hashes that the table's rows within `range` and the list do not have equally
 * often. Sets `*surplus` to how many more rows the table has. */
static bool compare_hashes(const Mirror *mirror, const char *held_hash, const char *listed_hash, const char *range,
                           const char *differences, int64_t *surplus, GError **error)
{
    g_autofree char *sql = sql_template(SQL_COMPARE_HASHES, "differences", differences, "held_hash", held_hash, "table",
                                        mirror->load->table, "live", mirror->live, "range", range, "listed_hash",
                                        listed_hash, "list", mirror->list);
    if (!run_on_list(mirror, sql, error))
        return false;

    g_autofree char *tally_sql = sql_template(SQL_TALLY_HASHES, "differences", differences);
    json_auto_t *tally = db_get_json(mirror->load->db, tally_sql, NULL, error);
    if (!tally)
        return false;
    if (json_flag(tally, "lacks_rows"))
        return read_everything(mirror->table, MIRROR_COMPLETE_READ_NOTICE, error);
    *surplus = json_int(tally, "surplus");
    return true;
}

/* For a table with no key: sets Policy.suspects to the rows whose hashes the table has more often than the list. */
static bool search_by_hash(const Mirror *mirror, GError **error)
{
    const TableLoad *load = mirror->load;

    /* A dead letter has no hash, so no list can show whether the source still has its row. */
    int64_t has_letters;
    if (!table_exec(load, &has_letters, error, SQL_HAS_LETTERS))
        return false;
    if (has_letters)
        return read_everything(mirror->table, MIRROR_COMPLETE_READ_NOTICE, error);

    g_autoptr(GString) columns = g_string_new(NULL);
    json_each (field, load->run->plan->unread_columns) {
        const Column *column = columns_find_field(mirror->rows->columns, json_string_value(field));
        sql_append(columns, ", ", "t.%s", column->value);
    }

    g_autofree char *hash = sql_template(SQL_HASH, "values", columns->str);
    const char *differences = scratch_table_name(load->session);
    if (!compare_hashes(mirror, hash, UNREAD_HASH, "true", differences, &mirror->policy->suspect_count, error))
        return false;

    const char *surplus = scratch_table_name(load->session);
    mirror->policy->suspects = sql_template(SQL_IS_SURPLUS, "surplus", surplus);
    return table_exec(load, NULL, error, SQL_PICK_SURPLUS, "surplus", surplus, "differences", differences, "hash", hash,
                      "live", mirror->live);
}

/* For a table with no key, whose source cannot hash its rows. Equal watermarks on both sides show that no unread row
 * is gone. A difference does not say which row it is, and leads to a complete read. */
static bool search_by_watermark(const Mirror *mirror, GError **error)
{
    const char *name = json_object_iter_key(json_object_iter(mirror->search.watermarks));
    g_autofree char *held_value = sql_quote_ident(name);
    g_autofree char *listed_value = find_listed_value(mirror, name);
    g_autofree char *held_hash = sql_template(SQL_HASH, "values", held_value);
    g_autofree char *listed_hash = sql_template(SQL_HASH, "values", listed_value);

    mirror->policy->suspects = find_range_that_was_read(mirror);
    g_autofree char *is_unread = g_strdup_printf("(%s) IS NOT TRUE", mirror->policy->suspects);
    int64_t surplus = 0;
    if (!compare_hashes(mirror, held_hash, listed_hash, is_unread, scratch_table_name(mirror->load->session), &surplus,
                        error))
        return false;
    if (surplus)
        return read_everything(mirror->table, MIRROR_COMPLETE_READ_NOTICE, error);
    return true;
}

/* Whether the plan's list is one that this route can use. It may have been made for another. */
static bool has_usable_list(const Mirror *mirror)
{
    if (mirror->search.kind == SEARCH_BY_HASH)
        return mirror->load->run->plan->unread_detail == UNREAD_HASHED;

    const json_t *listed = mirror->load->run->plan->unread_columns;
    json_each_member (column, field, mirror->search.key)
        if (!json_has_text(listed, json_string_value(field)))
            return false;
    return mirror->load->run->plan->unread_detail == UNREAD_LISTED;
}

/* Looks for the deleted rows in the list of unread rows. Has the run planned again if it has made no list that serves.
 */
static bool search_list(Mirror *mirror, GError **error)
{
    const TableLoad *load = mirror->load;
    if (mirror->search.kind == SEARCH_NONE)
        return read_everything(mirror->table, MIRROR_COMPLETE_READ_NOTICE, error);
    if (!has_usable_list(mirror))
        return table_take_detour(mirror->table, (Detour){DETOUR_READ, .depth = READ_LIST}, error);

    mirror->list = unread_table(load->session);
    if (!check_list_length(mirror, error))
        return false;
    if (mirror->search.kind == SEARCH_BY_HASH)
        return search_by_hash(mirror, error);

    mirror->listed = columns_of_table(load->db, mirror->list, error);
    if (!mirror->listed)
        return false;
    if (mirror->search.kind == SEARCH_BY_KEY)
        return search_by_key(mirror, error);
    return search_by_watermark(mirror, error);
}

bool mirror_find_deleted(Table *table, const Rows *rows, Policy *policy, GError **error)
{
    const TableLoad *load = table->load;
    TableRecord *record = &table->record;
    if (run_is_complete_read(load->run) || !record->exists)
        return true;

    /* While the table followed deletes, nothing noted which of the source's rows it has had. */
    if (policy->remembers && record->source_rows != ROWS_UNKNOWN && !load->run->range)
        return read_everything(table, "The table no longer follows deletes, so all rows were read once.", error);
    if (!policy->follows_deletes)
        return true;
    if (load->run->plan->unread_detail == UNREAD_IGNORED)
        return read_everything(table, MIRROR_COMPLETE_READ_NOTICE, error);

    g_auto(Mirror) mirror = {
        .load = load,
        .table = table,
        .rows = rows,
        .policy = policy,
        .search = search_choose(load),
        .unread = load->session->outcome->merged->unread,
        .live = table_live_rows_sql(table),
    };
    if (!count_read_again(&mirror, error))
        return false;

    bool is_proven = do_counts_prove_no_delete(&mirror);
    record->next_read = is_proven || record->source_rows == ROWS_UNKNOWN ? READ_COUNT : READ_LIST;
    if (!is_proven || load->run->plan->traits.may_miss_late_rows)
        return search_list(&mirror, error);

    /* With no key, the range that was read again must still be paired, since a row in it may have changed. */
    if (policy->matching != MATCH_BY_KEY && rows->columns)
        policy->suspects = find_range_that_was_read(&mirror);
    return true;
}

/* Sets `*surplus` to how many more rows the table has than a complete read brought. */
static bool count_surplus(const Table *table, const Rows *rows, int64_t *surplus, GError **error)
{
    g_autofree char *live = table_live_rows_sql(table);
    if (!table_exec(table->load, surplus, error, SQL_COUNT_WHERE, "live", live, "condition", "true"))
        return false;
    *surplus -= rows->count - rows->tombstones;
    return true;
}

/* After a complete read: fails if a mirror lacks rows, and lets a table that has exactly the source's rows become one.
 */
static bool check_complete_read(Table *table, const Rows *rows, Policy *policy, GError **error)
{
    /* A rejected row may have left its old version in the table. */
    bool has_all_rows = !rows->rejected;
    int64_t surplus = 0;
    if (table->existed && !count_surplus(table, rows, &surplus, error))
        return false;

    if (policy->follows_deletes && surplus < 0)
        return fail(error, ERROR_DATA,
                    "the table has ended up with %" G_GINT64_FORMAT " rows fewer than the source gave. It may take two "
                    "keys for one, as by their collation, or a trigger or a cascade may remove rows",
                    -surplus);
    if (!policy->may_become_mirror)
        return true;

    if (surplus == 0 && has_all_rows) {
        policy->follows_deletes = true;
        policy->deletes = DELETES_EVERY_RUN;
    } else if (!table->record.exists) {
        json_array_append_new(table->load->session->notices,
                              json_sprintf("%s had other rows first, so rows that leave the source will stay in it. "
                                           "Set into.missing to delete, mark or keep.",
                                           table->load->label));
    }
    return true;
}

bool mirror_conclude(Table *table, const Rows *rows, Policy *policy, GError **error)
{
    const TableLoad *load = table->load;
    TableRecord *record = &table->record;

    /* A range brings rows that the last count did not have. A replay brings only rows that it had. */
    if (load->run->range) {
        if (!record->exists)
            record->standing = policy_find_standing(table);
        if (!load_is_replay(load))
            record->source_rows = ROWS_UNKNOWN;
        return true;
    }

    bool is_checked = run_is_complete_read(load->run) && (policy->follows_deletes || policy->may_become_mirror);
    if (is_checked && !check_complete_read(table, rows, policy, error))
        return false;

    if (run_is_complete_read(load->run) || !policy->follows_deletes)
        record->next_read = READ_COUNT;
    g_clear_pointer(&record->next_notice, g_free);

    if (!policy->follows_deletes) {
        record->source_rows = ROWS_UNKNOWN;
        record->standing = policy_find_standing(table) == STANDING_FOREIGN ? STANDING_FOREIGN : STANDING_UNPROVEN;
        return true;
    }

    record->source_rows = load->session->outcome->merged->unread + read_outcome_count_rows(load->session->outcome);

    /* Marked rows are an archive, which must not go unasked if the setting is removed. */
    record->standing = policy->marks ? STANDING_UNPROVEN : STANDING_MIRROR;
    if (!table->other_writer)
        return true;

    /* The table holds none of the other installation's rows that are not this one's too. */
    return db_exec(load->db, SQL_FORGET_NAMESAKES,
                   DB_ARGS(load->session->installation, load->session->first_name, load->table), error);
}

#include "worker/load/apply/table_traits.h"

#include "common/db/sql.h"
#include "worker/load/apply/table_traits.sql.h"
#include "worker/load/staging/kept_staging.h"

bool table_traits_find(const TableLoad *load, const Names *key, int64_t row_count, TableTraits *traits, GError **error)
{
    json_auto_t *found = db_get_json(load->db, SQL_FIND_TRAITS, DB_ARGS(load->table, key), error);
    if (!found)
        return false;

    /* Hashing a page of the table costs about as much as three looks into its index. So where the rows are more than
     * that, a hash join is no loss, and the planner need not be trusted. */
    enum { PROBES_PER_PAGE = 3, FEW_ROWS = 50 };
    bool can_probe = json_flag(found, "has_key_index") && json_flag(found, "has_sound_statistics");
    bool is_worth_probing = can_probe && row_count <= PROBES_PER_PAGE * json_int(found, "pages");

    /* Few rows can be joined in any way with a small table, and are always worth probing for in a larger one. */
    enum { SMALL_TABLE_PAGES = 16 };
    bool has_few_rows = kept_staging_has_few_rows(load->session, row_count);
    bool is_small = json_int(found, "pages") <= SMALL_TABLE_PAGES;
    if (has_few_rows)
        is_worth_probing = is_small ? json_flag(found, "has_key_index") : can_probe;

    enum { MANY_ROWS = 50000 };
    bool is_mostly_matched = can_probe && row_count >= MANY_ROWS && 2 * row_count >= json_int(found, "rows");

    *traits = (TableTraits){
        .has_key_index = json_flag(found, "has_key_index"),
        .enforces_key = json_flag(found, "enforces_key"),
        .has_other_unique = json_flag(found, "has_other_unique"),
        .refers_to_itself = json_flag(found, "refers_to_itself"),
        .has_delete_actions = json_flag(found, "has_delete_actions"),
        .updates_itself_on_delete = json_flag(found, "updates_itself_on_delete"),
        .updates_itself_on_update = json_flag(found, "updates_itself_on_update"),
        .has_triggers = json_flag(found, "has_triggers"),
        .avoids_loops = row_count > FEW_ROWS && !is_worth_probing,
        .has_few_rows = has_few_rows,
        .needs_loops = has_few_rows && is_worth_probing && !is_small,
        .is_mostly_matched = is_mostly_matched,
    };
    return true;
}

bool table_traits_forbid_joins(Db *db, const TableTraits *traits, bool forbids, GError **error)
{
    if (!traits->avoids_loops && !traits->needs_loops)
        return true;

    const char *pattern = traits->avoids_loops ? SQL_SWITCH_LOOPS : SQL_SWITCH_ALL_BUT_LOOPS;
    g_autofree char *sql = sql_template(pattern, "value", forbids ? "off" : "DEFAULT");
    return db_script(db, sql, error);
}

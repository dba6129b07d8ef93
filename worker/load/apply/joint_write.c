#include "worker/load/apply/joint_write.h"

#include "common/db/sql.h"

void joint_write_clear(JointWrite *joint)
{
    if (joint->steps)
        g_string_free(joint->steps, true);
    json_decref(joint->counts);
}

bool joint_write_is_pending(const JointWrite *joint)
{
    return joint && joint->gather && !joint->counts;
}

void joint_write_add(JointWrite *joint, const char *steps, const TableTraits *traits)
{
    if (!joint->steps)
        joint->steps = g_string_new(NULL);
    sql_append(joint->steps, ",\n", "%s", steps);
    joint->table_count++;
    joint->traits.avoids_loops |= traits->avoids_loops;
    joint->traits.needs_loops |= traits->needs_loops;
}

static bool run_statement(JointWrite *joint, GError **error)
{
    if (joint->table_count == 0) {
        joint->counts = json_array();
        return true;
    }

    g_autoptr(GString) counts = g_string_new(NULL);
    for (int i = 0; i < joint->table_count; i++)
        sql_append(counts, ", ", "(TABLE counts_%d)", i);
    g_autofree char *sql = g_strdup_printf("WITH %s\nSELECT to_json(ARRAY[%s])", joint->steps->str, counts->str);

    if (!table_traits_forbid_joins(joint->db, &joint->traits, true, error))
        return false;
    joint->counts = db_get_json(joint->db, sql, NULL, error);
    joint->has_failed = !joint->counts;
    if (joint->has_failed)
        return false;
    return table_traits_forbid_joins(joint->db, &joint->traits, false, error);
}

bool joint_write_wait(JointWrite *joint, GError **error)
{
    if (!joint->gather(joint->context, error))
        return false;

    /* If one of the other tables has waited too, the statement has run by now. */
    if (joint->counts)
        return true;
    return run_statement(joint, error);
}

void joint_write_note_rewrites(JointWrite *joint, const char *table, int64_t count)
{
    if (!joint)
        return;

    int64_t earlier = json_integer_value(json_object_get(joint->own_rewrites, table));
    json_object_set_new(joint->own_rewrites, table, json_integer(earlier + count));
}

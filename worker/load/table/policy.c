#include "worker/load/table/policy.h"

void policy_clear(Policy *policy)
{
    g_free(policy->notice);
    g_free(policy->suspects);
}

bool policy_merges_versions(const TableLoad *load)
{
    WriteMode mode = load->route->mode;
    return mode != MODE_DEFAULT && mode != MODE_REPLACE && mode != MODE_HISTORY;
}

bool policy_wants_unique_keys(const TableLoad *load)
{
    /* A database at one moment has only one version of each row. */
    return load->run->plan->traits.is_snapshot && !policy_merges_versions(load);
}

bool policy_refuse_sharing(const Table *table, GError **error)
{
    return fail_setting(
        error, "into",
        "has no key, and the collection %s has also written %s, so equal rows of the two cannot be told "
        "apart. Give each an into.scope or a key. If that is this collection's old name, see renamed_from",
        table->other_writer, table->load->label);
}

bool policy_sends_logged_deletes(const TableLoad *load)
{
    return load_writes_back(load) && route_removes_missing(load->route) && !load->collection->two_way;
}

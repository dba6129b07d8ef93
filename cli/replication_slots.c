#include "cli/replication_slots.h"

json_t *replication_slots_list(Invocation *invocation, GError **error)
{
    json_auto_t *listed = invocation_call(invocation, "replication_slot.list", json_object(), error);
    if (!listed)
        return NULL;
    return json_incref(json_get(listed, "slots"));
}

/* Calls replication_slot.review, tells of the slots that it has dropped, and returns a new array of the others. */
static json_t *review(Invocation *invocation, bool measures_all, GError **error)
{
    json_t *params = json_pack("{sb}", "all", measures_all);
    json_auto_t *reviewed = invocation_call(invocation, "replication_slot.review", params, error);
    if (!reviewed)
        return NULL;

    json_each (name, json_get(reviewed, "dropped"))
        fprintf(stderr, "Dropped the replication slot %s, which is no longer used.\n", json_string_value(name));
    return json_incref(json_get(reviewed, "slots"));
}

json_t *replication_slots_measure(Invocation *invocation, GError **error)
{
    json_auto_t *slots = replication_slots_list(invocation, error);
    if (json_array_size(slots) == 0)
        return g_steal_pointer(&slots);

    Cluster *cluster = invocation->cluster;
    if (cluster->is_own && cluster->worker_pids->len == 0 && !cluster_add_workers(cluster, 1, error))
        return NULL;
    return review(invocation, true, error);
}

json_t *replication_slots_list_fresh(Invocation *invocation, GError **error)
{
    if (invocation->cluster->is_own)
        return replication_slots_measure(invocation, error);
    return replication_slots_list(invocation, error);
}

json_t *replication_slots_drop_abandoned(Invocation *invocation, GError **error)
{
    json_t *slots = review(invocation, false, error);
    json_each (slot, slots)
        if (json_flag(slot, "has_just_failed"))
            replication_slots_warn(slot);
    return slots;
}

void replication_slots_warn(const json_t *slot)
{
    if (!json_get(slot, "warning"))
        return;

    fflush(stdout);
    fprintf(stderr, "Warning: %s\n", json_text(slot, "warning"));
    if (json_get(slot, "error")) {
        /* The error quotes the source, which must not be able to move the terminal's cursor. */
        g_autofree char *reason = g_strdelimit(g_strdup(json_text(slot, "error")), "\r\n\033", ' ');
        fprintf(stderr, "  The last try failed: %s\n", reason);
    }

    const char *name = json_text(slot, "name");
    if (json_flag(slot, "is_abandoned"))
        fprintf(stderr,
                "  Tidemark will try again. To do it by hand, run at the source:\n"
                "    SELECT pg_drop_replication_slot('%s'); DROP PUBLICATION IF EXISTS %s;\n"
                "  If the source is gone, run: tidemark replication-slots --forget %s\n",
                name, name, name);
}

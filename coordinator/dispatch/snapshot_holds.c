#include "coordinator/dispatch/snapshot_holds.h"

#include "common/base/clock.h"
#include "common/protocol/wire.h"

enum { TOKEN_OF_LEFT_HOLD = 0 };

typedef struct {
    int64_t token;
    int64_t left_ms; /* when it was left, if its token is TOKEN_OF_LEFT_HOLD */
} Hold;

struct SnapshotHolds {
    GHashTable *by_staging_name; /* of Hold */
};

SnapshotHolds *snapshot_holds_new(void)
{
    SnapshotHolds *holds = g_new(SnapshotHolds, 1);
    holds->by_staging_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return holds;
}

void snapshot_holds_free(SnapshotHolds *holds)
{
    g_hash_table_unref(holds->by_staging_name);
    g_free(holds);
}

void snapshot_holds_keep(SnapshotHolds *holds, const char *staging_name, int64_t token)
{
    Hold *hold = g_new(Hold, 1);
    *hold = (Hold){.token = token};
    g_hash_table_insert(holds->by_staging_name, g_strdup(staging_name), hold);
}

void snapshot_holds_leave(SnapshotHolds *holds, const char *staging_name)
{
    Hold *hold = g_hash_table_lookup(holds->by_staging_name, staging_name);
    if (hold)
        *hold = (Hold){.token = TOKEN_OF_LEFT_HOLD, .left_ms = clock_now_ms()};
}

bool snapshot_holds_release(SnapshotHolds *holds, const char *staging_name)
{
    return g_hash_table_remove(holds->by_staging_name, staging_name);
}

void snapshot_holds_expire(SnapshotHolds *holds, int64_t now_ms)
{
    GHashTableIter entries;
    void *value;
    g_hash_table_iter_init(&entries, holds->by_staging_name);
    while (g_hash_table_iter_next(&entries, NULL, &value)) {
        const Hold *hold = value;
        if (hold->token == TOKEN_OF_LEFT_HOLD && now_ms - hold->left_ms > WIRE_HOLD_ORPHANED_MS)
            g_hash_table_iter_remove(&entries);
    }
}

json_t *snapshot_holds_to_json(const SnapshotHolds *holds)
{
    json_t *tokens = json_object();

    GHashTableIter entries;
    void *staging_name;
    void *value;
    g_hash_table_iter_init(&entries, holds->by_staging_name);
    while (g_hash_table_iter_next(&entries, &staging_name, &value)) {
        const Hold *hold = value;
        json_object_set_new(tokens, staging_name, json_integer(hold->token));
    }
    return tokens;
}

#include "worker/connectors/postgres/log/log_position.h"

static const Member POSITION_MEMBERS[] = {
    {"slot", MEMBER_TEXT(LogPosition, slot), .is_required = true},
    {"position", MEMBER_TEXT(LogPosition, lsn), .is_required = true},
    {"snapshot", MEMBER_TEXT(LogPosition, snapshot)},
    {"era", MEMBER_TEXT(LogPosition, era), .is_required = true},
    {"origin", MEMBER_TEXT(LogPosition, origin), .is_required = true},
    {"members", MEMBER_TEXT(LogPosition, members), .is_required = true},
    {"missed", MEMBER_NAMES(LogPosition, missed_tables), .is_never_null = true},
    {"polls", MEMBER_FLAG(LogPosition, has_polled_tables)},
    {"quiet", MEMBER_FLAG(LogPosition, was_quiet)},
    {},
};
const Codec LOG_POSITION_CODEC = {"a position in the log", sizeof(LogPosition), POSITION_MEMBERS};

LogPosition *log_position_copy(const LogPosition *position)
{
    json_auto_t *encoded = log_position_to_json(position);
    json_auto_t *unshared = json_deep_copy(encoded);
    return log_position_from_json(unshared, NULL);
}

uint64_t lsn_parse(const char *text)
{
    char *slash;
    uint64_t high = g_ascii_strtoull(text, &slash, 16);
    if (*slash != '/')
        return 0;
    return high << 32 | g_ascii_strtoull(slash + 1, NULL, 16);
}

char *lsn_format(uint64_t lsn)
{
    return g_strdup_printf("%X/%X", (uint32_t)(lsn >> 32), (uint32_t)lsn);
}

XidSnapshot xid_snapshot_parse(const char *text)
{
    enum { PART_XMIN, PART_XMAX };

    XidSnapshot snapshot = {.open_xids = g_array_new(false, false, sizeof(uint64_t))};
    g_auto(GStrv) parts = g_strsplit_set(text, ":,", -1);
    for (int i = 0; parts[i]; i++) {
        uint64_t xid = g_ascii_strtoull(parts[i], NULL, 10);
        if (i == PART_XMIN)
            snapshot.first_open_xid = xid;
        else if (i == PART_XMAX)
            snapshot.next_xid = xid;
        else if (*parts[i])
            g_array_append_val(snapshot.open_xids, xid);
    }
    return snapshot;
}

void xid_snapshot_clear(XidSnapshot *snapshot)
{
    g_clear_pointer(&snapshot->open_xids, g_array_unref);
}

static int compare_xids(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a;
    uint64_t right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

bool xid_snapshot_sees(const XidSnapshot *snapshot, uint32_t xid)
{
    /* A slot keeps the server from giving out 2^31 ids beyond any that it has yet to decode. */
    int32_t distance = (int32_t)(xid - (uint32_t)snapshot->next_xid);
    if (distance >= 0)
        return false;

    uint64_t whole_xid = snapshot->next_xid + (uint64_t)(int64_t)distance;
    return !g_array_binary_search(snapshot->open_xids, &whole_xid, compare_xids, NULL);
}

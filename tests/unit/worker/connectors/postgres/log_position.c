/* LSNs, snapshots, and the position that a checkpoint keeps. */
#include "worker/connectors/postgres/log/log_position.h"

#include "tests/unit/unit.h"

static const struct {
    const char *text;
    uint64_t lsn;
} LSNS[] = {
    {"0/0", 0},
    {"16/B374D848", UINT64_C(0x16B374D848)},
    {"1/2", UINT64_C(0x100000002)},
    {"FFFFFFFF/FFFFFFFF", UINT64_MAX},
};

TEST_EACH(an_lsn_is_spelled_as_the_server_does, LSNS)
{
    ck_assert_uint_eq(lsn_parse(row->text), row->lsn);
    assert_made(lsn_format(row->lsn), row->text);
}

TEST(a_text_that_is_no_lsn_gives_zero)
{
    ck_assert_uint_eq(lsn_parse(""), 0);
    ck_assert_uint_eq(lsn_parse("16"), 0);
}

static const struct {
    const char *snapshot;
    uint32_t xid;
    bool is_seen;
} SIGHTS[] = {
    {"10:20:10,14,15", 9, true},
    {"10:20:10,14,15", 10, false},
    {"10:20:10,14,15", 13, true},
    {"10:20:10,14,15", 15, false},
    {"10:20:10,14,15", 19, true},
    {"10:20:10,14,15", 20, false},
    {"10:20:10,14,15", 21, false},
    {"20:20:", 19, true},
    {"20:20:", 20, false},

    /* The low 32 bits wrap around at 4294967296: within the snapshot, and then just after it. */
    {"4294967290:4294967306:4294967290,4294967300", 4294967289, true},
    {"4294967290:4294967306:4294967290,4294967300", 4294967290, false},
    {"4294967290:4294967306:4294967290,4294967300", 3, true},
    {"4294967290:4294967306:4294967290,4294967300", 4, false},
    {"4294967290:4294967306:4294967290,4294967300", 10, false},
    {"4294967290:4294967290:", 3, false},
};

TEST_EACH(a_snapshot_sees_the_transactions_that_had_ended, SIGHTS)
{
    g_auto(XidSnapshot) snapshot = xid_snapshot_parse(row->snapshot);
    ck_assert_int_eq(xid_snapshot_sees(&snapshot, row->xid), row->is_seen);
}

TEST(a_copy_of_a_position_has_all_of_it_and_shares_nothing)
{
    const char *text = "{'slot': 's', 'position': '0/10', 'snapshot': '5:5:', 'era': 'e', 'origin': 'o', "
                       "'members': 'm', 'missed': ['7']}";
    json_auto_t *stored = json_of(text);
    g_autoptr(LogPosition) position = log_position_from_json(stored, NULL);
    g_autoptr(LogPosition) copy = log_position_copy(position);
    json_add_text(position->missed_tables, "8");

    json_auto_t *encoded = log_position_to_json(copy);
    assert_json(encoded, text);
}

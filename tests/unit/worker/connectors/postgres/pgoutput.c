/* The messages of PostgreSQL's log, whole and broken. */
#include "worker/connectors/postgres/log/pgoutput.h"

#include "tests/unit/unit.h"

#define MESSAGE(bytes)                                                                                                 \
    {                                                                                                                  \
        .data = (bytes), .size = sizeof(bytes) - 1                                                                     \
    }

/* Parts of the messages about table 16402, which has the columns id and note. Escapes are octal. */
#define TABLE "\0\0\100\022"
#define ROW(id, note) "\0\2" id note
#define TEXT(length, text) "t\0\0\0" length text
#define COLUMNS "\0\2\1id\0\0\0\0\027\377\377\377\377\0note\0\0\0\0\031\377\377\377\377"

enum { TABLE_ID = 16402, WIDTH = 2 };
static const char MALFORMED[] = "the server sent a malformed message from its log";

static const PgoutputMessage BEGIN = MESSAGE("B\0\0\0\1\0\0\0\2\0\0\0\0\0\0\0\3\377\377\377\376");
static const PgoutputMessage RELATION = MESSAGE("R" TABLE "public\0t\0d" COLUMNS);
static const PgoutputMessage FULL_RELATION = MESSAGE("R" TABLE "public\0t\0f" COLUMNS);
static const PgoutputMessage TRUNCATE = MESSAGE("T\0\0\0\2\1" TABLE "\377\0\0\1");

/* Parses a message of any kind. */
static bool parse(PgoutputMessage message, GError **error)
{
    if (pgoutput_kind(message) == PGOUTPUT_BEGIN)
        return pgoutput_parse_begin(message, &(PgoutputBegin){0}, error);
    if (pgoutput_kind(message) == PGOUTPUT_RELATION) {
        g_autoptr(PgoutputRelation) relation = pgoutput_parse_relation(message, error);
        return relation != NULL;
    }
    if (pgoutput_kind(message) == PGOUTPUT_TRUNCATE) {
        g_autoptr(GArray) ids = pgoutput_parse_truncate(message, error);
        return ids != NULL;
    }

    PgoutputValue old_row[WIDTH], new_row[WIDTH];
    return pgoutput_parse_change(message, WIDTH, &(PgoutputChange){.old_row = old_row, .new_row = new_row}, error);
}

/* Each part is copied, so that the sanitizer sees a read past its end. */
static void assert_no_part_parses(PgoutputMessage message)
{
    for (size_t size = 1; size < message.size; size++) {
        g_autofree char *part = g_memdup2(message.data, size);
        g_autoptr(GError) error = NULL;
        ck_assert(!parse((PgoutputMessage){.data = part, .size = size}, &error));
        assert_error(error, ERROR_PERMANENT, MALFORMED);
    }
}

TEST(a_begin_has_its_commit_and_its_transaction)
{
    PgoutputBegin begin;
    ck_assert(pgoutput_parse_begin(BEGIN, &begin, NULL));
    ck_assert_uint_eq(begin.commit_lsn, UINT64_C(0x100000002));
    ck_assert_int_eq(begin.committed_at_us, INT64_C(946684800000003));
    ck_assert_uint_eq(begin.xid, UINT32_MAX - 1);
    assert_no_part_parses(BEGIN);
}

TEST(a_relation_has_its_columns_and_its_identity)
{
    g_autoptr(PgoutputRelation) relation = pgoutput_parse_relation(RELATION, NULL);
    ck_assert_uint_eq(relation->id, TABLE_ID);
    ck_assert(!relation->sends_whole_row);
    assert_json(relation->columns, "['id', 'note']");
    assert_json(relation->identity, "['id']");
    assert_no_part_parses(RELATION);

    g_autoptr(PgoutputRelation) again = pgoutput_parse_relation(RELATION, NULL);
    g_autoptr(PgoutputRelation) full = pgoutput_parse_relation(FULL_RELATION, NULL);
    ck_assert(full->sends_whole_row);
    ck_assert(pgoutput_relation_equal(relation, again));
    ck_assert(!pgoutput_relation_equal(relation, full));
}

TEST(a_truncate_names_its_tables)
{
    g_autoptr(GArray) ids = pgoutput_parse_truncate(TRUNCATE, NULL);
    ck_assert_uint_eq(ids->len, 2);
    ck_assert_uint_eq(g_array_index(ids, uint32_t, 0), TABLE_ID);
    ck_assert_uint_eq(g_array_index(ids, uint32_t, 1), 0xFF000001);
    assert_no_part_parses(TRUNCATE);
}

/* Returns a new text with the row's values between brackets. */
static char *spell_row(const PgoutputValue *row)
{
    GString *text = g_string_new(NULL);
    for (int i = 0; i < WIDTH; i++) {
        if (row[i].kind == VALUE_TEXT)
            g_string_append_printf(text, "[%.*s]", (int)row[i].size, row[i].text);
        else
            g_string_append(text, row[i].kind == VALUE_NULL ? "[null]" : "[unchanged]");
    }
    return g_string_free(text, false);
}

static const struct {
    PgoutputMessage message;
    const char *old_row;
    const char *new_row;
} CHANGES[] = {
    {MESSAGE("I" TABLE "N" ROW(TEXT("\1", "7"), TEXT("\3", "a\tb"))), NULL, "[7][a\tb]"},
    {MESSAGE("I" TABLE "N" ROW(TEXT("\0", ""), "n")), NULL, "[][null]"},
    {MESSAGE("U" TABLE "N" ROW(TEXT("\1", "7"), "u")), NULL, "[7][unchanged]"},
    {MESSAGE("U" TABLE "K" ROW(TEXT("\1", "7"), "n") "N" ROW(TEXT("\1", "8"), "u")), "[7][null]", "[8][unchanged]"},
    {MESSAGE("U" TABLE "O" ROW("n", TEXT("\1", "a")) "N" ROW("n", TEXT("\1", "b"))), "[null][a]", "[null][b]"},
    {MESSAGE("D" TABLE "K" ROW(TEXT("\1", "7"), "n")), "[7][null]", NULL},
    {MESSAGE("D" TABLE "O" ROW(TEXT("\1", "7"), TEXT("\1", "a"))), "[7][a]", NULL},
};

TEST_EACH(a_change_has_its_table_and_its_rows, CHANGES)
{
    uint32_t id;
    ck_assert(pgoutput_parse_table_id(row->message, &id, NULL));
    ck_assert_uint_eq(id, TABLE_ID);

    PgoutputValue old_row[WIDTH], new_row[WIDTH];
    PgoutputChange change = {.old_row = old_row, .new_row = new_row};
    ck_assert(pgoutput_parse_change(row->message, WIDTH, &change, NULL));
    assert_made(change.has_old_row ? spell_row(old_row) : NULL, row->old_row);
    assert_made(change.has_new_row ? spell_row(new_row) : NULL, row->new_row);
    assert_no_part_parses(row->message);
}

static const PgoutputMessage BROKEN[] = {
    MESSAGE("I" TABLE "N\0\1n"),                          /* too few values */
    MESSAGE("I" TABLE "N\0\3nnn"),                        /* too many */
    MESSAGE("I" TABLE "N" ROW("n", "b\0\0\0\0")),         /* a binary value, which was not asked for */
    MESSAGE("I" TABLE "N" ROW("n", "t\377\377\377\377")), /* a length past the end */
    MESSAGE("I" TABLE "X" ROW("n", "n")),
    MESSAGE("D" TABLE "N" ROW("n", "n")),
    MESSAGE("U" TABLE "K" ROW("n", "n") "K" ROW("n", "n")),
    MESSAGE("T\377\377\377\377\0" TABLE),
};

TEST_EACH(a_malformed_message_is_refused, BROKEN)
{
    g_autoptr(GError) error = NULL;
    ck_assert(!parse(*row, &error));
    assert_error(error, ERROR_PERMANENT, MALFORMED);
}

#include "worker/connectors/postgres/log/pgoutput.h"

#include "tests/fuzz/fuzz.h"

enum { MAX_WIDTH = 4 };

static void check_row(PgoutputMessage message, const PgoutputValue *row, size_t width)
{
    for (size_t i = 0; i < width; i++)
        if (row[i].kind == VALUE_TEXT)
            g_assert(row[i].text > message.data && row[i].text + row[i].size <= message.data + message.size);
}

static void parse_change(PgoutputMessage message, size_t width)
{
    g_autofree PgoutputValue *old_row = g_new(PgoutputValue, width);
    g_autofree PgoutputValue *new_row = g_new(PgoutputValue, width);
    PgoutputChange change = {.old_row = old_row, .new_row = new_row};
    if (!pgoutput_parse_change(message, width, &change, NULL))
        return;

    g_assert(change.has_old_row || change.has_new_row);
    if (change.has_old_row)
        check_row(message, old_row, width);
    if (change.has_new_row)
        check_row(message, new_row, width);
}

/* Each input is tried as every kind of message. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    PgoutputMessage message = {.data = (const char *)data, .size = size};

    pgoutput_parse_begin(message, &(PgoutputBegin){0}, NULL);
    pgoutput_parse_table_id(message, &(uint32_t){0}, NULL);
    for (size_t width = 0; width <= MAX_WIDTH; width++)
        parse_change(message, width);

    g_autoptr(PgoutputRelation) relation = pgoutput_parse_relation(message, NULL);
    g_assert(!relation || pgoutput_relation_equal(relation, relation));
    g_autoptr(GArray) ids = pgoutput_parse_truncate(message, NULL);
    g_assert(!ids || ids->len * sizeof(uint32_t) < size);
    return 0;
}

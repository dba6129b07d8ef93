#include "worker/connectors/postgres/log/pgoutput.h"

#include <string.h>

/* PostgreSQL counts time from the start of the year 2000. */
static const int64_t POSTGRES_EPOCH_US = INT64_C(946684800) * G_USEC_PER_SEC;

enum {
    IDENTITY_FULL = 'f',
    COLUMN_IS_IDENTITY = 1, /* a bit of a column's flags */

    /* What stands before a row. */
    OLD_IDENTITY = 'K',
    OLD_ROW = 'O',
    NEW_ROW = 'N',
};

/* The rest of a message. Reading past its end gives zeros and spoils the cursor, so one check at the end will do. */
typedef struct {
    const char *next;
    const char *end;
    bool is_spoiled;
} Cursor;

static Cursor cursor_after_kind(PgoutputMessage message)
{
    return (Cursor){.next = message.data + 1, .end = message.data + message.size};
}

/* Returns the next `size` bytes, or NULL if there are fewer. */
static const char *take_bytes(Cursor *cursor, size_t size)
{
    if (size > (size_t)(cursor->end - cursor->next)) {
        cursor->is_spoiled = true;
        return NULL;
    }

    const char *bytes = cursor->next;
    cursor->next += size;
    return bytes;
}

/* Takes a big-endian integer of `size` bytes. */
static uint64_t take_integer(Cursor *cursor, size_t size)
{
    const char *bytes = take_bytes(cursor, size);
    if (!bytes)
        return 0;

    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | (unsigned char)bytes[i];
    return value;
}

/* Takes a text that ends in a NUL. */
static const char *take_string(Cursor *cursor)
{
    size_t length = strnlen(cursor->next, (size_t)(cursor->end - cursor->next));
    return take_bytes(cursor, length + 1) ?: "";
}

static bool check_cursor(const Cursor *cursor, GError **error)
{
    if (cursor->is_spoiled)
        return fail(error, ERROR_PERMANENT, "the server sent a malformed message from its log");
    return true;
}

bool pgoutput_parse_begin(PgoutputMessage message, PgoutputBegin *begin, GError **error)
{
    Cursor cursor = cursor_after_kind(message);
    begin->commit_lsn = take_integer(&cursor, sizeof(uint64_t));
    begin->committed_at_us = (int64_t)(take_integer(&cursor, sizeof(int64_t)) + (uint64_t)POSTGRES_EPOCH_US);
    begin->xid = (uint32_t)take_integer(&cursor, sizeof(uint32_t));
    return check_cursor(&cursor, error);
}

void pgoutput_relation_free(PgoutputRelation *relation)
{
    json_decref(relation->columns);
    json_decref(relation->types);
    json_decref(relation->identity);
    g_free(relation);
}

static void take_column(Cursor *cursor, PgoutputRelation *relation)
{
    uint64_t flags = take_integer(cursor, sizeof(uint8_t));
    const char *name = take_string(cursor);
    uint64_t type = take_integer(cursor, sizeof(uint32_t));
    take_bytes(cursor, sizeof(int32_t)); /* the type's modifier */

    json_array_append_new(relation->columns, json_string_nocheck(name));
    json_array_append_new(relation->types, json_integer((json_int_t)type));
    if (flags & COLUMN_IS_IDENTITY)
        json_array_append_new(relation->identity, json_string_nocheck(name));
}

PgoutputRelation *pgoutput_parse_relation(PgoutputMessage message, GError **error)
{
    g_autoptr(PgoutputRelation) relation = g_new(PgoutputRelation, 1);
    *relation = (PgoutputRelation){.columns = json_array(), .types = json_array(), .identity = json_array()};

    Cursor cursor = cursor_after_kind(message);
    relation->id = (uint32_t)take_integer(&cursor, sizeof(uint32_t));
    take_string(&cursor); /* the schema's name */
    take_string(&cursor); /* the table's name */
    relation->sends_whole_row = take_integer(&cursor, sizeof(uint8_t)) == IDENTITY_FULL;

    uint64_t column_count = take_integer(&cursor, sizeof(uint16_t));
    for (uint64_t i = 0; i < column_count && !cursor.is_spoiled; i++)
        take_column(&cursor, relation);

    if (!check_cursor(&cursor, error))
        return NULL;
    return g_steal_pointer(&relation);
}

bool pgoutput_relation_equal(const PgoutputRelation *a, const PgoutputRelation *b)
{
    return a->id == b->id && a->sends_whole_row == b->sends_whole_row && json_equal(a->columns, b->columns) &&
           json_equal(a->types, b->types) && json_equal(a->identity, b->identity);
}

GArray *pgoutput_parse_truncate(PgoutputMessage message, GError **error)
{
    Cursor cursor = cursor_after_kind(message);
    uint64_t table_count = take_integer(&cursor, sizeof(uint32_t));
    take_bytes(&cursor, sizeof(uint8_t)); /* the statement's options */

    g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint32_t));
    for (uint64_t i = 0; i < table_count && !cursor.is_spoiled; i++) {
        uint32_t id = (uint32_t)take_integer(&cursor, sizeof(uint32_t));
        g_array_append_val(ids, id);
    }

    if (!check_cursor(&cursor, error))
        return NULL;
    return g_steal_pointer(&ids);
}

bool pgoutput_parse_table_id(PgoutputMessage message, uint32_t *id, GError **error)
{
    Cursor cursor = cursor_after_kind(message);
    *id = (uint32_t)take_integer(&cursor, sizeof(uint32_t));
    return check_cursor(&cursor, error);
}

static void take_row(Cursor *cursor, size_t column_count, PgoutputValue *row)
{
    if (take_integer(cursor, sizeof(uint16_t)) != column_count)
        cursor->is_spoiled = true;

    for (size_t i = 0; i < column_count && !cursor->is_spoiled; i++) {
        PgoutputValue *value = &row[i];
        *value = (PgoutputValue){.kind = (PgoutputValueKind)take_integer(cursor, sizeof(uint8_t))};

        if (value->kind == VALUE_TEXT) {
            value->size = (uint32_t)take_integer(cursor, sizeof(uint32_t));
            value->text = take_bytes(cursor, value->size);
        } else if (value->kind != VALUE_NULL && value->kind != VALUE_UNCHANGED) {
            cursor->is_spoiled = true;
        }
    }
}

bool pgoutput_parse_change(PgoutputMessage message, size_t column_count, PgoutputChange *change, GError **error)
{
    Cursor cursor = cursor_after_kind(message);
    take_bytes(&cursor, sizeof(uint32_t)); /* the table's oid */

    uint64_t tag = take_integer(&cursor, sizeof(uint8_t));
    change->has_old_row = tag == OLD_IDENTITY || tag == OLD_ROW;
    change->has_new_row = pgoutput_kind(message) != PGOUTPUT_DELETE;
    if (change->has_old_row)
        take_row(&cursor, column_count, change->old_row);
    if (change->has_old_row && change->has_new_row)
        tag = take_integer(&cursor, sizeof(uint8_t));

    bool has_its_row = change->has_new_row ? tag == NEW_ROW : change->has_old_row;
    if (!has_its_row)
        cursor.is_spoiled = true;
    if (change->has_new_row)
        take_row(&cursor, column_count, change->new_row);
    return check_cursor(&cursor, error);
}

/* Parses the messages of pgoutput, PostgreSQL's own decoder of its log, in version 1 of their protocol.
 *
 * The manual describes them in "Logical Replication Message Formats". Transactions come whole, in the order of their
 * commits:
 *
 *     Begin, Relation 16402, Insert into 16402, Update of 16402, Commit, Begin, Delete from 16402, Commit
 *
 * A Relation message lists the columns that a table had at that point, and comes before its first change and again
 * whenever they may have changed. Each function here fails with ERROR_PERMANENT if its message is malformed. */
#pragma once

#include "common/base/codec.h"

/* The first byte of a message. Those that are not listed carry nothing that a copy needs. */
typedef enum {
    PGOUTPUT_BEGIN = 'B',
    PGOUTPUT_RELATION = 'R',
    PGOUTPUT_INSERT = 'I',
    PGOUTPUT_UPDATE = 'U',
    PGOUTPUT_DELETE = 'D',
    PGOUTPUT_TRUNCATE = 'T',
} PgoutputKind;

/* One whole message, which has at least one byte. It is borrowed. */
typedef struct {
    const char *data;
    size_t size;
} PgoutputMessage;

static inline PgoutputKind pgoutput_kind(PgoutputMessage message)
{
    return (PgoutputKind)message.data[0];
}

typedef struct {
    uint64_t commit_lsn;     /* where the transaction's commit record starts */
    int64_t committed_at_us; /* since 1970, by the server's clock */
    uint32_t xid;
} PgoutputBegin;

bool pgoutput_parse_begin(PgoutputMessage message, PgoutputBegin *begin, GError **error);

typedef struct {
    uint32_t id;          /* the table's oid */
    bool sends_whole_row; /* its replica identity is FULL */
    Names *columns;       /* in the order of a row's values */
    json_t *types;        /* the oid of each column's type */
    Names *identity;      /* the columns that an old row has values for */
} PgoutputRelation;

PgoutputRelation *pgoutput_parse_relation(PgoutputMessage message, GError **error);
void pgoutput_relation_free(PgoutputRelation *relation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgoutputRelation, pgoutput_relation_free)

/* Whether two Relation messages say the same. */
bool pgoutput_relation_equal(const PgoutputRelation *a, const PgoutputRelation *b);

/* Returns a new array of the uint32_t oids of the tables that a Truncate message names. */
GArray *pgoutput_parse_truncate(PgoutputMessage message, GError **error);

/* Sets `*id` to the oid of the table that an Insert, an Update or a Delete is about. */
bool pgoutput_parse_table_id(PgoutputMessage message, uint32_t *id, GError **error);

typedef enum {
    VALUE_NULL = 'n',
    VALUE_UNCHANGED = 'u', /* a value that is stored apart from its row, and that an update has left alone */
    VALUE_TEXT = 't',
} PgoutputValueKind;

typedef struct {
    PgoutputValueKind kind;
    uint32_t size;
    const char *text; /* in the message, with no NUL after it */
} PgoutputValue;

/* An Insert has a new row, and a Delete an old one. An Update has a new row, and an old one too if its table sends
 * whole rows or if the identity has changed. */
typedef struct {
    PgoutputValue *old_row; /* the caller gives each of the two rows room for all columns */
    PgoutputValue *new_row;
    bool has_old_row;
    bool has_new_row;
} PgoutputChange;

/* Fills in `change` from an Insert, an Update or a Delete, whose rows must have `column_count` values. */
bool pgoutput_parse_change(PgoutputMessage message, size_t column_count, PgoutputChange *change, GError **error);

/* Logical types: what a schema says that an integer, a string or some bytes stand for.
 *
 * Avro, Kafka Connect and Debezium each have their own names for much the same things. The integer 19753 is the date
 * 2024-01-31 under Avro's `date`, Connect's `org.apache.kafka.connect.data.Date` and `io.debezium.time.Date` alike.
 * This module knows all of those names, and adds such a value to a tree in PostgreSQL's spelling.
 *
 * Each function here that takes a LogicalType also takes NULL, for a value that stands for itself. */
#pragma once

#include "worker/format/datum/datum.h"

/* What a value is written as. */
typedef enum { WRITTEN_INTEGER, WRITTEN_STRING, WRITTEN_BYTES, WRITTEN_RECORD } WrittenAs;

typedef struct {
    const char *name;
    WrittenAs written_as;
    JsonKind kind;
    int digits;          /* of a time that is written as an integer: 3 if it counts milliseconds, and so on */
    bool has_infinities; /* some numbers stand for PostgreSQL's infinity and -infinity */
} LogicalType;

/* Returns the type of this name for values that are written so, or NULL. `name` may be NULL. */
const LogicalType *logical_type_find(const char *name, WrittenAs written_as);

/* The kind that values of a logical type get, which is for a null in their place. `type` must not be NULL. */
JsonKind logical_type_kind(const LogicalType *type);

void logical_type_add_integer(DatumTree *tree, const LogicalType *type, int64_t value);
void logical_type_add_string(DatumTree *tree, const LogicalType *type, const char *text, size_t size);

/* `scale` is for a decimal. The bytes of a uuid must be 16, and those of a duration 12. */
void logical_type_add_bytes(DatumTree *tree, const LogicalType *type, int64_t scale, const uint8_t *bytes, size_t size);

/* Puts one scalar in place of the record at `index`, which has just been closed, if its type makes it one. */
void logical_type_finish_record(DatumTree *tree, const LogicalType *type, unsigned index);

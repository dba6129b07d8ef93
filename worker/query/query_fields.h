/* How SQL reads each field of the rows that a live query is applied to.
 *
 * The rows are either typed columns, at a PostgreSQL source or in a copy of another source's rows, or they are JSON
 * records in a jsonb column called `record`. select.h builds the same statement over both. */
#pragma once

#include "common/protocol/plan.h"
#include "worker/query/query.h"

typedef struct {
    char *name;
    char *sql;  /* for its value */
    char *type; /* of that value. With NULL the value is jsonb, and each one is judged as what it is */
} QueryField;

/* Returns a new list of QueryField for the columns of a stream in a COPY format. */
GPtrArray *query_fields_of_columns(const Query *query, const Stream *stream);

/* Returns a new list of QueryField for a stream of JSON records. `inferred_types` is {field: type} for every field that
 * they have had. Before they have been read, pass NULL: the list then has only the fields that the query names, and
 * only those that are declared have a type. */
GPtrArray *query_fields_of_records(const Query *query, const Stream *stream, const json_t *inferred_types);

/* Returns NULL if the list has no field of that name. */
const QueryField *query_fields_find(const GPtrArray *fields, const char *name);

/* The type that the settings, or else the source, declare for a field of JSON records. NULL if neither does. */
const char *query_fields_declared_type(const Query *query, const Stream *stream, const char *name);

/* The first of a column's types that every PostgreSQL has. For a type that only the source knows, that is text. */
const char *query_fields_built_in_type(const SourceColumn *column);

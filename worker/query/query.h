/* A live query: which rows a client wants, and what it wants of them.
 *
 * It is parsed from the parameters of a query.* method. A connector may then answer all of it, or only narrow its read
 * by some of the conditions, and worker/task/query_local.h does the rest. The same query gives the same answer wherever
 * it is applied: text is compared by its bytes, and floats are summed as decimals.
 *
 * A client may know a field by another name than the source does, through the setting `live.fields`. Below, a `name` is
 * always the client's, and a `field` the source's. */
#pragma once

#include "common/base/codec.h"
#include "common/config/connector_spec.h"

/* A field that the result has, or is grouped by. */
typedef struct {
    char *name;
    char *field;
} QueryColumn;

typedef struct {
    char *field;
    char *comparison; /* as in SQL: =, !=, <, <=, >, >=, "is null" or "is not null" */
    char *value;      /* NULL for the last two */
    char *phrase;     /* describes the condition in an explanation, as "where id > 7" */
} QueryCondition;

typedef struct {
    char *name;     /* of its column in the result, as sum_price */
    char *function; /* as in SQL: count, sum, min or max */
    char *field;    /* NULL for count */
} QueryMeasure;

/* One part of the order. In a grouped query, `name` and `field` are both the name of a column of the result. */
typedef struct {
    char *name;
    char *field;
    bool is_descending;
} QueryOrder;

typedef struct Query {
    GPtrArray *select;   /* of QueryColumn */
    GPtrArray *where;    /* of QueryCondition, all of which must hold */
    GPtrArray *group;    /* of QueryColumn */
    GPtrArray *measures; /* of QueryMeasure */
    GPtrArray *order;    /* of QueryOrder */
    bool has_limit;
    int64_t limit;

    bool is_grouped;       /* the result has `group` and `measures`, in one row for each group */
    bool wants_all_fields; /* the result has every field, in place of `select` */
    bool only_exists;      /* the client asks only whether there is a row */
    bool allows_pushdown;  /* the source may be given any part of this query */

    Names *named_fields;    /* every field that the lists above name */
    json_t *declared_types; /* {field: PostgreSQL type}, from the settings */
} Query;

/* Parses the parameters of a method. `settings` are those of the live read, and `live_fields` is the setting
 * `live.fields` or NULL. Fails with ERROR_CONFIG for a name that is unknown, or a condition that is incomplete. */
Query *query_parse(const json_t *params, const json_t *settings, const json_t *live_fields, GError **error);

void query_free(Query *query);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Query, query_free)

/* What a connector must be able to do, beside reading, to answer the query: CAN_COUNT or CAN_EVALUATE. A query for
 * plain rows needs nothing more, and gives 0. */
Capability query_needed_capability(const Query *query);

/* Returns the query as an installed connector is given it; see docs/connector-protocol.md. The order and the limit are
 * left out unless `with_order`. */
json_t *query_describe(const Query *query, bool with_order);

/* Returns a new list with a phrase for each step of the query, for an explanation. */
Names *query_list_steps(const Query *query);

/* Building SQL text, where a parameter cannot stand: names, and whole clauses.
 *
 * Every name and value from outside goes through one of the two quoting functions. All results are
 * newly allocated. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* PostgreSQL cuts longer names, with no more than a notice. */
enum { SQL_MAX_NAME_BYTES = 63 };

/* Reserved: no column of a user's may begin with it. */
#define SQL_OWN_PREFIX "_tidemark_"

/* Whether a table could have a user's column of exactly this name. */
bool sql_is_column_name(const char *name);

char *sql_quote_ident(const char *name);
char *sql_quote_literal(const char *value);

/* `pattern` once for each of `names`, with {{name}} filled in, joined by `separator`. */
char *sql_join_template(const json_t *names, const char *pattern, const char *separator);

/* Quoted `names`, with commas between. */
char *sql_quote_idents(const json_t *names);

/* Replaces each {{key}} in `pattern`, given pairs of key and SQL text. What is put in is not
 * searched again. */
#define sql_template(pattern, ...) sql_template_pairs((pattern), (const char *const[]){__VA_ARGS__, NULL})
char *sql_template_pairs(const char *pattern, const char *const *pairs);

/* Appends to a list, with `separator` first unless the list is empty. */
void sql_append(GString *list, const char *separator, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Splits `schema.table` or `table` as a user wrote it, keeping the letter case. A part that has a dot
 * in it stands in double quotes. `*schema` is NULL where none is given. */
bool sql_split_table(const char *text, char **schema, char **table);

/* The last part of the name, which may be qualified, that begins at a `position` in `statement`. It is unquoted, or
 * else in lower case. Positions count characters from 1, as in PostgreSQL's errors. NULL if no name begins there. */
char *sql_name_at(const char *statement, int64_t position);

/* As much of `name` as leaves room for a short hash of `whole`, and that. */
char *sql_name_with_hash(const char *name, const char *whole);

static inline const char *sql_boolean(bool value)
{
    return value ? "true" : "false";
}

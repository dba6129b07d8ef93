/* Builds SQL text for the places where a parameter cannot stand: names, and whole clauses.
 *
 * Every name and every value from outside must go through sql_quote_ident() or sql_quote_literal(). The caller frees
 * every `char *` that is returned. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* PostgreSQL cuts longer names, with no more than a notice. */
enum { SQL_MAX_NAME_BYTES = 63 };

/* Begins the names of the columns that Tidemark adds for itself. No column of a user's may begin with it. */
#define SQL_OWN_PREFIX "_tidemark_"

/* Whether a table could have a user's column of exactly this name. It cannot if the name is empty or too long, is that
 * of a system column such as ctid, or begins with SQL_OWN_PREFIX. */
bool sql_is_column_name(const char *name);

/* Returns `name` in double quotes, for use as an identifier. Its letter case is kept. */
char *sql_quote_ident(const char *name);

/* Returns `value` as a string constant. */
char *sql_quote_literal(const char *value);

/* Quotes each of the array `names`, and joins them with commas: "id", "name". */
char *sql_quote_idents(const json_t *names);

/* Writes `pattern` once for each of the array `names`, with the quoted name in place of {{name}}, and joins the results
 * with `separator`. The pattern `t.{{name}} IS NULL` and the separator ` OR ` give `t."a" IS NULL OR t."b" IS NULL`. */
char *sql_join_template(const json_t *names, const char *pattern, const char *separator);

/* Replaces each {{key}} in `pattern`. The further arguments are pairs of a key and the SQL text to put in its place:
 *
 *     sql_template("DELETE FROM {{table}} WHERE {{condition}}", "table", quoted_table, "condition", "true")
 *
 * The text is put in as it is, and is not searched for further keys. A key that has no pair aborts the program. */
#define sql_template(pattern, ...) sql_template_pairs((pattern), (const char *const[]){__VA_ARGS__, NULL})

/* Works as sql_template() does, with the pairs in an array that ends with NULL. */
char *sql_template_pairs(const char *pattern, const char *const *pairs);

/* Appends one formatted item to `list`, with `separator` before it unless the list is empty. */
void sql_append(GString *list, const char *separator, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Splits `schema.table` or `table`, as a user wrote it, into unquoted parts. Their letter case is kept. A part that has
 * a dot in it must stand in double quotes. `*schema` is NULL where none is given. Returns false, and sets neither part,
 * if the text has another shape. */
bool sql_split_table(const char *text, char **schema, char **table);

/* Returns the name that begins at `position` in `statement`, or NULL if none begins there. Positions count characters
 * from 1, as in PostgreSQL's errors. Of a qualified name, only the last part is returned. It is given as PostgreSQL
 * reads it: `t.Price` gives `price`, and `t."Price"` gives `Price`. */
char *sql_name_at(const char *statement, int64_t position);

/* Whether `name` stands in the SQL `text` as a whole word, in any letter case. It may be in a string or a comment. */
bool sql_mentions(const char *text, const char *name);

/* Makes a name that fits in SQL_MAX_NAME_BYTES, and that differs for each `whole`. It is as much of `name` as there is
 * room for, an underscore, and eight hex digits of a hash of `whole`. */
char *sql_name_with_hash(const char *name, const char *whole);

/* Returns `name` if a column may have it, and otherwise one from sql_name_with_hash(). The caller frees it. */
char *sql_fit_column_name(const char *name, const char *whole);

/* Returns the SQL constant for `value`. */
static inline const char *sql_boolean(bool value)
{
    return value ? "true" : "false";
}

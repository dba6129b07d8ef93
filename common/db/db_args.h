/* The values of a statement's parameters $1, $2 and so on. Values travel apart from the SQL, so none needs quoting.
 *
 *     db_exec(db, "SELECT tidemark.lease_renew($1, $2)", DB_ARGS(holder, ttl_ms), error);
 *
 * DB_ARGS() takes up to eight values, and tells their types apart by itself. It takes strings, json_t pointers,
 * integers and bools, and borrows them all. A NULL string or a NULL json_t pointer is SQL's NULL. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdint.h>

typedef enum {
    DB_END, /* marks the end of an array of arguments */
    DB_TEXT,
    DB_INTEGER,
    DB_JSON,
} DbArgType;

typedef struct {
    DbArgType type;
    union {
        const char *text;
        int64_t integer;
        const json_t *json;
    };
} DbArg;

/* Each of these wraps one value. DB_ARGS() chooses between them. */
DbArg db_arg_text(const char *text);
DbArg db_arg_integer(int64_t integer);
DbArg db_arg_json(const json_t *json);

/* The preprocessor has no loop, so DB_ARGS_8 wraps the first value and leaves the others to DB_ARGS_7, and so on. A
 * ninth value makes the compiler complain about the undeclared name `too_many_arguments`. */
/* clang-format off */
#define DB_ARG(value) _Generic((value), \
    char *: db_arg_text, const char *: db_arg_text, \
    json_t *: db_arg_json, const json_t *: db_arg_json, \
    default: db_arg_integer)(value)
#define DB_ARGS_1(first, ...) DB_ARG(first), __VA_OPT__(too_many_arguments)
#define DB_ARGS_2(first, ...) DB_ARG(first), __VA_OPT__(DB_ARGS_1(__VA_ARGS__))
#define DB_ARGS_3(first, ...) DB_ARG(first), __VA_OPT__(DB_ARGS_2(__VA_ARGS__))
#define DB_ARGS_4(first, ...) DB_ARG(first), __VA_OPT__(DB_ARGS_3(__VA_ARGS__))
#define DB_ARGS_5(first, ...) DB_ARG(first), __VA_OPT__(DB_ARGS_4(__VA_ARGS__))
#define DB_ARGS_6(first, ...) DB_ARG(first), __VA_OPT__(DB_ARGS_5(__VA_ARGS__))
#define DB_ARGS_7(first, ...) DB_ARG(first), __VA_OPT__(DB_ARGS_6(__VA_ARGS__))
#define DB_ARGS_8(first, ...) DB_ARG(first), __VA_OPT__(DB_ARGS_7(__VA_ARGS__))
#define DB_ARGS(...) ((const DbArg[]){DB_ARGS_8(__VA_ARGS__) {.type = DB_END}})
/* clang-format on */

/* For a statement that has no parameters, and is worth preparing all the same; see db_keep_plans(). */
#define DB_NO_ARGS ((const DbArg[]){{.type = DB_END}})

/* Returns the text that libpq is to send for each of `args`, or NULL for SQL's NULL. `args` may itself be NULL, for a
 * statement with no parameters. The caller frees the array, which owns its strings. */
GPtrArray *db_args_to_text(const DbArg *args);

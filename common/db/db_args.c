#include "common/db/db_args.h"

#include "common/base/json.h"

DbArg db_arg_text(const char *text)
{
    return (DbArg){.type = DB_TEXT, .text = text};
}

DbArg db_arg_integer(int64_t integer)
{
    return (DbArg){.type = DB_INTEGER, .integer = integer};
}

DbArg db_arg_json(const json_t *json)
{
    return (DbArg){.type = DB_JSON, .json = json};
}

/* Returns the value as newly allocated text, or NULL if it is a NULL pointer. */
static char *format_arg(const DbArg *arg)
{
    /* A bool arrives here as 0 or 1, which PostgreSQL reads as a boolean too. */
    if (arg->type == DB_INTEGER)
        return g_strdup_printf("%" G_GINT64_FORMAT, arg->integer);
    if (arg->type == DB_TEXT)
        return g_strdup(arg->text);

    if (!arg->json)
        return NULL;
    return json_format(arg->json);
}

GPtrArray *db_args_to_text(const DbArg *args)
{
    GPtrArray *texts = g_ptr_array_new_with_free_func(g_free);
    if (!args)
        return texts;

    for (const DbArg *arg = args; arg->type != DB_END; arg++)
        g_ptr_array_add(texts, format_arg(arg));
    return texts;
}

#include "worker/load/alter/comments.h"

/* In {column: comment}, the table's own comment is under a name that no column can have. */
static const char OF_TABLE[] = "";

/* Returns a new {column: comment} with what the source says. */
static json_t *list_source_comments(const TableLoad *load, const GPtrArray *columns)
{
    json_t *comments = json_object();
    if (load->stream->comment)
        json_object_set_new(comments, OF_TABLE, json_string(load->stream->comment));

    json_auto_t *names = table_map_unchanged_fields(load, columns);
    list_each (const SourceColumn, column, load->stream->columns) {
        const char *name = json_text(names, column->name);
        if (name && column->comment)
            json_object_set_new(comments, name, json_string(column->comment));
    }
    return comments;
}

/* Returns a copy of `comments` in which the table's comment ends in Tidemark's own. */
static json_t *add_own_sentence(const TableLoad *load, json_t *comments)
{
    g_autofree char *own = table_record_comment(load);
    const char *of_source = json_text(comments, OF_TABLE);

    json_t *whole = json_copy(comments);
    if (of_source)
        json_object_set_new(whole, OF_TABLE, json_sprintf("%s\n\n%s", of_source, own));
    else
        json_object_set_new(whole, OF_TABLE, json_string(own));
    return whole;
}

bool comments_follow(Table *table, const Rows *rows, GError **error)
{
    const TableLoad *load = table->load;
    TableRecord *record = &table->record;
    if (!table->is_ours || load->run->range)
        return true;

    /* A damaged table may have lost a column, and its comment with it. */
    json_auto_t *comments = list_source_comments(load, rows->columns);
    bool may_have_lost_some = record->lost_rows && json_object_size(comments) > 0;
    if (json_equal(comments, record->comments) && !may_have_lost_some)
        return true;

    json_auto_t *wanted = add_own_sentence(load, comments);
    json_auto_t *last = add_own_sentence(load, record->comments);
    if (!db_exec(load->db, "SELECT tidemark_load.follow_comments($1, $2, $3)", DB_ARGS(load->table, wanted, last),
                 error))
        return fail_while(error, "copying the source's comments");

    json_replace(&record->comments, g_steal_pointer(&comments));
    return true;
}

#include "worker/load/table/dead_letter.h"

#include "common/base/redact.h"
#include "common/db/sql.h"
#include "worker/load/staging/staging.h"
#include "worker/load/table/dead_letter.sql.h"

char *dead_letters_record_sql(const TableLoad *load)
{
    static const char TYPED_COLUMNS[] =
        "to_jsonb(s.*) - '{" STAGING_TAGS ", " STAGING_SENT_AT ", " STAGING_RECORD "}'::text[]";

    /* A JSON row is either whole in STAGING_RECORD, or spread over typed columns; see layout.h. */
    if (load_is_json(load)) {
        g_autofree char *staging = sql_quote_literal(load->staging->table);
        g_autofree char *parsed_times = sql_template(SQL_PARSED_TIME_COLUMNS, "staging_literal", staging);
        return g_strdup_printf("coalesce(s." STAGING_RECORD ", %s - %s)", TYPED_COLUMNS, parsed_times);
    }

    /* A typed row has its misfits in STAGING_RECORD, and they take the place of the nulls that were staged for them. */
    if (load->stream->may_have_misfits)
        return g_strdup_printf("(%s || coalesce(s." STAGING_RECORD ", '{}'))", TYPED_COLUMNS);
    return g_strdup(TYPED_COLUMNS);
}

char *dead_letters_key_sql(const Rows *rows)
{
    if (!json_array_size(rows->key))
        return g_strdup("NULL");

    g_autofree char *values = sql_join_template(rows->key, "s.{{name}}::text", ", ");
    return g_strdup_printf("ARRAY[%s]", values);
}

/* Whether a row's number tells which file it is from. In a replay the number is a dead letter's id instead. */
static bool rows_name_their_files(const TableLoad *load)
{
    return load->staging->files && !load_is_replay(load);
}

/* Returns SQL for the words that tell a user where in the source a row is, such as "orders.csv:12". */
static char *place_sql(const TableLoad *load)
{
    if (load->stream->partition_names) {
        g_autofree char *names = json_format(load->stream->partition_names);
        g_autofree char *literal = sql_quote_literal(names);
        return sql_template(SQL_PLACE_IN_PARTITION, "names", literal);
    }
    if (rows_name_their_files(load))
        return sql_template(SQL_PLACE_IN_FILE, "files", load->staging->files);
    return g_strdup(SQL_PLACE_IN_BATCH);
}

/* Returns `pattern` once for each field of the source's key, with commas between. {{field}} is its name as a
 * literal. */
static char *list_source_key(const TableLoad *load, const char *pattern)
{
    GString *list = g_string_new(NULL);
    json_each (field, load_key(load)) {
        g_autofree char *literal = sql_quote_literal(json_string_value(field));
        g_autofree char *item = sql_template(pattern, "field", literal);
        sql_append(list, ", ", "%s", item);
    }
    return g_string_free(list, false);
}

/* Returns SQL for words that give the source's key of the reject `r`, such as " (id = 7)". They follow its place, which
 * means little if the source is a table. */
static char *key_description_sql(const Rows *rows)
{
    const TableLoad *load = rows->load;
    if (!json_array_size(load_key(load)))
        return g_strdup("''");

    g_autofree char *fields = list_source_key(load, SQL_DESCRIBE_KEY_FIELD);
    g_autofree char *record = dead_letters_record_sql(load);
    return sql_template(SQL_DESCRIBE_KEY, "fields", fields, "record", record, "origin", rows->origin);
}

static int64_t count_allowed_rejects(const Rows *rows)
{
    /* These runs add no dead letter, and are meant to show every row that is rejected. */
    const TableLoad *load = rows->load;
    if (load_is_replay(load) || load->session->is_preview || load->run->verification)
        return INT64_MAX;

    int64_t row_count = read_outcome_count_rows(load->session->outcome) + rows->added;
    return collection_max_rejected(load->collection, row_count);
}

bool dead_letters_have_room(const Rows *rows, int64_t more)
{
    return rows->rejected + more <= count_allowed_rejects(rows);
}

bool dead_letters_check_limit(const Rows *rows, int64_t more, GError **error)
{
    if (dead_letters_have_room(rows, more))
        return true;

    const TableLoad *load = rows->load;
    g_autofree char *place = place_sql(load);
    g_autofree char *key = key_description_sql(rows);
    g_autofree char *sql =
        sql_template(SQL_DESCRIBE_FIRST_REJECT, "place", place, "key", key, "rejects", rows->rejects);
    json_auto_t *first_reject = db_get_json(load->db, sql, NULL, error);
    if (!first_reject)
        return false;

    /* If the collection allows no rejects at all, the row is the whole story, and the limit is not worth naming. */
    if (collection_max_rejected(load->collection, ROW_COUNT_UNKNOWN) == 0)
        return fail(error, ERROR_DATA, "%s", json_string_value(first_reject));
    return fail(error, ERROR_DATA,
                "more rows are rejected than the %" G_GINT64_FORMAT " that max_rejected allows, as %s",
                count_allowed_rejects(rows), json_string_value(first_reject));
}

static bool ensure_rejects_table(Rows *rows, GError **error)
{
    if (rows->rejects)
        return true;

    rows->rejects = scratch_table_name(rows->load->session);
    return table_exec(rows->load, NULL, error, SQL_CREATE_REJECTS, "rejects", rows->rejects);
}

/* Runs an INSERT into Rows.rejects, and counts its rows as rejected. */
static bool insert_rejects(Rows *rows, const char *insert, GError **error)
{
    int64_t inserted;
    if (!table_exec(rows->load, &inserted, error, "{{insert}}", "insert", insert))
        return false;

    rows->rejected += inserted;
    return true;
}

bool dead_letters_reject(Rows *rows, const char *table, const char *condition, const char *reason, bool has_key,
                         GError **error)
{
    if (!ensure_rejects_table(rows, error))
        return false;

    /* The reason may quote a server's message, and will be stored where the table's readers may see it. */
    g_autofree char *redacted_reason = redact(reason);
    g_autofree char *reason_literal = sql_quote_literal(redacted_reason);
    g_autofree char *key = has_key ? dead_letters_key_sql(rows) : g_strdup("NULL");
    g_autofree char *insert = sql_template(SQL_REJECT_ROWS, "rejects", rows->rejects, "reason", reason_literal, "key",
                                           key, "rows", table, "condition", condition);
    return insert_rejects(rows, insert, error);
}

bool dead_letters_take_placeholders(Rows *rows, GError **error)
{
    if (!ensure_rejects_table(rows, error))
        return false;

    int64_t rejected_before = rows->rejected;
    g_autofree char *key = dead_letters_key_sql(rows);
    g_autofree char *insert =
        sql_template(SQL_TAKE_PLACEHOLDERS, "rejects", rows->rejects, "rows", rows->relation, "key", key);
    if (!insert_rejects(rows, insert, error))
        return false;

    rows->count -= rows->rejected - rejected_before;
    return true;
}

bool dead_letters_take_refusals(Rows *rows, const char *refusals, GError **error)
{
    if (!ensure_rejects_table(rows, error))
        return false;

    g_autofree char *insert = sql_template(SQL_TAKE_REFUSALS, "rejects", rows->rejects, "refusals", refusals);
    if (!insert_rejects(rows, insert, error))
        return false;
    return dead_letters_check_limit(rows, 0, error);
}

bool dead_letters_take_parse_errors(Rows *rows, const char *parse_errors, GError **error)
{
    if (!parse_errors)
        return true;
    if (!ensure_rejects_table(rows, error))
        return false;

    g_autofree char *insert =
        sql_template(SQL_TAKE_PARSE_ERRORS, "rejects", rows->rejects, "parse_errors", parse_errors);
    if (!insert_rejects(rows, insert, error))
        return false;
    return dead_letters_check_limit(rows, 0, error);
}

/* Returns a condition for the dead letters of the load's route. */
static char *is_own_sql(const TableLoad *load)
{
    return sql_template(SQL_IS_OWN, "owner", load->owner);
}

/* Returns the end of a query that combines it with a column of the rejects, by `set_operation`: for example "UNION ALL
 * SELECT key FROM ...". It is empty if there is no table of rejects. */
static char *combine_with_rejects(const Rows *rows, const char *set_operation, const char *column)
{
    if (!rows->rejects)
        return g_strdup("");
    return g_strdup_printf("%s SELECT %s FROM %s", set_operation, column, rows->rejects);
}

/* Removes the dead letters whose key, in the table, is that of one of the run's rows or rejects. */
static bool outdate_by_key(const Rows *rows, const Policy *policy, const char *is_own, GError **error)
{
    /* A later patch may have other fields, and so does not outdate a rejected one. That must no longer be applied
     * unseen, though, so its dead letter only loses its key. */
    const char *action = "DELETE FROM tidemark_load.dead_letter";
    if (policy->patches)
        action = "UPDATE tidemark_load.dead_letter SET key = NULL";

    g_autofree char *key = dead_letters_key_sql(rows);
    g_autofree char *and_rejects = combine_with_rejects(rows, "UNION ALL", "key");
    return table_exec(rows->load, NULL, error, SQL_OUTDATE_BY_KEY, "action", action, "is_own", is_own, "key", key,
                      "rows", rows->relation, "and_rejects", and_rejects);
}

/* Whether dead letters must also be compared with the run's rows by the source's key. A transform may have kept a row's
 * newer version from the table, or have failed before the dead letter had the table's key. */
static bool needs_source_key_check(const TableLoad *load)
{
    const Route *route = load->route;
    if (!route->stages->len || !json_array_size(load_key(load)))
        return false;

    /* With these settings, a record that has the same key need not be a newer version of the same row. */
    return !route->match && !route->row_path && route->mode != MODE_APPEND;
}

/* Removes the dead letters whose record has the same key as one that the source has given in this run. */
static bool outdate_by_source_key(const Rows *rows, const char *is_own, GError **error)
{
    g_autofree char *key = list_source_key(rows->load, "record->>{{field}}");
    g_autofree char *record = dead_letters_record_sql(rows->load);
    return table_exec(rows->load, NULL, error, SQL_OUTDATE_BY_SOURCE_KEY, "is_own", is_own, "key", key, "record",
                      record, "origin", rows->origin);
}

/* Removes the dead letters that have no key, and whose very record the source has given again in this run. */
static bool outdate_by_record(const Rows *rows, const char *is_own, GError **error)
{
    g_autofree char *record = dead_letters_record_sql(rows->load);
    g_autofree char *and_rejects = combine_with_rejects(rows, "UNION ALL", "record");
    return table_exec(rows->load, NULL, error, SQL_OUTDATE_BY_RECORD, "is_own", is_own, "record", record, "origin",
                      rows->origin, "and_rejects", and_rejects);
}

bool dead_letters_remove_all(const Rows *rows, GError **error)
{
    g_autofree char *is_own = is_own_sql(rows->load);
    return table_exec(rows->load, NULL, error, SQL_REMOVE_ALL, "is_own", is_own);
}

bool dead_letters_remove_outdated(const Rows *rows, const Policy *policy, GError **error)
{
    /* The rows of a replay are the dead letters themselves. dead_letters_store() removes those that land. */
    const TableLoad *load = rows->load;
    if (load_is_replay(load))
        return true;

    g_autofree char *is_own = is_own_sql(load);
    int64_t has_dead_letters;
    if (!table_exec(load, &has_dead_letters, error, SQL_HAS_DEAD_LETTERS, "is_own", is_own))
        return false;
    if (!has_dead_letters)
        return true;

    /* A file that is read again replaces all that it gave before. */
    const char *files = load->staging->files;
    if (files && !table_exec(load, NULL, error, SQL_OUTDATE_BY_FILE, "is_own", is_own, "files", files))
        return false;

    /* If all rows are new, one that equals a dead letter is another row, and not the same one again. */
    if (policy->is_all_new && policy->matching != MATCH_BY_KEY)
        return true;

    /* The read stands for the whole source, so each dead letter's row has either come again or is gone. */
    if (policy->removes_absent)
        return dead_letters_remove_all(rows, error);

    if (json_array_size(rows->key) && !outdate_by_key(rows, policy, is_own, error))
        return false;
    if (needs_source_key_check(load) && !outdate_by_source_key(rows, is_own, error))
        return false;
    return outdate_by_record(rows, is_own, error);
}

/* Returns a condition for the values of a column of the row `s` that may not come back from jsonb as they were, or NULL
 * if all of them do. */
static const char *find_spelling_condition(const Column *column)
{
    static const char *const EXACT_TYPES[] = {"smallint",
                                              "integer",
                                              "bigint",
                                              "numeric",
                                              "boolean",
                                              "text",
                                              "character varying",
                                              "uuid",
                                              "date",
                                              "timestamp with time zone",
                                              "timestamp without time zone",
                                              NULL};
    static const char *const FLOAT_TYPES[] = {"real", "double precision", NULL};

    if (g_strv_contains(EXACT_TYPES, column->base_type))
        return NULL;
    if (g_strv_contains(FLOAT_TYPES, column->base_type))
        return SQL_IS_NEGATIVE_ZERO;
    return SQL_TEXT_SAYS_MORE;
}

char *dead_letters_spellings_sql(const Rows *rows, GError **error)
{
    const TableLoad *load = rows->load;
    if (load_is_json(load))
        return g_strdup("NULL::jsonb");

    g_autoptr(GPtrArray) columns = columns_of_table(load->db, rows->origin, error);
    if (!columns)
        return NULL;

    g_autoptr(GString) spellings = g_string_new("'{}'::jsonb");
    columns_each (column, columns) {
        const char *pattern = find_spelling_condition(column);
        if (!pattern)
            continue;

        g_autofree char *name = sql_quote_ident(column->name);
        g_autofree char *field = sql_quote_literal(column->name);
        g_autofree char *condition = sql_template(pattern, "name", name);
        g_autofree char *spelling = sql_template(SQL_SPELLING, "condition", condition, "field", field, "name", name);
        sql_append(spellings, " || ", "%s", spelling);
    }
    if (load->stream->may_have_misfits)
        sql_append(spellings, " || ", "%s", SQL_SPELLINGS_OF_MISFITS);
    return g_strdup_printf("nullif(%s, '{}')", spellings->str);
}

char *dead_letters_file_sql(const TableLoad *load)
{
    if (!rows_name_their_files(load))
        return g_strdup("NULL::text");
    return sql_template(SQL_FILE_OF_ROW, "files", load->staging->files);
}

/* Returns a query that gives each reject its place, its record, and the value of the SQL `spellings`. */
static char *rejects_with_records_sql(const Rows *rows, const char *spellings)
{
    g_autofree char *record = dead_letters_record_sql(rows->load);
    g_autofree char *place = place_sql(rows->load);
    return sql_template(SQL_REJECTS_WITH_RECORDS, "place", place, "rejects", rows->rejects, "record", record,
                        "spellings", spellings, "origin", rows->origin);
}

static bool insert_dead_letters(const Rows *rows, GError **error)
{
    const TableLoad *load = rows->load;
    g_autofree char *spellings = dead_letters_spellings_sql(rows, error);
    if (!spellings)
        return false;

    g_autofree char *file = dead_letters_file_sql(load);
    g_autofree char *rejects = rejects_with_records_sql(rows, spellings);
    g_autofree char *chain = rows_chain_sql(rows);
    g_autofree char *run_id = g_strdup_printf("%" G_GINT64_FORMAT, load->run->id);
    return table_exec(load, NULL, error, SQL_INSERT_DEAD_LETTERS, "file", file, "run_id", run_id, "chain", chain,
                      "rejects_with_records", rejects);
}

/* Removes the dead letters that a replay has landed, and gives those that it has rejected again their new reasons. */
static bool finish_replay(const Rows *rows, GError **error)
{
    g_autofree char *is_own = is_own_sql(rows->load);
    g_autofree char *except_rejects = combine_with_rejects(rows, "EXCEPT", "_tidemark_row");
    if (!table_exec(rows->load, NULL, error, SQL_REMOVE_REPLAYED, "is_own", is_own, "except_rejects", except_rejects))
        return false;

    if (!rows->rejects)
        return true;
    return table_exec(rows->load, NULL, error, SQL_UPDATE_REASONS, "rejects", rows->rejects);
}

bool dead_letters_store(const Rows *rows, GError **error)
{
    if (load_is_replay(rows->load))
        return finish_replay(rows, error);
    if (!rows->rejected)
        return true;

    if (!dead_letters_check_limit(rows, 0, error))
        return false;
    return insert_dead_letters(rows, error);
}

json_t *dead_letters_list(const TargetSession *session, const Names *set_tables, int64_t limit, GError **error)
{
    /* A target that no run has written yet has no schema tidemark_load. */
    bool has_table;
    if (!db_get_flag(session->db, SQL_HAS_DEAD_LETTER_TABLE, NULL, &has_table, error))
        return NULL;
    if (!has_table)
        return json_array();

    json_auto_t *own_name = json_pack("[s]", session->first_name);
    const Names *first_names = set_tables ?: own_name;
    return db_get_json(session->db, SQL_LIST_DEAD_LETTERS, DB_ARGS(session->installation, first_names, limit), error);
}

Names *dead_letters_list_collections(const TargetSession *session, GError **error)
{
    return db_get_json(session->db, SQL_LIST_COLLECTIONS, DB_ARGS(session->installation), error);
}

json_t *dead_letters_describe_rejects(const Rows *rows, GError **error)
{
    if (!rows->rejected)
        return json_array();

    g_autofree char *rejects = rejects_with_records_sql(rows, "NULL");
    g_autofree char *sql = sql_template(SQL_DESCRIBE_REJECTS, "rejects_with_records", rejects);
    return db_get_json(rows->load->db, sql, NULL, error);
}

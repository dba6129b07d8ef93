#include "worker/load/table/dead_letter.h"

#include "common/base/redact.h"
#include "common/db/sql.h"
#include "worker/load/staging/misfit.h"
#include "worker/load/staging/staging.h"
#include "worker/load/table/dead_letter.sql.h"

static int64_t allowed(const Rows *rows)
{
    const TableLoad *load = rows->load;
    if (load_is_replay(load) || load->session->is_preview || load->run->verification)
        return INT64_MAX;
    int64_t read = rows->added + read_outcome_count_rows(load->session->outcome);
    return collection_max_rejected(load->collection, read);
}

bool dead_letters_have_room(const Rows *rows, int64_t more)
{
    return rows->rejected + more <= allowed(rows);
}

/* SQL for something of a row's part; NULL if it has none. */
static char *of_part(const TableLoad *load, const char *what)
{
    return load->staging->files && !load_is_replay(load)
               ? sql_template(SQL_OF_PART, "what", what, "parts", load->staging->files)
               : NULL;
}

static char *place_of(const TableLoad *load)
{
    if (load->stream->place_format) {
        g_autofree char *words = sql_quote_literal(load->stream->place_format);
        return sql_template(SQL_PLACE_IN_WORDS, "words", words);
    }
    return of_part(load, "name || ':' || _tidemark_row % (1::bigint << 40)") ?: g_strdup(SQL_PLACE);
}

/* SQL for words that give the source's key of the reject `r`. A row's number means little in a table. */
static char *describe_key(const Rows *rows)
{
    const TableLoad *load = rows->load;
    if (!json_array_size(load_key(load)))
        return g_strdup("''");

    g_autoptr(GString) parts = g_string_new(NULL);
    json_each (field, load_key(load)) {
        g_autofree char *literal = sql_quote_literal(json_string_value(field));
        g_autofree char *part = sql_template(SQL_DESCRIBE_KEY_PART, "field", literal);
        sql_append(parts, ", ", "%s", part);
    }
    g_autofree char *record = dead_letters_record(load);
    return sql_template(SQL_DESCRIBE_KEY, "parts", parts->str, "record", record, "origin", rows->origin);
}

bool dead_letters_check_limit(const Rows *rows, int64_t more, GError **error)
{
    if (dead_letters_have_room(rows, more))
        return true;

    g_autofree char *place = place_of(rows->load);
    g_autofree char *key = describe_key(rows);
    g_autofree char *sql = sql_template(SQL_DESCRIBE_FIRST, "place", place, "key", key, "rejects", rows->rejects);
    json_auto_t *first = db_get_json(rows->load->db, sql, NULL, error);
    if (!first)
        return false;

    if (!collection_max_rejected(rows->load->collection, ROW_COUNT_UNKNOWN))
        return fail(error, ERROR_DATA, "%s", json_string_value(first));
    return fail(error, ERROR_DATA,
                "more rows are rejected than the %" G_GINT64_FORMAT " that max_rejected allows, as %s", allowed(rows),
                json_string_value(first));
}

char *dead_letters_record(const TableLoad *load)
{
    static const char TYPED[] = "to_jsonb(s.*) - '{" STAGING_TAGS ", " STAGING_RECORD "}'::text[]";
    if (load_is_json(load))
        return g_strdup_printf("coalesce(s." STAGING_RECORD ", %s)", TYPED);
    if (load->stream->may_have_misfits)
        return g_strdup_printf("(%s || coalesce(s." STAGING_RECORD ", '{}'))", TYPED);
    return g_strdup(TYPED);
}

char *dead_letters_key(const Rows *rows)
{
    g_autofree char *parts = sql_join_template(rows->key, "s.{{name}}::text", ", ");
    return *parts ? g_strdup_printf("ARRAY[%s]", parts) : g_strdup("NULL");
}

#define add_rejects(rows, error, ...)                                                                                  \
    ({                                                                                                                 \
        int64_t added = 0;                                                                                             \
        bool done = ensure_rejects((rows), (error)) &&                                                                 \
                    table_exec((rows)->load, &added, (error), __VA_ARGS__, "rejects", (rows)->rejects);                \
        (rows)->rejected += added;                                                                                     \
        done;                                                                                                          \
    })

static bool ensure_rejects(Rows *rows, GError **error)
{
    if (rows->rejects)
        return true;
    rows->rejects = scratch_table_name(rows->load->session);
    return table_exec(rows->load, NULL, error, SQL_CREATE_REJECTS, "rejects", rows->rejects);
}

bool dead_letters_reject(Rows *rows, const char *table, const char *condition, const char *reason, bool has_key,
                         GError **error)
{
    g_autofree char *safe_reason = redact(reason);
    g_autofree char *literal = sql_quote_literal(safe_reason);
    g_autofree char *key = has_key ? dead_letters_key(rows) : g_strdup("NULL");
    return add_rejects(rows, error, SQL_REJECT, "reason", literal, "key", key, "rows", table, "condition", condition);
}

bool dead_letters_take_placeholders(Rows *rows, GError **error)
{
    g_autofree char *key = dead_letters_key(rows);
    int64_t before = rows->rejected;
    bool taken = add_rejects(rows, error, SQL_TAKE_PLACEHOLDERS, "rows", rows->relation, "key", key);
    rows->count -= rows->rejected - before;
    return taken;
}

bool dead_letters_take_refusals(Rows *rows, const char *refusals, GError **error)
{
    return add_rejects(rows, error, SQL_TAKE_REFUSALS, "refusals", refusals) &&
           dead_letters_check_limit(rows, 0, error);
}

bool dead_letters_take_parse_errors(Rows *rows, const char *faults, GError **error)
{
    return !faults ||
           (add_rejects(rows, error, SQL_TAKE_FAULTS, "faults", faults) && dead_letters_check_limit(rows, 0, error));
}

/* A patch is not outdated by a later one, but must no longer be applied unseen. */
static bool outdate_by_key(const Rows *rows, const Policy *policy, const char *owned, GError **error)
{
    g_autofree char *key = dead_letters_key(rows);
    g_autofree char *more = g_strconcat(rows->rejects ? "UNION ALL SELECT key FROM " : "", rows->rejects, NULL);
    return table_exec(rows->load, NULL, error, SQL_OUTDATE_BY_KEY, "outdate",
                      policy->patches ? "UPDATE tidemark_load.dead_letter SET key = NULL"
                                      : "DELETE FROM tidemark_load.dead_letter",
                      "owned", owned, "key", key, "rows", rows->relation, "more", more);
}

/* A transform may have kept the newer version from the table, or the letter from having the table's key. */
static bool outdate_by_source_key(const Rows *rows, const char *owned, const char *record, GError **error)
{
    const TableLoad *load = rows->load;
    if (!load->route->stages->len || !json_array_size(load_key(load)) || load->route->match || load->route->row_path ||
        load->route->mode == MODE_APPEND)
        return true;
    g_autoptr(GString) key = g_string_new(NULL);
    json_each (field, load_key(load)) {
        g_autofree char *literal = sql_quote_literal(json_string_value(field));
        sql_append(key, ", ", "record->>%s", literal);
    }
    return table_exec(load, NULL, error, SQL_OUTDATE_BY_SOURCE_KEY, "owned", owned, "key", key->str, "record", record,
                      "origin", rows->origin);
}

bool dead_letters_forget(const Rows *rows, GError **error)
{
    g_autofree char *owned = sql_template(SQL_OWNED, "owner", rows->load->owner);
    return table_exec(rows->load, NULL, error, SQL_OUTDATE_ALL, "owned", owned);
}

bool dead_letters_remove_outdated(const Rows *rows, const Policy *policy, GError **error)
{
    const TableLoad *load = rows->load;
    g_autofree char *owned = sql_template(SQL_OWNED, "owner", load->owner);
    int64_t has_letters = 0;
    if (!load_is_replay(load) && !table_exec(load, &has_letters, error, SQL_HAS_LETTERS, "owned", owned))
        return false;
    if (has_letters && load->staging->files &&
        !table_exec(load, NULL, error, SQL_OUTDATE_BY_PART, "owned", owned, "parts", load->staging->files))
        return false;
    if (!has_letters || (policy->is_all_new && policy->matching != MATCH_BY_KEY))
        return true;
    if (policy->removes_absent)
        return dead_letters_forget(rows, error);
    g_autofree char *record = dead_letters_record(load);
    g_autofree char *more = g_strconcat(rows->rejects ? "UNION ALL SELECT record FROM " : "", rows->rejects, NULL);
    return (!json_array_size(rows->key) || outdate_by_key(rows, policy, owned, error)) &&
           outdate_by_source_key(rows, owned, record, error) &&
           table_exec(load, NULL, error, SQL_OUTDATE_BY_PRINT, "owned", owned, "record", record, "origin", rows->origin,
                      "more", more);
}

/* SQL for {column: its text} of a row `s` in Rows.origin, where the source has types of its own. */
static char *list_texts(const Rows *rows, GError **error)
{
    if (load_is_json(rows->load))
        return g_strdup("NULL::jsonb");
    g_autoptr(GPtrArray) columns = columns_of_table(rows->load->db, rows->origin, error);
    json_auto_t *names = columns ? columns_list_names(columns) : NULL;
    g_autofree char *values = sql_join_template(names, "s.{{name}}::text", ", ");
    return columns ? sql_template(SQL_TEXTS, "values", values) : NULL;
}

static char *whole_rejects(const Rows *rows, const char *texts)
{
    g_autofree char *record = dead_letters_record(rows->load);
    g_autofree char *place = place_of(rows->load);
    return sql_template(SQL_WHOLE_REJECTS, "place", place, "rejects", rows->rejects, "record", record, "texts", texts,
                        "origin", rows->origin);
}

static bool write_replayed(const Rows *rows, GError **error)
{
    g_autofree char *owned = sql_template(SQL_OWNED, "owner", rows->load->owner);
    g_autofree char *less = g_strconcat(rows->rejects ? "EXCEPT SELECT _tidemark_row FROM " : "", rows->rejects, NULL);
    return table_exec(rows->load, NULL, error, SQL_REMOVE_REPLAYED, "owned", owned, "less", less) &&
           (!rows->rejects || table_exec(rows->load, NULL, error, SQL_UPDATE_REPLAYED, "rejects", rows->rejects));
}

bool dead_letters_store(const Rows *rows, GError **error)
{
    if (load_is_replay(rows->load))
        return write_replayed(rows, error);
    if (!rows->rejected)
        return true;
    g_autofree char *texts = dead_letters_check_limit(rows, 0, error) ? list_texts(rows, error) : NULL;
    if (!texts)
        return false;
    g_autofree char *whole = whole_rejects(rows, texts);
    g_autofree char *series = rows_chain(rows);
    g_autofree char *run = g_strdup_printf("%" G_GINT64_FORMAT, rows->load->run->id);
    g_autofree char *part = of_part(rows->load, "part");
    return table_exec(rows->load, NULL, error, SQL_WRITE_LETTERS, "part", part ?: "NULL", "run", run, "series", series,
                      "whole", whole);
}

json_t *dead_letters_list(const TargetSession *session, int64_t limit, GError **error)
{
    bool exists;
    if (!db_get_flag(session->db, SQL_HAS_TABLE, NULL, &exists, error))
        return NULL;
    return exists ? db_get_json(session->db, SQL_LIST_LETTERS,
                                DB_ARGS(session->installation, session->first_name, limit), error)
                  : json_array();
}

json_t *dead_letters_describe_rejects(const Rows *rows, GError **error)
{
    if (!rows->rejected)
        return json_array();
    g_autofree char *whole = whole_rejects(rows, "NULL");
    g_autofree char *sql = sql_template(SQL_DESCRIBE_REJECTS, "whole", whole);
    return db_get_json(rows->load->db, sql, NULL, error);
}

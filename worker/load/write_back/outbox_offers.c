#include "worker/load/write_back/outbox_offers.h"

#include "common/db/sql.h"
#include "worker/load/table/dead_letter.h"
#include "worker/load/transform/tombstone.h"
#include "worker/load/write_back/outbox_offers.sql.h"
#include "worker/load/write_back/outbox_table.h"
#include "worker/load/write_back/two_way.h"

/* The types whose values jsonb writes just as a cast to text does, and those that it writes just as json does. */
static const char *const BARE_TYPES[] = {"smallint", "integer", "bigint", "boolean", NULL};
static const char *const SCALAR_TYPES[] = {
    "text", "character varying", "numeric", "uuid", "date", "timestamp with time zone", "timestamp without time zone",
    NULL};

/* Matches a name that JSON writes with no escape, and that has the same bytes in every encoding. */
static const char PLAIN_NAME_PATTERN[] = "^[ !#-\\[\\]-~]+\\z";

static bool has_key(const Rows *rows)
{
    return json_array_size(rows->key) > 0;
}

/* Where the columns are not known, the relation may still show the records that were skipped. */
static const char *has_rows_sql(const Rows *rows)
{
    return sql_boolean(rows->count > 0);
}

/* Returns SQL for the id of the row `s`, which is NULL if it has no key. */
static char *id_sql(const Rows *rows)
{
    g_autofree char *key_texts = dead_letters_key_sql(rows);
    return sql_template(SQL_ID_OF_KEY, "key_texts", key_texts);
}

/* Returns SQL for the JSON text that is sent of the row `s`. */
static char *record_sql(const Rows *rows)
{
    json_auto_t *names = rows->columns ? columns_list_names(rows->columns) : json_array();
    g_autofree char *columns = sql_join_template(names, "s.{{name}}", ", ");
    return sql_template(SQL_RECORD, "columns", columns);
}

/* Orders columns as jsonb orders an object's members: the shorter name first, and then by bytes. */
static int compare_as_jsonb_does(const void *left, const void *right)
{
    const char *left_name = (*(const Column *const *)left)->name;
    const char *right_name = (*(const Column *const *)right)->name;
    int difference = (int)strlen(left_name) - (int)strlen(right_name);
    if (difference != 0)
        return difference;
    return strcmp(left_name, right_name);
}

/* Returns SQL for the text that jsonb gives a column of the row `s`, as `"name": value`. It is NULL for a null. */
static char *member_sql(const Column *column)
{
    const char *pattern = "{{label}} || nullif(to_jsonb(s.{{name}}), 'null')::text";
    if (g_strv_contains(BARE_TYPES, column->base_type))
        pattern = "{{label}} || s.{{name}}::text";
    else if (g_strv_contains(SCALAR_TYPES, column->base_type))
        pattern = "{{label}} || to_json(s.{{name}})::text";

    g_autofree char *label = g_strdup_printf("\"%s\": ", column->name);
    g_autofree char *label_literal = sql_quote_literal(label);
    g_autofree char *name = sql_quote_ident(column->name);
    return sql_template(pattern, "label", label_literal, "name", name);
}

static bool has_only_plain_names(const GPtrArray *columns)
{
    if (!columns || columns->len == 0)
        return false;

    columns_each (column, columns)
        if (!g_regex_match_simple(PLAIN_NAME_PATTERN, column->name, 0, 0))
            return false;
    return true;
}

/* Returns SQL for the hash of the record of the row `s`. Every row of every run needs it, and putting the hashed text
 * together from the columns is several times faster than going through jsonb. */
static char *print_sql(const Rows *rows)
{
    if (!has_only_plain_names(rows->columns)) {
        g_autofree char *record = record_sql(rows);
        return g_strdup_printf("tidemark_load.print(%s::jsonb)", record);
    }

    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    g_ptr_array_extend(sorted, rows->columns, NULL, NULL);
    g_ptr_array_sort(sorted, compare_as_jsonb_does);

    g_autoptr(GString) members = g_string_new(NULL);
    columns_each (column, sorted) {
        g_autofree char *member = member_sql(column);
        sql_append(members, ", ", "%s", member);
    }
    return sql_template(SQL_PRINT_OF_MEMBERS, "members", members->str);
}

static char *sort_sql(const char *relation)
{
    return sql_template(SQL_IN_ORDER, "rows", relation);
}

/* Returns the relation of those rows that `choice` asks for. */
static char *choose_rows(const Rows *rows, OfferChoice choice)
{
    /* In a two-way sync, a row is also sent if it differs from its remote image. */
    if (choice != OFFERS_CHANGED || !has_key(rows) || rows->load->collection->two_way)
        return g_strdup(rows->relation);

    g_autofree char *collection = outbox_table_collection_sql(rows->load);
    g_autofree char *id = id_sql(rows);
    g_autofree char *print = print_sql(rows);
    const char *changed_rows = run_is_complete_read(rows->load->run) ? SQL_CHANGED_ROWS_OF_ALL : SQL_CHANGED_ROWS;
    return sql_template(changed_rows, "rows", rows->relation, "is_tombstone", tombstone_condition(rows), "print", print,
                        "collection", collection, "id", id);
}

/* Sets `*are_origins` if each row's record is all of its origin and nothing else, so that no entry needs both. */
static bool find_whether_rows_are_origins(const Rows *rows, bool *are_origins, GError **error)
{
    const TableLoad *load = rows->load;
    *are_origins = false;

    bool is_staging = rows->columns && strcmp(rows->relation, rows->origin) == 0;
    bool has_plain_columns = !load_is_json(load) && !load->stream->may_have_misfits && !load->staging->files;
    if (!is_staging || !has_plain_columns || tombstones_are_tagged(rows) || load->collection->two_way)
        return true;

    g_autoptr(GPtrArray) staged = columns_of_table(load->db, rows->origin, error);
    if (!staged)
        return false;
    *are_origins = staged->len == rows->columns->len;
    return true;
}

/* Returns the select list SQL_ROW_AS_JSON. */
static char *row_as_json_sql(const Rows *rows)
{
    g_autofree char *id = id_sql(rows);
    g_autofree char *key_columns = sql_join_template(rows->key, "s.{{name}}", ", ");
    g_autofree char *key = sql_template(SQL_KEY, "columns", key_columns);
    g_autofree char *key_texts = dead_letters_key_sql(rows);
    g_autofree char *record = record_sql(rows);
    g_autofree char *print = print_sql(rows);
    return sql_template(SQL_ROW_AS_JSON, "is_tombstone", tombstone_condition(rows), "id", id, "key", key, "key_texts",
                        key_texts, "record", record, "print", print);
}

/* Returns a query for the chosen rows as JSON, each with what a dead letter needs of its origin. */
static char *describe_rows(const Rows *rows, OfferChoice choice, GError **error)
{
    bool are_origins;
    if (!find_whether_rows_are_origins(rows, &are_origins, error))
        return NULL;
    g_autofree char *spellings = dead_letters_spellings_sql(rows, error);
    if (!spellings)
        return NULL;

    g_autofree char *chosen = choose_rows(rows, choice);
    g_autofree char *row_as_json = row_as_json_sql(rows);
    g_autofree char *origin = dead_letters_record_sql(rows->load);
    bool is_sorted = choice == OFFERS_IN_ORDER && has_key(rows);

    /* Rows are cheaper to sort before they are JSON than after, but a join would lose their order. */
    if (are_origins) {
        g_autofree char *ordered = is_sorted ? sort_sql(chosen) : g_strdup(chosen);
        return sql_template(SQL_ROWS_AS_THEIR_ORIGINS, "rows", ordered, "has_rows", has_rows_sql(rows), "row_as_json",
                            row_as_json, "spellings", spellings);
    }

    g_autofree char *joined =
        sql_template(SQL_ROWS_WITH_ORIGINS, "rows", chosen, "has_rows", has_rows_sql(rows), "row_as_json", row_as_json,
                     "origin", origin, "origins", rows->origin, "spellings", spellings);
    return is_sorted ? sort_sql(joined) : g_steal_pointer(&joined);
}

/* For rows with no key, returns SQL that is true if the entry `o` of an equal row is an earlier copy, so that the run's
 * copies are numbered after it. Where it is false, the run is taken to bring that same copy again. */
static const char *earlier_copy_condition(const TableLoad *load, const Policy *policy)
{
    /* A dead letter is a copy that was not delivered, so it comes after those that were. */
    if (load_is_replay(load))
        return "o.state = 'sent'";

    /* New rows come after the copies of the runs that have landed. A run that has failed has not moved the checkpoint,
     * so its rows are the ones that are being read again. */
    bool reads_files_again = load->stream->has_files && run_is_complete_read(load->run);
    if (policy->is_all_new && !reads_files_again)
        return "o.load IS NULL";

    return "false";
}

char *outbox_offers_list(const Rows *rows, const Policy *policy, OfferChoice choice, GError **error)
{
    const TableLoad *load = rows->load;
    g_autofree char *remote = two_way_describe_origin(load, error);
    if (!remote)
        return NULL;
    g_autofree char *described_rows = describe_rows(rows, choice, error);
    if (!described_rows)
        return NULL;

    g_autofree char *file = dead_letters_file_sql(load);
    const char *field_hashes = load->collection->write_back.wants_changed_fields ? SQL_FIELD_HASHES : "NULL::jsonb";
    g_autofree char *offers = sql_template(SQL_OFFERS, "described_rows", described_rows, "remote", remote, "file", file,
                                           "field_hashes", field_hashes);
    if (has_key(rows))
        return g_steal_pointer(&offers);

    const char *table = scratch_table_name(load->session);
    g_autofree char *collection = outbox_table_collection_sql(load);
    if (!table_exec(load, NULL, error, SQL_CREATE_KEYLESS_OFFERS, "table_of_offers", table, "offers", offers,
                    "collection", collection, "is_earlier_copy", earlier_copy_condition(load, policy)))
        return NULL;
    return choice == OFFERS_IN_ORDER ? sort_sql(table) : g_strdup(table);
}

char *outbox_offers_list_ids(const Rows *rows)
{
    g_autofree char *id = id_sql(rows);
    return sql_template(SQL_IDS, "id", id, "rows", rows->relation, "has_rows", has_rows_sql(rows));
}

char *outbox_offers_list_ids_of(const Rows *rows, const char *keys)
{
    g_autofree char *id = id_sql(rows);
    return sql_template(SQL_IDS, "id", id, "rows", keys, "has_rows", "true");
}

#include "worker/load/transform/transformer.h"

#include "common/base/clock.h"
#include "common/db/sql.h"
#include "worker/host/program.h"
#include "worker/load/staging/fields.h"
#include "worker/load/table/dead_letter.h"
#include "worker/load/transform/convert.h"
#include "worker/load/transform/transformer.sql.h"

/* The program's answers are stored whenever this many bytes of them have gathered, or this much time has passed. */
enum { STORE_BYTES = 1 << 20, STORE_INTERVAL_MS = 1000 };

/* Stands in for an answer that jsonb cannot hold. It is a JSON string, and so rejects its row. */
static const char NUL_REFUSAL[] = "\"its transformer's answer has a NUL character\"";

/* One run of the program, over all rows. */
typedef struct {
    const TableLoad *load;
    Program *program;

    const char *inputs; /* the scratch table of the lines that the program is given */
    int64_t sent_count;
    bool has_sent_all;

    const char *answers; /* the scratch table of the lines that it gives */
    int64_t answer_count;
    int64_t stored_count;
    int64_t stored_at_ms;
    GString *unstored; /* the answers that are not yet in their table, with newlines between */
} TransformerRun;

/* Fills the table of inputs from `rows`, opens a cursor on it, and makes the empty table of answers. */
static bool create_tables(const TransformerRun *run, const Rows *rows, GError **error)
{
    json_auto_t *names = columns_list_names(rows->columns);
    g_autofree char *columns = sql_quote_idents(names);
    g_autofree char *tags = rows_list_tags(rows);

    /* The rows go in the order of an earlier transformer's output, or else as they were read. */
    const char *order = "_tidemark_batch, _tidemark_row";
    if (json_get(rows->tags, ROWS_OUTPUT))
        order = ROWS_OUTPUT;

    if (!table_exec(run->load, NULL, error, SQL_CREATE_INPUTS, "inputs", run->inputs, "order", order, "tags", tags,
                    "columns", columns, "rows", rows->relation))
        return false;
    if (!table_exec(run->load, NULL, error, SQL_CREATE_ANSWERS, "answers", run->answers))
        return false;
    return table_exec(run->load, NULL, error, SQL_OPEN_INPUTS, "inputs", run->inputs);
}

/* Queues the cursor's next rows for the program. When there are no more, closes the program's input. */
static bool send_more_inputs(TransformerRun *run, GError **error)
{
    g_autoptr(PGresult) lines = db_query(run->load->db, SQL_FETCH_INPUTS, NULL, error);
    if (!lines)
        return false;

    int count = PQntuples(lines);
    for (int i = 0; i < count; i++)
        program_send(run->program, PQgetvalue(lines, i, 0));
    run->sent_count += count;

    if (count == 0) {
        run->has_sent_all = true;
        program_end_input(run->program);
    }
    return true;
}

/* Whether JSON text has the escape \u0000. After an escaped backslash, as in \\u0000, those letters are plain text. */
static bool has_nul_escape(const char *json)
{
    /* The plain search spares almost every line the regular expression. */
    if (!strstr(json, "\\u0000"))
        return false;

    /* Any number of escaped backslashes, with no backslash before them, and then the escape. */
    return g_regex_match_simple("(?<!\\\\)(\\\\\\\\)*\\\\u0000", json, G_REGEX_RAW, 0);
}

/* Keeps one of the program's lines until the next store_answers(). */
static void keep_answer(TransformerRun *run, const char *line)
{
    if (has_nul_escape(line))
        line = NUL_REFUSAL;
    sql_append(run->unstored, "\n", "%s", line);
}

/* Storing is due after a while even if there is no answer, so that a slow program does not make the transaction seem
 * abandoned. */
static bool is_storing_due(const TransformerRun *run)
{
    return run->unstored->len > STORE_BYTES || clock_now_ms() - run->stored_at_ms > STORE_INTERVAL_MS;
}

/* Moves the answers that have gathered into their table. Fails if one of them is not JSON. */
static bool store_answers(TransformerRun *run, GError **error)
{
    g_autofree char *sql = sql_template(SQL_STORE_ANSWERS, "answers", run->answers);
    g_autoptr(GError) problem = NULL;
    if (!db_exec(run->load->db, sql, DB_ARGS(run->stored_count, run->unstored->str), &problem)) {
        error_set(error, problem->code, "storing its answers, each of which must be a line of JSON: %s",
                  problem->message);
        return program_add_error_context(run->program, error);
    }

    run->stored_count = run->answer_count;
    run->stored_at_ms = clock_now_ms();
    g_string_truncate(run->unstored, 0);
    return true;
}

/* Feeds the program its inputs and stores its answers, until it exits or gives more answers than it has had inputs.
 * The two go on side by side, because a program that cannot write its answers would stop reading. */
static bool exchange_lines(TransformerRun *run, GError **error)
{
    ProgramStep step = PROGRAM_WAITING;
    while (step != PROGRAM_ENDED) {
        bool needs_input = !run->has_sent_all && !program_has_unsent(run->program);
        if (needs_input && !send_more_inputs(run, error))
            return false;

        GString *line;
        step = program_step(run->program, STORE_INTERVAL_MS, &line, error);
        if (step == PROGRAM_FAILED)
            return false;

        if (step == PROGRAM_LINE) {
            run->answer_count++;

            /* A program that answers too often might never stop. check_answer_count() reports it. */
            if (run->answer_count > run->sent_count)
                break;
            keep_answer(run, line->str);
        }

        if (is_storing_due(run) && !store_answers(run, error))
            return false;
    }

    if (!store_answers(run, error))
        return false;
    return db_exec(run->load->db, SQL_CLOSE_INPUTS, NULL, error);
}

/* Fails unless the program has given one line for each of the `row_count` rows. */
static bool check_answer_count(const TransformerRun *run, int64_t row_count, GError **error)
{
    /* A program that got ahead of its inputs was stopped there, and its count may equal that of all rows by chance. */
    if (run->answer_count > run->sent_count)
        row_count = run->sent_count;
    if (run->answer_count == row_count)
        return true;

    error_set(error, ERROR_PERMANENT,
              "it gave %" G_GINT64_FORMAT " lines for %" G_GINT64_FORMAT " rows. It must answer each with one line, "
              "which may be null or an array",
              run->answer_count, row_count);
    return program_add_error_context(run->program, error);
}

/* Sets `*skipped` to the number of answers that are null or []. Fails if any answer is of no allowed form. */
static bool tally_answers(const TransformerRun *run, int64_t *skipped, GError **error)
{
    g_autofree char *sql = sql_template(SQL_TALLY_ANSWERS, "answers", run->answers);
    json_auto_t *tally = db_get_json(run->load->db, sql, NULL, error);
    if (!tally)
        return false;

    *skipped = json_int(tally, "skipped");
    if (!json_get(tally, "first_invalid"))
        return true;

    error_set(error, ERROR_PERMANENT,
              "its line %" G_GINT64_FORMAT " is not an object, an array of objects, null or a string",
              json_int(tally, "first_invalid"));
    return program_add_error_context(run->program, error);
}

/* Rejects the rows that the program has refused, and points `rows` at a new table of the objects that it has given. */
static bool take_outputs(const TransformerRun *run, Rows *rows, GError **error)
{
    const TableLoad *load = run->load;
    int64_t skipped;
    if (!tally_answers(run, &skipped, error))
        return false;

    const char *outputs = scratch_table_name(load->session);
    g_autofree char *refusals = sql_template(SQL_REFUSALS, "inputs", run->inputs, "answers", run->answers);
    int64_t rejected_before = rows->rejected;
    if (!dead_letters_take_refusals(rows, refusals, error))
        return false;
    int64_t refused = rows->rejected - rejected_before;

    /* The outputs keep the tags of their inputs, but this transformer's order replaces that of an earlier one. */
    json_object_del(rows->tags, ROWS_OUTPUT);
    g_autofree char *tags = rows_list_tags(rows);
    int64_t output_count;
    if (!table_exec(load, &output_count, error, SQL_CREATE_OUTPUTS, "outputs", outputs, "tags", tags, "inputs",
                    run->inputs, "answers", run->answers))
        return false;
    json_object_set_new(rows->tags, ROWS_OUTPUT, json_string(ROWS_OUTPUT));
    rows_rebase(rows, outputs);

    int64_t inputs_with_output = rows->count - skipped - refused;
    rows->skipped += skipped;
    rows->added += output_count - inputs_with_output;
    rows->count = output_count;
    return true;
}

/* Gives the rows a column for each field that the transformer's objects have, or have had in earlier runs. */
static bool infer_output_columns(Rows *rows, GError **error)
{
    json_auto_t *seen = fields_list_kinds(rows->load->db, rows->relation, error);
    if (!seen)
        return false;

    /* `known` is this transform's part of the table's record. It gains the kinds seen now, for later runs. */
    Records records = {.seen = seen, .known = rows_advance_fields(rows), .merges_known_kinds = true};
    GPtrArray *columns = fields_of_records(rows->load, &records, error);
    if (!columns)
        return false;

    rows_set_columns(rows, columns);
    return true;
}

bool transformer_run(Rows *rows, const Names *command, const char *setting, GError **error)
{
    /* This runs the steps so far, and rejects the rows that fail them. Rows.count is exact from here on. */
    if (!convert_to_scratch(rows, error))
        return false;

    g_autoptr(Program) program = program_start(command, setting, error);
    if (!program)
        return false;

    g_autoptr(GString) unstored = g_string_new(NULL);
    TransformerRun run = {
        .load = rows->load,
        .program = program,
        .inputs = scratch_table_name(rows->load->session),
        .answers = scratch_table_name(rows->load->session),
        .stored_at_ms = clock_now_ms(),
        .unstored = unstored,
    };
    if (!create_tables(&run, rows, error))
        return false;
    if (!exchange_lines(&run, error))
        return false;
    if (!check_answer_count(&run, rows->count, error))
        return false;

    if (!take_outputs(&run, rows, error))
        return false;
    return infer_output_columns(rows, error);
}

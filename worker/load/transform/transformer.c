#include "worker/load/transform/transformer.h"

#include "common/base/clock.h"
#include "common/db/sql.h"
#include "worker/host/program.h"
#include "worker/load/staging/fields.h"
#include "worker/load/table/dead_letter.h"
#include "worker/load/transform/convert.h"
#include "worker/load/transform/transformer.sql.h"

enum { STORE_BYTES = 1 << 20, STORE_MS = 1000 };

typedef struct {
    const TableLoad *load;
    Program *program;
    const char *questions, *answers;
    int64_t asked, answered, stored;
    bool is_asking;
    GString *lines;
    int64_t stored_ms;
} TransformerRun;

static bool ask_more(TransformerRun *dialogue, GError **error)
{
    g_autoptr(PGresult) questions = db_query(dialogue->load->db, "FETCH 200 FROM questions", NULL, error);
    for (int i = 0; i < PQntuples(questions); i++)
        program_send(dialogue->program, PQgetvalue(questions, i, 0));
    dialogue->asked += PQntuples(questions);
    dialogue->is_asking = PQntuples(questions) > 0;
    if (!dialogue->is_asking)
        program_end_input(dialogue->program);
    return questions != NULL;
}

/* Also when there are none, so that a slow program does not make the transaction seem abandoned. */
static bool store_answers(TransformerRun *dialogue, GError **error)
{
    g_autofree char *sql = sql_template(SQL_STORE_ANSWERS, "answers", dialogue->answers);
    g_autoptr(GError) problem = NULL;
    if (!db_exec(dialogue->load->db, sql, DB_ARGS(dialogue->stored, dialogue->lines->str), &problem))
        return fail(error, problem->code, "keeping its answers, each of which must be a line of JSON: %s",
                    problem->message) ||
               program_add_error_context(dialogue->program, error);
    dialogue->stored = dialogue->answered;
    dialogue->stored_ms = clock_now_ms();
    g_string_truncate(dialogue->lines, 0);
    return true;
}

static bool has_nul(const char *json)
{
    return strstr(json, "\\u0000") && g_regex_match_simple("(?<!\\\\)(\\\\\\\\)*\\\\u0000", json, G_REGEX_RAW, 0);
}

static bool converse(TransformerRun *dialogue, GError **error)
{
    for (ProgramStep step = PROGRAM_WAITING; step != PROGRAM_ENDED;) {
        GString *line;
        if ((dialogue->is_asking && !program_has_unsent(dialogue->program) && !ask_more(dialogue, error)) ||
            !(step = program_step(dialogue->program, STORE_MS, &line, error)))
            return false;
        if (step == PROGRAM_LINE && ++dialogue->answered > dialogue->asked)
            break;
        if (step == PROGRAM_LINE)
            sql_append(dialogue->lines, "\n", "%s",
                       has_nul(line->str) ? "\"its transformer's answer has a NUL character\"" : line->str);
        if ((dialogue->lines->len > STORE_BYTES || clock_now_ms() - dialogue->stored_ms > STORE_MS) &&
            !store_answers(dialogue, error))
            return false;
    }
    return store_answers(dialogue, error) && db_exec(dialogue->load->db, "CLOSE questions", NULL, error);
}

static bool take_answers(Rows *rows, const TransformerRun *dialogue, GError **error)
{
    const TableLoad *load = rows->load;
    g_autofree char *sql = sql_template(SQL_TALLY_ANSWERS, "answers", dialogue->answers);
    json_auto_t *tally = db_get_json(load->db, sql, NULL, error);
    if (json_get(tally, "misfit"))
        return fail(error, ERROR_PERMANENT,
                    "its line %" G_GINT64_FORMAT " is no object, array of objects, null or string",
                    json_int(tally, "misfit")) ||
               program_add_error_context(dialogue->program, error);
    json_object_del(rows->tags, ROWS_OUTPUT);
    g_autofree char *tags = rows_list_tags(rows);
    g_autofree char *refusals =
        sql_template(SQL_REFUSALS, "questions", dialogue->questions, "answers", dialogue->answers);
    const char *outputs = scratch_table_name(load->session);
    int64_t count, rejected_before = rows->rejected;
    if (!tally || !dead_letters_take_refusals(rows, refusals, error) ||
        !table_exec(load, &count, error, SQL_SPREAD_ANSWERS, "outputs", outputs, "tags", tags, "questions",
                    dialogue->questions, "answers", dialogue->answers))
        return false;
    rows->skipped += json_int(tally, "skipped");
    rows->added += count - (rows->count - json_int(tally, "skipped") - (rows->rejected - rejected_before));
    rows->count = count;
    json_object_set_new(rows->tags, ROWS_OUTPUT, json_string(ROWS_OUTPUT));
    rows_rebase(rows, outputs);
    json_auto_t *seen = fields_seen_in(load->db, outputs, error);
    return seen && rows_set_columns(
                       rows, fields_of_records(
                                 load, &(Records){NULL, seen, rows_next_fields(rows), .keeps_types = true}, error));
}

bool transformer_run(Rows *rows, const json_t *words, const char *setting, GError **error)
{
    const TableLoad *load = rows->load;
    g_autoptr(Program) program = convert_to_scratch(rows, error) ? program_start(words, setting, error) : NULL;
    if (!program)
        return false;
    g_autoptr(GString) lines = g_string_new(NULL);
    TransformerRun dialogue = {load,
                               program,
                               scratch_table_name(load->session),
                               scratch_table_name(load->session),
                               .is_asking = true,
                               .lines = lines,
                               .stored_ms = clock_now_ms()};
    json_auto_t *names = columns_list_names(rows->columns);
    g_autofree char *columns = sql_quote_idents(names);
    g_autofree char *tags = rows_list_tags(rows);
    const char *order = json_get(rows->tags, ROWS_OUTPUT) ? ROWS_OUTPUT : "_tidemark_batch, _tidemark_row";
    if (!table_exec(load, NULL, error, SQL_NUMBER_ROWS, "questions", dialogue.questions, "order", order, "tags", tags,
                    "columns", columns, "rows", rows->relation) ||
        !table_exec(load, NULL, error, "CREATE UNLOGGED TABLE {{answers}} (n bigint, answer jsonb)", "answers",
                    dialogue.answers) ||
        !table_exec(load, NULL, error, SQL_OPEN_CURSOR, "questions", dialogue.questions) || !converse(&dialogue, error))
        return false;
    if (dialogue.answered != rows->count)
        return fail(error, ERROR_PERMANENT,
                    "it gave %" G_GINT64_FORMAT " lines for %" G_GINT64_FORMAT
                    " rows. It must answer each with one line, "
                    "which may be null or an array",
                    dialogue.answered, rows->count) ||
               program_add_error_context(program, error);
    return take_answers(rows, &dialogue, error);
}

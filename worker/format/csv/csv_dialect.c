#include "worker/format/csv/csv_dialect.h"

#include "worker/format/csv/csv_parser.h"
#include "worker/format/text_value.h"

enum { SAMPLED_RECORDS = 200 };

/* The first records, as one delimiter parts them. */
typedef struct {
    int64_t skipped_lines;
    json_t *records; /* [{line, cells, filled, padded}], without the blank ones */
    int64_t width;   /* the most usual */
    int score;       /* how many have that */
} Trial;

static bool keep_record(void *context, const CsvRecord *record, GError **error)
{
    Trial *trial = context;
    json_auto_t *cells = json_array();
    int filled = 0;
    bool is_padded = record->fields->len > 1;
    for (unsigned i = 0; i < record->fields->len; i++) {
        g_autofree char *valid = g_utf8_make_valid(csv_text(record, i), (gssize)csv_field(record, i)->size);
        g_auto(GStrv) words = g_regex_split_simple("[\\s\\p{Z}\\x{feff}\\x{200b}]+", valid, 0, 0);
        g_autofree char *cell = g_strstrip(g_strjoinv(" ", words));
        filled += *cell != '\0';
        is_padded &= !i || *valid == ' ';
        json_array_append_new(cells, json_string(cell));
    }
    if (filled && record->line > trial->skipped_lines)
        json_array_append_new(trial->records, json_pack("{sI sO si sb}", "line", (json_int_t)record->line, "cells",
                                                        cells, "filled", filled, "padded", is_padded));
    return json_array_size(trial->records) < SAMPLED_RECORDS;
}

static int64_t width_of(const json_t *record)
{
    return (int64_t)json_array_size(json_get(record, "cells"));
}

static Trial try_delimiter(char delimiter, bool is_padded, int64_t skipped_lines, const GString *head, bool is_whole)
{
    Trial trial = {skipped_lines, json_array()};
    g_autoptr(CsvParser) parser = csv_parser_new(delimiter, 1, keep_record, &trial);
    if (is_padded)
        csv_parser_drop_padding(parser);
    if (csv_parser_feed(parser, head->str, head->len, NULL) && is_whole)
        csv_parser_finish(parser, NULL);
    int singles = 0;
    json_each (record, trial.records) {
        int score = 0;
        json_each (other, trial.records)
            score += width_of(other) == width_of(record);
        singles += width_of(record) == 1;
        if (width_of(record) > 1 && score > trial.score)
            trial.score = score, trial.width = width_of(record);
    }
    if (trial.score && singles > 2 * trial.score + 1) /* one column, in whose values the delimiter happens to be */
        trial.score = 0;
    trial.width = trial.score ? trial.width : 1;
    return trial;
}

/* Sets `*best`, which must be cleared even if this fails. */
static bool choose_delimiter(const char *candidates, int64_t skipped_lines, const GString *head, bool is_whole,
                             Trial *best, char *chosen, GError **error)
{
    char rival = 0;
    for (const char *delimiter = candidates; *delimiter; delimiter++) {
        Trial trial = try_delimiter(*delimiter, false, skipped_lines, head, is_whole);
        bool is_better = !best->records || trial.score > best->score;
        if (is_better || (trial.score && trial.score == best->score))
            rival = (char)(is_better ? 0 : *delimiter);
        json_decref(is_better ? best->records : trial.records);
        if (is_better)
            *best = trial, *chosen = *delimiter;
    }
    return !rival || fail_setting(error, "delimiter", "is needed, since both \"%c\" and \"%c\" part the lines evenly",
                                  *chosen, rival);
}

static bool looks_like_data(const char *cell)
{
    g_autoptr(GString) scratch = g_string_new(NULL);
    for (Reading reading = READ_POINT; *cell && reading <= READ_MONTH_FIRST; reading++)
        if (!(spelling_read(reading, &(const char *){cell}, &(size_t){0}, scratch) & KIND_STRING))
            return true;
    return false;
}

static bool has_data(const json_t *record)
{
    json_each (cell, json_get(record, "cells"))
        if (looks_like_data(json_string_value(cell)))
            return true;
    return false;
}

static bool stands_apart(const json_t *records, size_t index)
{
    return json_int(json_array_get(records, index + 1), "line") > json_int(json_array_get(records, index), "line") + 1;
}

/* A title, or a line such as "Exported:,2024-01-31", fills little of the table's width. Unless a blank row follows, it
 * begins at the left, since a header may have no name for its first column. */
static size_t count_titles(const Trial *trial)
{
    int64_t width = 0;
    json_each (record, trial->width > 1 ? trial->records : NULL)
        width = MAX(width, json_int(record, "filled"));
    json_each (record, trial->records)
        if (json_int(record, "filled") * 2 > width ||
            !(json_string_length(json_array_get(json_get(record, "cells"), 0)) ||
              stands_apart(trial->records, record_index)))
            return record_index;
    return 0;
}

/* A title that has the delimiter in it looks like a header, and so does the header of one column whose values have. */
static bool check_header_is_sure(const json_t *records, size_t header, GError **error)
{
    const json_t *record = json_array_get(records, header), *next = json_array_get(records, header + 1);
    if (header == 1 && width_of(json_array_get(records, 0)) == 1 && !stands_apart(records, 0) &&
        json_flag(record, "padded") && !has_data(next))
        return fail_setting(error, "skip_lines",
                            "is needed, as 1 if the first line is a title. If there is only one column, set a "
                            "delimiter that is not in it");
    bool may_be_title =
        stands_apart(records, header) && !has_data(next) && has_data(json_array_get(records, header + 2));
    return !may_be_title || fail_setting(error, "skip_lines",
                                         "is needed, as %" G_GINT64_FORMAT " or %" G_GINT64_FORMAT
                                         ", since either of the lines after those may be the header",
                                         json_int(record, "line") - 1, json_int(next, "line") - 1);
}

char *csv_fold_name(const char *name)
{
    g_autofree char *composed = g_utf8_normalize(name, -1, G_NORMALIZE_NFC);
    return g_utf8_casefold(g_strstrip(composed), -1);
}

static json_t *read_header(const json_t *record, const json_t *spellings, bool is_vouched_for, GError **error)
{
    json_auto_t *names = json_array();
    json_auto_t *folded_names = json_object();
    int64_t line = json_int(record, "line");
    json_each (cell, json_get(record, "cells")) {
        const char *name = json_string_value(cell);
        g_autofree char *folded = csv_fold_name(name);
        g_autofree char *composed = g_utf8_normalize(name, -1, G_NORMALIZE_NFC);
        if (strstr(name, "\ufffd"))
            error_set_setting(error, "encoding", "is needed, since line %" G_GINT64_FORMAT " is not UTF-8", line);
        else if (!is_vouched_for && looks_like_data(name))
            error_set_setting(error, "header",
                              "is needed, since line %" G_GINT64_FORMAT
                              " has \"%s\" for a name. Give true, or a list of names",
                              line, name);
        else if (*name && json_get(folded_names, folded))
            error_set(error, ERROR_DATA, "the header on line %" G_GINT64_FORMAT " has \"%s\" twice. Rename one", line,
                      name);
        else if (json_object_set_new(folded_names, folded, json_true()) == 0 &&
                 json_array_append_new(names, json_string(json_text(spellings, folded) ?: composed)) == 0)
            continue;
        return NULL;
    }
    return g_steal_pointer(&names);
}

static json_t *describe_header(const json_t *settings, const json_t *spellings, const char *delimiter,
                               const Trial *trial, const GString *head, bool is_whole, GError **error)
{
    int title = json_get(settings, "skip_lines") ? 0 : (int)count_titles(trial);
    if (!json_get(settings, "skip_lines") && !check_header_is_sure(trial->records, title, error))
        return NULL;
    const json_t *record = json_array_get(trial->records, title);
    bool is_padded = json_flag(record, "padded");
    json_auto_t *unpadded =
        is_padded ? try_delimiter(*delimiter, true, trial->skipped_lines, head, is_whole).records : NULL;
    json_t *names =
        read_header(json_array_get(unpadded, title) ?: record, spellings, json_get(settings, "header") != NULL, error);
    return names ? json_pack("{ss so sO si sb}", "delimiter", delimiter, "names", names, "header",
                             json_get(record, "line"), "title", title, "padded", is_padded)
                 : NULL;
}

CsvParser *csv_dialect_parse(const json_t *dialect, int64_t line, CsvHandler handler, void *context)
{
    CsvParser *parser = csv_parser_new(*json_text(dialect, "delimiter"), line, handler, context);
    if (json_flag(dialect, "padded"))
        csv_parser_drop_padding(parser);
    return parser;
}

json_t *csv_dialect_find(const json_t *settings, const json_t *spellings, const GString *head, bool is_whole,
                         GError **error)
{
    bool has_hint = g_regex_match_simple("^sep=.\\r?\\n", head->str, G_REGEX_RAW, 0); /* as Excel takes it */
    char given[] = {*(json_text(settings, "delimiter")
                          ?: has_hint ? head->str + strlen("sep=")
                                      : ""),
                    '\0'},
         delimiter[2] = "";
    int64_t skipped_lines = json_int(settings, "skip_lines") ?: has_hint;
    Trial trial = {0};
    bool is_chosen =
        choose_delimiter(*given ? given : ",;\t|", skipped_lines, head, is_whole, &trial, delimiter, error);
    json_auto_t *records = trial.records;
    if (!is_chosen || !json_array_size(records)) {
        if (is_chosen && (!is_whole || strchr(head->str, '"')))
            error_set(error, ERROR_DATA, "its first record does not end, or has a quote out of place");
        return is_chosen && is_whole && !strchr(head->str, '"') ? json_null() : NULL;
    }
    json_t *header = json_get(settings, "header");
    if (json_is_array(header))
        return json_pack("{ss sO sI}", "delimiter", delimiter, "names", header, "header", (json_int_t)skipped_lines);
    return describe_header(settings, spellings, delimiter, &trial, head, is_whole, error);
}

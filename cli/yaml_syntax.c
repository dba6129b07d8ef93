#include "cli/yaml_syntax.h"

static const char NO_BREAK_SPACE[] = "\u00a0";

/* Guesses at the mistake on `line`, and says what to do about it. libyaml may notice a mistake only on the line after
 * it, so `line_before` is looked at too. */
static const char *choose_hint(const char *line_before, const char *line)
{
    if (g_str_has_prefix(line, "```"))
        return "Remove the lines of Markdown's code fence";

    size_t indent = strspn(line, " ");
    if (line[indent] == '\t')
        return "Indent with spaces, not tabs";

    if (strstr(line, NO_BREAK_SPACE) || strstr(line_before, NO_BREAK_SPACE))
        return "This line or the one before has a no-break space. Type a plain one";
    if (strstr(line, "${"))
        return "Put a value with ${...} in quotes";
    return "Check the indentation, and put a value with : # * { or [ in quotes";
}

/* Chooses the hint for a mistake on the line of `text` with this index, from 0. */
static const char *choose_hint_at(const char *text, size_t line_index)
{
    /* The last piece of a limited split is all the rest of the text, so one more piece is asked for than is needed. */
    g_auto(GStrv) lines = g_strsplit(text, "\n", (int)line_index + 2);

    if (line_index >= g_strv_length(lines))
        return choose_hint("", "");
    if (line_index == 0)
        return choose_hint("", lines[0]);
    return choose_hint(lines[line_index - 1], lines[line_index]);
}

/* The line, from 1, of the byte at `offset` in `text`. */
static size_t line_of_offset(const char *text, size_t offset)
{
    size_t line = 1;
    for (size_t i = 0; i < offset; i++)
        if (text[i] == '\n')
            line++;
    return line;
}

void yaml_syntax_set_error(const yaml_parser_t *parser, const char *file, const char *text, GError **error)
{
    /* For bytes that it cannot decode, libyaml gives an offset and no line. */
    if (parser->error == YAML_READER_ERROR) {
        size_t line = line_of_offset(text, parser->problem_offset);
        error_set(error, ERROR_CONFIG, "%s:%zu: %s. Save the file as UTF-8", file, line, parser->problem);
        return;
    }

    /* libyaml counts lines from 0. Its context is a phrase such as "while parsing a flow mapping". */
    g_autoptr(GString) problem = g_string_new(parser->problem);
    if (parser->context)
        g_string_append_printf(problem, " %s from line %zu", parser->context, parser->context_mark.line + 1);

    size_t line_index = parser->problem_mark.line;
    const char *hint = choose_hint_at(text, line_index);
    error_set(error, ERROR_CONFIG, "%s:%zu: %s. %s", file, line_index + 1, problem->str, hint);
}

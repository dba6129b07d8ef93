/* Completion for bash and zsh: commands, their verbs, their options, and those options' values. A text value with no
 * choices may be a path, so files are offered for it. */
#include "cli/commands/commands.h"
#include "cli/reference/reference.h"

/* Each command's case sets `verbs` and `options`, and `valued`, which maps an option that takes a value to its
 * choices. Bash makes a word of the = in --name=value, which is dropped. */
static const char BASH_OPENING[] = "# Completion of tidemark for bash, from `tidemark reference bash`.\n"
                                   "_tidemark() {\n"
                                   "    local current=$2 word pending='' arguments=0 verbs='' options='' offers\n"
                                   "    local -A valued=()\n"
                                   "    case ${COMP_WORDS[1]} in\n";

static const char BASH_CLOSING[] = "    for word in \"${COMP_WORDS[@]:2:COMP_CWORD>2?COMP_CWORD-2:0}\"; do\n"
                                   "        if [[ -z $word || $word == = ]]; then continue\n"
                                   "        elif [[ -n $pending ]]; then pending=''\n"
                                   "        elif [[ -n ${valued[$word]+set} ]]; then pending=$word\n"
                                   "        elif [[ $word != -* ]]; then arguments=$((arguments + 1))\n"
                                   "        fi\n"
                                   "    done\n"
                                   "    if ((COMP_CWORD == 1)); then offers=$commands\n"
                                   "    elif [[ -n $pending ]]; then offers=${valued[$pending]}\n"
                                   "    elif [[ $current == -* ]]; then offers=\"$options --help\"\n"
                                   "    elif ((arguments == 0)); then offers=$verbs\n"
                                   "    fi\n"
                                   "    [[ ${offers-} != FILE ]] || { compopt -o default; offers=''; }\n"
                                   "    mapfile -t COMPREPLY < <(compgen -W \"${offers-}\" -- \"$current\")\n"
                                   "}\n"
                                   "complete -F _tidemark tidemark\n";

static const char ZSH_OPENING[] = "#compdef tidemark\n"
                                  "# Completion of tidemark for zsh, from `tidemark reference zsh`.\n"
                                  "if ((CURRENT == 2)); then\n"
                                  "    local -a commands=(\n";

static const char ZSH_MIDDLE[] = "    )\n"
                                 "    _describe command commands\n"
                                 "    return\n"
                                 "fi\n"
                                 "shift words\n"
                                 "((CURRENT--))\n"
                                 "case $words[1] in\n";

/* The words that may come first, from a usage such as "list|describe NAME|new NAME", with spaces between. */
static char *list_verbs(const Command *command)
{
    GString *verbs = g_string_new(NULL);
    g_auto(GStrv) forms = g_strsplit(command->usage ?: "", "|", -1);
    for (char **form = forms; *form && g_ascii_islower(**form); form++)
        g_string_append_printf(verbs, "%s%.*s", verbs->len ? " " : "", (int)strcspn(*form, " "), *form);
    return g_string_free(verbs, false);
}

static bool may_be_path(const Setting *option)
{
    return !option->choices && (option->type == SETTING_TEXT || option->type == SETTING_NAMES);
}

static char *list_choices(const Setting *option)
{
    return option->choices ? g_strjoinv(" ", (char **)option->choices) : g_strdup("");
}

static void print_bash_case(const Command *command)
{
    g_autofree char *verbs = list_verbs(command);
    g_autoptr(GString) options = g_string_new(NULL);
    g_autoptr(GString) valued = g_string_new(NULL);
    for (const Setting *option = command->options; option->name; option++) {
        if (!option->help)
            continue;
        g_autofree char *choices = list_choices(option);
        g_string_append_printf(options, " --%s", option->name);
        if (option_placeholder(option))
            g_string_append_printf(valued, " [--%s]='%s'", option->name, may_be_path(option) ? "FILE" : choices);
        if (option_is_file(option))
            g_string_append(valued, " [-f]='FILE'");
    }
    printf("    %s)\n        verbs='%s' options='%s'\n        valued=(%s ) ;;\n", command->name, verbs, options->str,
           valued->str);
}

void completion_print_bash(void)
{
    g_autoptr(GString) names = g_string_new(NULL);
    fputs(BASH_OPENING, stdout);
    for (const Command *const *command = COMMANDS; *command; command++) {
        if (!(*command)->help)
            continue;
        g_string_append_printf(names, "%s ", (*command)->name);
        print_bash_case(*command);
    }
    printf("    esac\n    local commands='%s--help --version'\n", names->str);
    fputs(BASH_CLOSING, stdout);
}

/* One argument of _arguments, for the option under the name `spelling`. */
static void print_zsh_option(const Setting *option, const char *spelling)
{
    bool repeats = option->type == SETTING_NAMES || option->type == SETTING_WORDS;
    g_autoptr(GString) spec = g_string_new(option->help);
    g_string_replace(spec, "\\", "\\\\", 0);
    g_string_replace(spec, "]", "\\]", 0);
    g_autofree char *head = g_strdup_printf("%s%s[", repeats ? "*" : "", spelling);
    g_string_append_c(g_string_prepend(spec, head), ']');
    g_autofree char *choices = list_choices(option);
    if (option->choices)
        g_string_append_printf(spec, ":%s:(%s)", option->name, choices);
    else if (option_placeholder(option))
        g_string_append_printf(spec, ":%s:%s", option->name, may_be_path(option) ? "_files" : " ");
    g_autofree char *quoted = g_shell_quote(spec->str);
    printf("        %s \\\n", quoted);
}

static void print_zsh_case(const Command *command)
{
    printf("%s)\n    _arguments \\\n", command->name);
    for (const Setting *option = command->options; option->name; option++) {
        g_autofree char *spelling = g_strdup_printf("--%s%s", option->name, option_placeholder(option) ? "=" : "");
        if (option->help)
            print_zsh_option(option, spelling);
        if (option_is_file(option))
            print_zsh_option(option, "-f");
    }
    g_autofree char *verbs = list_verbs(command);
    if (*verbs)
        printf("        '1:verb:(%s)' \\\n", verbs);
    printf("        '--help[Show the options.]'%s ;;\n", command->max_args ? " '*:argument:()'" : "");
}

void completion_print_zsh(void)
{
    fputs(ZSH_OPENING, stdout);
    for (const Command *const *command = COMMANDS; *command; command++) {
        if (!(*command)->help)
            continue;
        g_autofree char *entry = g_strjoin(":", (*command)->name, (*command)->help, NULL);
        g_autofree char *quoted = g_shell_quote(entry);
        printf("        %s\n", quoted);
    }
    fputs(ZSH_MIDDLE, stdout);
    for (const Command *const *command = COMMANDS; *command; command++)
        if ((*command)->help)
            print_zsh_case(*command);
    puts("esac");
}

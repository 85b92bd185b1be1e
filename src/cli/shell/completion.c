/* Completions for bash and zsh, from the command table. */
#include "cli/shell/help.h"

#include <string.h>

static bool is_optional(const gw_option *option)
{
    return option->value[0] == '[';
}

static bool takes(const gw_option *option, const char *kind)
{
    return strcmp(option->value + strspn(option->value, "[="), kind) == 0 ||
           strcmp(option->value, gw_phrasef("[%s]", kind).text) == 0;
}

static void put_bash_command(const gw_command *command)
{
    static const char *const arguments[] = {[GW_TAKES_NOTHING] = "",
                                            [GW_TAKES_WORDS] = "",
                                            [GW_TAKES_FILES] = "files",
                                            [GW_TAKES_COMMAND] = "command"};
    const gw_option *option;
    printf("    %s)\n        arguments=%s options='--help", command->name ? command->name : "*",
           arguments[command->arguments]);
    for (size_t i = 0; (option = gw_option_at(command, i)); i++)
        if (option->help)
            printf(" --%s%s", option->name, option->value && option->value[0] == '=' ? "=" : "");
    printf("%s'\n        values=(", command->name ? "" : " --version");
    for (size_t i = 0; (option = gw_option_at(command, i)); i++) {
        if (!option->value)
            continue;
        const char *kind = option->choices         ? option->choices
                           : takes(option, "FILE") ? "-f"
                           : takes(option, "DIR")  ? "-d"
                                                   : "-";
        printf("\n            [--%s=]='%s'", option->name, kind);
        if (!is_optional(option))
            printf(" [--%s]='%s'", option->name, kind);
        if (!is_optional(option) && option->id < GW_OPTION_JSON)
            printf(" [-%c]='%s'", option->id, kind);
    }
    puts(")\n        ;;");
}

void gw_print_bash_completion(void)
{
    puts("_gpuwhy() {\n"
         "    local word=$2 before=$3 options arguments kind i\n"
         "    local -A values\n"
         "    case ${COMP_WORDS[1]} in");
    for (const gw_command *const *command = gw_commands; *command; command++)
        put_bash_command(*command);
    put_bash_command(&gw_node_command);
    fputs("    esac\n"
          "    if ((COMP_CWORD == 1)) && [[ $word != -* ]]; then\n"
          "        mapfile -t COMPREPLY < <(compgen -W 'help",
          stdout);
    for (const gw_command *const *command = gw_commands; *command; command++)
        printf(" %s", (*command)->name);
    puts("' -- \"$word\")\n"
         "        return\n"
         "    fi\n"
         "    for ((i = 2; i < COMP_CWORD; i++)); do\n"
         "        [[ ${COMP_WORDS[i]} == -- ]] || continue\n"
         "        [[ $arguments == command ]] && ((i + 1 < COMP_CWORD)) && arguments=files\n"
         "        options='' values=()\n"
         "    done\n"
         "    # Bash makes a word of the = in --json=FILE.\n"
         "    [[ ${COMP_WORDS[COMP_CWORD]} == = ]] && before+== word=\n"
         "    [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}=\n"
         "    [[ $before == -* ]] && kind=${values[$before]-}\n"
         "    if [[ -z ${kind-} ]]; then\n"
         "        case $word/$arguments in\n"
         "        -* | */) kind=$options ;;\n"
         "        */files) kind=-f ;;\n"
         "        */command) kind=-c ;;\n"
         "        esac\n"
         "    fi\n"
         "    case $kind in\n"
         "    -) COMPREPLY=() ;;\n"
         "    -?)\n"
         "        compopt -o filenames 2>/dev/null\n"
         "        mapfile -t COMPREPLY < <(compgen \"$kind\" -- \"$word\")\n"
         "        ;;\n"
         "    *)\n"
         "        mapfile -t COMPREPLY < <(compgen -W \"$kind\" -- \"$word\")\n"
         "        [[ ${COMPREPLY[*]} != *= ]] || compopt -o nospace 2>/dev/null\n"
         "        ;;\n"
         "    esac\n"
         "}\n"
         "complete -F _gpuwhy gpuwhy");
}

/* Inside single quotes, and inside a specification for _arguments or _describe. */
static void put_zsh_text(const char *text)
{
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            printf(strchr("[]:\\", *text) ? "\\%c" : "%c", *text);
    }
}

static void put_zsh_option(const gw_option *option, const char *word)
{
    printf(" \\\n            '%s[", word);
    put_zsh_text(option->help);
    putchar(']');
    if (option->value)
        printf(":%s%s:", is_optional(option) ? ":" : "", option->name);
    if (option->choices)
        printf("(%s)", option->choices);
    else if (option->value)
        fputs(takes(option, "FILE") ? "_files" : takes(option, "DIR") ? "_files -/" : " ", stdout);
    putchar('\'');
}

static void put_zsh_command(const gw_command *command)
{
    static const char *const arguments[] = {
        [GW_TAKES_NOTHING] = "",
        [GW_TAKES_WORDS] = " '*: : '",
        [GW_TAKES_FILES] = " '*:file:_files'",
        [GW_TAKES_COMMAND] = " '(-)1:command:_command_names -e' '*::argument:_normal'"};
    printf("    %s)\n        %s_arguments -S '--help[print the options and examples]'%s",
           command->name ? command->name : "*",
           command->name ? "shift words; ((CURRENT--))\n        " : "",
           arguments[command->arguments]);
    const gw_option *option;
    for (size_t i = 0; (option = gw_option_at(command, i)); i++) {
        if (!option->help)
            continue;
        const char *joint = !option->value ? "" : is_optional(option) ? "=-" : "=";
        put_zsh_option(option, gw_phrasef("--%s%s", option->name, joint).text);
        if (option->id < GW_OPTION_JSON)
            put_zsh_option(option, gw_phrasef("-%c", option->id).text);
    }
    puts("\n        ;;");
}

void gw_print_zsh_completion(void)
{
    puts("#compdef gpuwhy\n_gpuwhy() {\n    local -a commands=(");
    for (const gw_command *const *command = gw_commands; *command; command++) {
        printf("        '%s:", (*command)->name);
        put_zsh_text((*command)->purpose);
        puts("'");
    }
    puts("    )\n"
         "    if ((CURRENT == 2)) && [[ $PREFIX != -* ]]; then\n"
         "        _describe command commands\n"
         "        return\n"
         "    fi\n"
         "    case $words[2] in");
    for (const gw_command *const *command = gw_commands; *command; command++)
        put_zsh_command(*command);
    put_zsh_command(&gw_node_command);
    puts("    esac\n}\n"
         "if [[ $funcstack[1] == _gpuwhy ]]; then _gpuwhy \"$@\"; else compdef _gpuwhy gpuwhy; fi");
}

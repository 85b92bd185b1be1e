/* gpuwhy shell */
#include "cli/shell/help.h"

#include <errno.h>
#include <string.h>

typedef struct {
    const char *completion, *man_folder;
} settings;

enum {
    COMPLETION = GW_OPTION_FIRST_FREE,
    MAN
};

static const gw_option OPTIONS[] = {
    {"completion", COMPLETION, "SHELL", "print the completions for bash or zsh", "bash zsh"},
    {"man", MAN, "DIR", "write the man pages into DIR", NULL},
    {0},
};

static bool take_option(void *context, int id, const char *value)
{
    settings *chosen = context;
    *(id == MAN ? &chosen->man_folder : &chosen->completion) = value;
    return true;
}

static int print_completion(const char *shell)
{
    if (strcmp(shell, "bash") == 0)
        gw_print_bash_completion();
    else if (strcmp(shell, "zsh") == 0)
        gw_print_zsh_completion();
    else
        return gw_complain("--completion takes bash or zsh, not \"%s\".", shell);
    return fflush(stdout) == 0 && !ferror(stdout)
               ? GW_EXIT_DONE
               : gw_complain("cannot write: %s.", strerror(errno));
}

static int shell_main(int argc, char **argv)
{
    settings chosen = {0};
    int status = gw_parse_options(&gw_shell_command, argc, argv, take_option, &chosen);
    if (status != GW_GO_ON)
        return status;
    if (optind < argc || (!chosen.completion && !chosen.man_folder))
        return gw_complain("shell takes --completion bash, --completion zsh or --man DIR.");
    if (chosen.man_folder && !gw_write_man_pages(chosen.man_folder))
        return GW_EXIT_USAGE;
    return chosen.completion ? print_completion(chosen.completion) : GW_EXIT_DONE;
}

const gw_command gw_shell_command = {
    .name = "shell",
    .usage = "--completion SHELL | --man DIR",
    .purpose = "Give completions and man pages to a copy that was not installed.",
    .options = {OPTIONS},
    .examples = "eval \"$(gpuwhy shell --completion bash)\"\n"
                "gpuwhy shell --man ~/.local/share/man/man1\n",
    .main = shell_main,
};

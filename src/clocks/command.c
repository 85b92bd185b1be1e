#include "clocks/command.h"

#include "base/text.h"

#include <string.h>

static const char WRAPPERS[] =
    " runuser setpriv sudo nice ionice chrt taskset numactl nohup setsid "
    "stdbuf time timeout ";

static bool is_one_of(const char *word, const char *words)
{
    return !strchr(word, ' ') && strstr(words, gw_phrasef(" %s ", word).text);
}

/* Takes what follows `env`, and returns the command that it starts. */
static char *const *apply_env(json_t *env, char *const *word)
{
    for (; *word && **word == '-'; word++) {
        if (is_one_of(*word, " - -i --ignore-environment "))
            json_object_clear(env);
        else if (is_one_of(*word, " -u --unset ") && word[1])
            json_object_del(env, *++word);
        else if (is_one_of(*word, " -C --chdir ") && word[1])
            word++;
        else if (gw_starts_with(*word, "--unset="))
            json_object_del(env, *word + strlen("--unset="));
        else if (gw_starts_with(*word, "-u"))
            json_object_del(env, *word + strlen("-u"));
    }
    for (const char *equals; *word && (equals = strchr(*word, '=')); word++)
        json_object_set_new(env, gw_phrasef("%.*s", (int)(equals - *word), *word).text,
                            json_string(equals + 1));
    return word;
}

json_t *gw_env_of_command(json_t *inherited, char *const *command)
{
    json_t *env = inherited ? json_copy(inherited) : json_object();
    while (*command) {
        if (is_one_of(basename(*command), WRAPPERS))
            while (*command && strcmp(basename(*command), "env") != 0)
                command++;
        if (!*command || strcmp(basename(*command), "env") != 0)
            break;
        command = apply_env(env, command + 1);
    }
    return env;
}

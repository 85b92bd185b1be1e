/* What a command line does to its job's environment. Pure. */
#ifndef GW_CLOCKS_COMMAND_H
#define GW_CLOCKS_COMMAND_H

#include <jansson.h>

/* `inherited`, which may be NULL, as an `env` in the command leaves it: at its start, or behind
 * wrappers such as runuser and taskset. The caller owns the result. */
json_t *gw_env_of_command(json_t *inherited, char *const *command);

#endif

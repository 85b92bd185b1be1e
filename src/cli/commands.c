#include "cli/command.h"

const gw_command *const gw_commands[] = {
    &gw_which_command,   &gw_run_command,   &gw_attach_command, &gw_explain_command,
    &gw_compare_command, &gw_top_command,   &gw_doctor_command, &gw_smi_command,
    &gw_serve_command,   &gw_fleet_command, &gw_shell_command,  NULL};

const gw_option *gw_option_at(const gw_command *command, size_t position)
{
    for (size_t i = 0; i < GW_COUNT(command->options); i++)
        for (const gw_option *option = command->options[i]; option && option->name; option++)
            if (position-- == 0)
                return option;
    return NULL;
}

/* What --help, the man pages and the completions share. */
#ifndef GW_HELP_H
#define GW_HELP_H

#include "base/text.h"
#include "cli/command.h"

/* "-o, --output FILE" */
gw_phrase gw_option_synopsis(const gw_option *option);

/* False after a message. */
bool gw_write_man_pages(const char *folder);

void gw_print_bash_completion(void);
void gw_print_zsh_completion(void);

#endif

/* What --help and the man pages share. */
#ifndef GW_HELP_H
#define GW_HELP_H

#include "base/text.h"
#include "cli/command.h"

/* "-o, --output FILE" */
gw_phrase gw_option_synopsis(const gw_option *option);

#endif

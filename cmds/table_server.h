/* The unlisted command that gives Trace.table() its rows. cmds/arrow reads what it writes. */
#pragma once

#include "cmds/command.h"

extern const struct subcommand table_server_command;

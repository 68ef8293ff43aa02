#pragma once

#include "support/command_line.h"

extern const char ARGUMENTS_HELP[];

/* `json` is right after a failure too, so that the failure can be reported in that form. */
VESTA_NODISCARD vesta_status arguments_parse(int count, char **words, arguments *self);

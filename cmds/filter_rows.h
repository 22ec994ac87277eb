/* The rows of reading_filter_options that xtrace top has too. */
#pragma once

#include "cmds/command.h"

#define HIDE_OPTION                                                                                \
	{                                                                                          \
		'H', "hide", "PATTERN", OPTION_LIST, SETTING(filter.hide),                         \
			"hide these functions, but keep what they call", NULL                      \
	}

#define FILE_OPTION                                                                                \
	{                                                                                          \
		'L', "file", "PATH[@hide]", OPTION_LIST, SETTING(filter.files),                    \
			"only the functions of this source file or folder, or all but those", NULL \
	}

#define OWN_CODE_OPTION                                                                            \
	{                                                                                          \
		0, "own-code", NULL, OPTION_FLAG, SETTING(filter.own_code),                        \
			"only the project's code and its direct calls", NULL                       \
	}

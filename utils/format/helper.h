/* How xtrace-helper is started. cmds/helper/main.c lists its commands. */
#pragma once

/*
 * The descriptors that it inherits. The answer file is also its standard error. So after a failure,
 * that file holds the cause, whether the helper gave it or the loader did.
 */
enum helper_file {
	HELPER_BINARY,
	HELPER_ANSWER,
	HELPER_ERRORS,
	HELPER_CONTROL,
	HELPER_FILES,
};

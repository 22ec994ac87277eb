/* Running the command of xtrace check. */
#pragma once

#include "cmds/judging.h"

/* The words of those options given that are in the tables. Free the items. */
string_array check_given_words(const struct judging *judging,
			       const struct option_row *const *tables);

/* False if the command could not be run, which has been told of. */
bool check_record(const struct judging *judging, const char *directory, int *wait_status);

/* The same for the side AFTER, where a command that fails is a failure in the verdict. */
bool check_record_after(struct judging *judging, const char *directory);

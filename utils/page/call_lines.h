/*
 * The table callLines: the calls that each line has made, from record --call-sites.
 */
#pragma once

#include "utils/page/profile.h"

struct call_line {
	const struct call_site *site;
	WITH_COUNTS;
};

/* Those with the most time come first. Free the items. */
typedef ARRAY(struct call_line) call_line_array;

call_line_array call_lines_collect(struct trace *trace, const struct filter *filter);

void call_lines_write(struct tables *tables, const call_line_array *lines,
		      const struct profile *profile, const struct budget *budget);

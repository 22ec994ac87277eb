/* How views show the line that made a call. The texts have no control character, and are UTF-8. */
#pragma once

#include "utils/trace/trace.h"

/* Starts zeroed. Each text is made when it is first asked for. */
struct site_labels {
	ARRAY(char *) texts;
};

/*
 * "line 12" if the site is in the function `shown`, which the view has beside it. Otherwise such as
 * "shop/views.py:12". NULL for site 0. The text lasts until the labels are freed.
 */
const char *site_label(struct site_labels *labels, const struct trace *trace, uint32_t site,
		       uint32_t shown);

void site_labels_free(struct site_labels *labels);

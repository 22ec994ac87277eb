/* How views show the line that made a call. The texts have no control character, and are UTF-8. */
#pragma once

#include "utils/analysis/tree.h"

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

/* For a node that has a site. In a tree that is upside down, the line is the node's own. */
const char *site_label_in_tree(struct site_labels *labels, const struct trace *trace,
			       const struct tree *tree, uint32_t node, bool is_upside_down);

/* The word between a node's name and that label. */
static inline const char *site_preposition(bool is_upside_down)
{
	return is_upside_down ? "at" : "from";
}

void site_labels_free(struct site_labels *labels);

/* A text for each function that no other function has, with no control character, in UTF-8. */
#pragma once

#include "utils/trace/trace.h"

enum label_style {
	LABEL_SHORT,   /* the name, with "(file:line)" if another function has that name too */
	LABEL_LOCATED, /* the name, with "(file:line)" if it has a file */
	LABEL_BARE,    /* the name, for a format that tells functions apart by their places too */
};

/* By index in the trace. Where even the places are the same, "#2" and so on follow. */
char **labels_new(const struct trace *trace, enum label_style style);

/* For a format that has no other way to tell: a sampled function's label ends in "[sampled]". */
char **labels_new_marked(const struct trace *trace, enum label_style style);
void labels_free(char **labels);

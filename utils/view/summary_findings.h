/* A summary's findings, for people. */
#pragma once

#include "utils/view/summary.h"

/* In lines that fit `out->columns`, which must be at least 80. */
void summary_findings_text(struct output *out, const struct finding *finding);

void summary_findings_markdown(struct output *out, const struct finding *finding);

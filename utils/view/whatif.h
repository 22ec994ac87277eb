/* A prediction or a ranking, as text or JSON. */
#pragma once

#include "utils/view/format.h"
#include "utils/whatif/whatif.h"

void whatif_print(struct output *out, const struct trace *trace,
		  const struct whatif_question *question, const struct whatif *whatif,
		  enum view_format format);

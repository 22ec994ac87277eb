/* The tasks that were still suspended when their thread ended. */
#pragma once

#include "utils/trace/suspensions.h"
#include "utils/view/format.h"

/* Lines of comment below a view, if there are any such tasks. */
void waiting_print(struct output *out, const struct trace *trace,
		   const struct suspensions *suspensions);

/* The members "suspended_tasks" and "suspended_task_count", likewise. */
void waiting_json(struct json *json, const struct trace *trace,
		  const struct suspensions *suspensions);

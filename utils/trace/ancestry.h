/* Which process image each one was forked, spawned or exec'd from. For processes.c. */
#pragma once

#include "utils/trace/trace.h"

/* Also ends each image that called exec, and the last one of the launched process. */
void ancestry_link(struct trace *trace);

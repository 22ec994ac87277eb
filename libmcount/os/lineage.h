/*
 * The facts that tell this process from others with the same pid, in other PID namespaces or at
 * other times. They all come from /proc, and are left at 0 if /proc is not mounted.
 */
#pragma once

#include <stdbool.h>

#include "utils/format/log.h"

/* Completes a LOG_PROCESS record whose pid and parent's pid are set. Needs the process lock. */
void lineage_describe(struct log_record *record);

/* Adds the host and the rank. A forked child has its parent's. Needs the process lock. */
void lineage_place(struct log_record *record, bool is_forked);

/*
 * Whether the program has unshared its PID namespace and has made no child since. The next child
 * will be process 1 there, and every fork fails once process 1 ends. So the runtime must not clone.
 */
bool lineage_next_child_is_init(void);

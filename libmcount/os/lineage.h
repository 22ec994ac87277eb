/*
 * What tells this process from others that have its pid, in other PID namespaces or at other times.
 * All of it comes from /proc, and is left at 0 where there is none.
 */
#pragma once

#include <stdbool.h>

#include "utils/format/log.h"

/* Completes a LOG_PROCESS record that has its pid and its parent's. Call it with the process lock.
 */
void lineage_describe(struct log_record *record);

/*
 * Whether the program has unshared its PID namespace and has made no child since. The next child
 * will be process 1 there, and once that has ended every fork fails. So the runtime must make none.
 */
bool lineage_next_child_is_init(void);

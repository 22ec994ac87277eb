/* Storing the names of native functions, so that the trace does not depend on the binaries. */
#pragma once

#include "utils/record/header.h"

struct naming;

struct naming *naming_new(void);
void naming_free(struct naming *naming);

/*
 * Opens the binaries of a process's native functions now, while they are still there. For one that
 * is not, it asks the process for a copy; see LOG_PIN. Returns whether there are such functions.
 */
bool naming_pin(struct naming *naming, const char *run_folder, uint32_t process);

/* Makes the LOG_SYMBOL for a LOG_NATIVE of a process that is pinned, as resolver_name() does. */
bool naming_resolve(struct naming *naming, const struct log_record *native,
		    struct log_record *symbol);

/* The path of its binary, or "". */
const char *naming_library(const struct naming *naming, const struct log_record *native);

/* Appends the names of all native functions that processes 1 to `count` have logged. */
void naming_store(struct naming *naming, const char *run_folder, uint32_t count,
		  struct header *header);

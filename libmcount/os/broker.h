/*
 * Asking the recorder for what this process can no longer get by itself; see utils/format/broker.h.
 * These keep no descriptor open, and are safe in a vfork child and in a signal handler.
 */
#pragma once

#include "utils/format/broker.h"

/* Takes the key's text, from the environment or the control file. Anything else removes the key. */
void broker_set_key(const char *text);

/* The key's text, or "". */
const char *broker_key(void);

/* Whether a file is on the device of the run folder, or that is unknown. */
bool broker_is_home_device(uint64_t device);

/* Returns a descriptor that closes on exec, or -errno. This fills in the password. */
long broker_get_file(struct broker_request request);

/* Returns the helper's wait status, and a descriptor for its answer, or else -errno. */
long broker_run_helper(struct broker_helper_request *request, int binary, int *answer);

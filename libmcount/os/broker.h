/*
 * Asks the recorder for files that this process cannot open itself; see utils/format/broker.h.
 * These functions keep no descriptor open, and are safe in a vfork child and in a signal handler.
 */
#pragma once

#include "utils/format/broker.h"

/* Sets the key from the environment's or the control file's text. NULL or bad text clears it. */
void broker_set_key(const char *text);

/* The key's text, or "". */
const char *broker_key(void);

/* Whether `device` holds the run folder. Also true when there is no key to tell by. */
bool broker_is_home_device(uint64_t device);

/* Fills in the request's password. Returns a descriptor that closes on exec, or -errno. */
long broker_get_file(struct broker_request request);

/* Returns the helper's wait status, or -errno. `*answer` receives a descriptor for its output. */
long broker_run_helper(struct broker_helper_request *request, int binary, int *answer);

/* Returns a socket for broker_thaw(), or -errno. `*list` receives the reply's file, or -1. */
long broker_freeze(int *list);
void broker_thaw(int socket);

/*
 * Standing in for the program towards signals: each one that is sent to xtrace reaches the program
 * once, and xtrace is stopped for as long as the program is.
 */
#pragma once

#include <sys/types.h>

/* Call with every signal blocked. */
void relay_begin(pid_t pid);

/* The program has been stopped by this signal. Returns when it goes on. */
void relay_stop(int number);

/*
 * The program has ended. Signals are dropped from here until relay_restore(), so that they cannot
 * stop xtrace from finishing the trace.
 */
void relay_end(void);
void relay_restore(void);

/* For a child other than the program that has ended. It may be the relay's own. */
void relay_reap(pid_t child);

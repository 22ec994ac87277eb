/*
 * A child that idles in xtrace's process group, to learn what xtrace cannot.
 *
 * A signal does not say whether it was sent to a process or to its group. In the second case the
 * program has it already, and so has the witness. And while xtrace is stopped along with the
 * program, the witness wakes it if the program alone is continued.
 *
 * Call all of these with every signal blocked. Only witness_saw() is for signal handlers.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct witness {
	pid_t pid; /* 0 if there is none; it has then seen nothing */
	int channel;
};

void witness_start(struct witness *witness, pid_t program);
void witness_end(struct witness *witness);

/*
 * Whether it has had this signal since it was last asked. The kernel signals a group from its
 * newest member to its oldest, so the witness has it before xtrace does.
 */
bool witness_saw(const struct witness *witness, int number);

/* While it watches, it sends SIGCONT whenever the program is not stopped. */
void witness_watch(const struct witness *witness, bool watching);

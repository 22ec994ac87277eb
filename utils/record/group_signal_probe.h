/*
 * The probe is an idle child in xtrace's process group. It has two jobs.
 *
 * A signal does not say whether it was sent to one process or to the whole group. If the probe got
 * the signal too, it went to the group, so the program has it already and xtrace must not relay it.
 *
 * When xtrace has stopped itself along with the program, it cannot notice that the program alone is
 * continued. The probe notices that, and continues xtrace.
 *
 * Call these with every signal blocked. Only group_signal_probe_saw() is safe in a signal handler.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct group_signal_probe {
	pid_t pid; /* 0 if there is no probe; every signal then counts as not seen */
	int channel;
};

void group_signal_probe_start(struct group_signal_probe *probe, pid_t program);
void group_signal_probe_end(struct group_signal_probe *probe);

/*
 * Whether the probe has had this signal since it was last asked. The kernel signals a group from
 * its newest member to its oldest, so the probe has the signal before xtrace does.
 */
bool group_signal_probe_saw(const struct group_signal_probe *probe, int number);

/* While the probe watches, it sends xtrace SIGCONT whenever the program is not stopped. */
void group_signal_probe_watch(const struct group_signal_probe *probe, bool watching);

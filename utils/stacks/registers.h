/*
 * The registers of a thread in another process. A stop would make some blocked calls fail with
 * EINTR, so a blocked thread is left alone if it can be: /proc gives two of its registers. A
 * running thread is stopped with ptrace, unless it is between two sleeps of a long write.
 */
#pragma once

#include <sys/types.h>

#include "utils/record/tracee.h"
#include "utils/symbols/unwind_step.h"

/* False if the thread is running, or gone. */
bool registers_of_blocked(pid_t tid, struct registers *registers);

/*
 * Stops the thread until registers_release(), which takes `*signal`. False, with errno set, if it
 * cannot. EBUSY means such a write, and EAGAIN that it has blocked. After ETIMEDOUT the thread is
 * released only when the calling thread ends.
 */
bool registers_stop(pid_t tid, struct registers *registers, int *signal);
void registers_release(pid_t tid, int signal);

/*
 * For a blocked thread whose return address is still in its link register. Stops it until
 * tracee_release(), and its call then goes on. False if it might not, or the thread has woken.
 */
bool registers_stop_blocked(pid_t tid, struct registers *registers, struct tracee *tracee);

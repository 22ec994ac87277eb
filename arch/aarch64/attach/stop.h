/* The requests to ptrace that machine.c shares with stop.c. */
#pragma once

#include "arch/common/attach.h"

/* At a system call's stop, this register reads as 0 on the way in, and as 1 on the way out. */
#define STOP_SIDE 7

/* Reads one set of registers, such as NT_PRSTATUS. Returns its size, or 0. */
size_t stop_get_set(pid_t tid, int set, void *data, size_t size);
bool stop_put_set(pid_t tid, int set, const void *data, size_t size);

/* Lets the thread run to its next stop, at either side of a system call too. False if it ends. */
bool stop_go_on(pid_t tid, long signal, int *status);

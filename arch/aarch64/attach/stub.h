/* What stub.S and machine.c agree on. machine.c asserts that the structures match. */
#pragma once

#include "arch/common/attach_call.h"

#define FRAME_LAST_SIGNAL 72
#define FRAME_FIRST_ARGUMENT 80
#define FRAME_NUMBER 88
#define FRAME_OLD_MASK 168
#define FRAME_REGISTERS 312

/* In place of a number, if the thread has no system call to make again. */
#define NO_CALL (-1)

/* What stub.S and machine.c agree on. machine.c asserts that the structures match. */
#pragma once

#include "arch/common/attach_call.h"

#define FRAME_LAST_SIGNAL 72
#define FRAME_OLD_MASK 80
#define FRAME_COMPONENTS 88
#define FRAME_REGISTERS 96

#define RED_ZONE 128
#define XSAVE_HEADER 512

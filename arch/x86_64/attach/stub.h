/* What stub.S and machine.c agree on. machine.c asserts that the structures match. */
#pragma once

#define FRAME_FUNCTION 0
#define FRAME_ARGUMENTS 8
#define FRAME_FIND_ERRNO 56
#define FRAME_BLOCKED 64
#define FRAME_LAST_SIGNAL 72
#define FRAME_OLD_MASK 80
#define FRAME_COMPONENTS 88
#define FRAME_REGISTERS 96

#define STEP_SOURCES 8
#define STEP_RESULT 72
#define STEP_SKIP 80
#define STEP_SIZE 88

#define RED_ZONE 128
#define XSAVE_HEADER 512

/*
 * What the assembly knows of the runtime's data. libmcount/native/recent.c and python/gates.c check
 * each of these against the declaration that it stands for.
 */
#pragma once

#define HOT_THREAD_STATE 0
#define HOT_THREAD_KEY 8
#define HOT_THREAD_LIMIT 16
#define HOT_THREAD_FRAMES 24
#define HOT_THREAD_SECTION 32
#define HOT_THREAD_RING 40
#define HOT_THREAD_HIDDEN 72
#define HOT_THREAD_SAMPLED_KEY 80
#define HOT_THREAD_SAMPLED_NOW 88
#define HOT_THREAD_GENERATION 120

#define HOT_FRAME_POSITION 0
#define HOT_FRAME_FUNCTION 8
#define HOT_FRAME_SELECTION 12
#define HOT_FRAME_SIZE 16

#define HOT_RECORDING_CONTROL 0
#define HOT_RECORDING_PAUSED 8
#define HOT_RECORDING_EDITION 16
#define HOT_RECORDING_MAX_DEPTH 36
#define HOT_RECORDING_DEEPEST 40
#define HOT_CONTROL_SAMPLE 184
#define HOT_PROCESS_KEY 0

#define HOT_RING_HEAD 128
#define HOT_RING_SLOTS 4096
#define HOT_RING_EVENTS 0x40000

#define HOT_EVENT_RETURN 4
#define HOT_FRAME_STUB 2
#define HOT_FRAME_OBJECT 10
#define HOT_FRAME_MAY_BE_STALE 14
#define HOT_STALE_REACH 4096

#define HOT_SELECT_HIDDEN 1
#define HOT_SELECT_MUTED 2
#define HOT_SELECT_IN_RUN 16
#define HOT_SELECT_LEVEL 32
#define HOT_SELECTION_ATTEND 0x20000000
#define HOT_SELECTION_OWN 0xe0000000
#define HOT_HIDDEN_FULL_BIT 20
#define HOT_HIDDEN_UNFRAMED_SHIFT 42

#define HOT_RECENT_FUNCTIONS 0x4000
#define HOT_RECENT_IS_EXCLUDED 1 /* in a handle there: it matches -N */
#define HOT_RECENT_STUBS 0x1000
#define HOT_DOUBTS 0x1000

#define HOT_GATES_INTERPRETER 0
#define HOT_GATES_TOOL_BIT 8
#define HOT_GATE_RETURN 2
#define HOT_STATE_INTERPRETER 16
#define HOT_PYTHON_STARTING 0
#define HOT_PYTHON_EXTRA_INDEX 8
#define HOT_PYTHON_CODE_EXTRA 0x1e
#define HOT_PYTHON_CODE_MONITORING 0x2a
#define HOT_PYTHON_MONITORING_ACTIVE 0x2c
#define HOT_PYTHON_THREAD_TRACING 0x52
#define HOT_PLAIN_HANDLE_MASK 0xffff0d2f
#define HOT_POSITION_COROUTINE 1

#ifndef __ASSEMBLER__
#define HOT_CHECK(known, declared) _Static_assert((known) == (declared), #known " is out of date")
#endif

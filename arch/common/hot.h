/*
 * What the assembly knows of the runtime's data. The runtime checks each of these against the
 * declaration that it stands for, with HOT_CHECK(). Include arch/hot.h.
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
#define HOT_FRAME_SITED 16
#define HOT_FRAME_SITE 20
#define HOT_FRAME_OWNER 24
#define HOT_FRAME_SIZE 32

#define HOT_RECORDING_CONTROL 0
#define HOT_RECORDING_PAUSED 8
#define HOT_RECORDING_EDITION 16
#define HOT_RECORDING_MAX_DEPTH 36
#define HOT_RECORDING_DEEPEST 40
#define HOT_RECORDING_HAS_LIBCALL 44
#define HOT_CONTROL_SAMPLE 184
#define HOT_PROCESS_KEY 0
#define HOT_PAUSE_MISSED_PYTHON 2

#define HOT_RING_HEAD 128
#define HOT_RING_SLOTS 4096
#define HOT_RING_EVENTS 0x40000

#define HOT_EVENT_RETURN 4
#define HOT_FRAME_STUB 2
#define HOT_FRAME_NATIVE 6
#define HOT_FRAME_OBJECT 10
#define HOT_FRAME_OF_BUILTIN 12
#define HOT_FRAME_MAY_BE_STALE 14
#define HOT_STALE_REACH 4096

#define HOT_SELECT_HIDDEN 1
#define HOT_SELECT_MUTED 2
#define HOT_SELECT_IN_RUN 16
#define HOT_SELECT_LEVEL 32
#define HOT_SELECTION_ATTEND 0x20000000
#define HOT_SELECTION_OWN 0xf0000000
#define HOT_HIDDEN_FULL_BIT 20
#define HOT_HIDDEN_UNFRAMED_SHIFT 42

#define HOT_RECENT_FUNCTIONS 0x4000
#define HOT_RECENT_IS_EXCLUDED 1 /* in a handle there: it matches -N */
#define HOT_RECENT_SITED_BIT 31	 /* in a word there: the handle has HANDLE_SITED */
#define HOT_RECENT_STUBS 0x1000
#define HOT_DOUBTS 0x1000

/* The fields of a rule in libmcount/native/slots.h. */
#define HOT_SLOT_SIZE_BITS 24
#define HOT_SLOT_OFFSET_SHIFT 0	   /* a size: from sp or fp up to the caller's stack pointer */
#define HOT_SLOT_DEPTH_SHIFT 24	   /* a size: from there down to the slot */
#define HOT_SLOT_PROLOGUE_SHIFT 48 /* 8 bits: the instructions up to the hook's return, or 0 */
#define HOT_SLOT_FROM_FP_BIT 56
#define HOT_SLOT_SIGNED_BIT 57
#define HOT_SLOT_B_KEY_BIT 58
#define HOT_SLOT_UNKNOWN_BIT 59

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
#define HOT_PYTHON_VERSION 0x10
#define HOT_PYTHON_FRAME_CODE 0x2e
#define HOT_PYTHON_THREAD_FRAME 0x4c
#define HOT_PYTHON_C_FRAME_FRAME 0x4e
#define HOT_PYTHON_FRAME_POSITION 0x32
#define HOT_PYTHON_FRAME_OWNER 0x34
#define HOT_PYTHON_FRAME_BACK 0x36
#define HOT_FRAME_OWNER_IS_C 3
#define HOT_PLAIN_HANDLE_MASK 0xffff8d2f
#define HOT_PLAIN_CALL_MASK 0xffff8caf
#define HOT_HANDLE_SITED_BIT 47
#define HOT_EDITION_AT 6 /* in bytes, within a handle */
#define HOT_POSITION_COROUTINE 1

#define HOT_SITES_PLACE_FACTOR 0x9e3779b97f4a7c15
#define HOT_SITES_CALLEE_FACTOR 0xd1342543de82ef95
#define HOT_MAP_FACTOR 0x61c88647
#define HOT_MAP_SHIFT 24
#define HOT_MAP_MASK 0
#define HOT_MAP_KEY 16
#define HOT_MAP_VALUE 24

#ifndef __ASSEMBLER__
#define HOT_CHECK(known, declared) _Static_assert((known) == (declared), #known " is out of date")
#endif

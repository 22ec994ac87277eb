/*
 * A ring file: a header page, RING_EVENTS slots, then the spill area.
 *
 * Events are numbered from 0. Those before `tail` are in chunks, those from there to `spilled` are
 * in the spill area, and the rest, up to the head, are in the slots. The thread writes everything
 * but `tail`; neither side ever locks, so either may be stopped or killed at any point.
 *
 * The thread's mapping holds an exclusive flock on the file. The kernel drops it when the mapping
 * goes, which tells the recorder of thread exit, exec and death alike.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define RING_MAGIC 0x31676e6972727478u /* "xtrring1" */
#define RING_HEADER_SIZE 4096u
#define RING_EVENTS (1u << 18)
#define RING_SIZE (RING_HEADER_SIZE + RING_EVENTS * sizeof(uint64_t))

/* Ids cannot tell these apart, since they are used again and each PID namespace has its own. */
enum task_origin {
	TASK_ORIGIN_UNKNOWN,
	TASK_ORIGIN_THREAD,
	TASK_ORIGIN_STRAGGLER, /* a thread that makes calls after its last destructor */
	TASK_ORIGIN_VFORK,
};

/* A task is one thread of one process image. */
struct task_identity {
	uint32_t number;
	uint32_t process; /* the number of the log that holds its names */
	int32_t pid;	  /* differs from that log's in a vfork child */
	int32_t tid;
	char name[16];	  /* as the kernel has it; not always terminated */
	uint32_t stopped; /* it ran on unrecorded, as its ring failed */
	uint32_t origin;  /* enum task_origin */
};

struct ring_header {
	_Atomic uint64_t magic; /* stored last: the rest is valid once it is there */
	struct task_identity task;
	uint32_t locked; /* 0 on a file system that has no flock */

	/* Event `spill_base` is at file offset RING_SIZE. It moves only while tail >= spilled. */
	_Atomic uint64_t spill_base;
	_Atomic uint64_t spilled;

	/* The thread sets it to have its process's modules opened; the recorder clears it. */
	_Atomic uint32_t pin_request;

	/* The low half of the number of events written, stored with release order. */
	_Alignas(64) _Atomic uint32_t head;

	/* Moves only after the chunk is in the events file. */
	_Alignas(64) _Atomic uint64_t tail;
};

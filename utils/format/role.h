/*
 * What part a function plays in suspending work and in handing it on. The recorder's triggers and
 * the readers must agree on which call is a job.
 */
#pragma once

#include "utils/format/log.h"

enum role {
	ROLE_MAY_BE_ROOT = 1, /* a word after its entry may say which task or coroutine it begins */
	ROLE_COROUTINE = 2,   /* it suspends only to await, unlike a generator of either kind */
	ROLE_PYTHON = 4,      /* or a region */
	ROLE_SCHEDULES = 8,   /* it hands on work, or waits for it, on its caller's behalf */
	ROLE_HOSTS = 16,      /* work that is handed on inside it may be shown beneath it */

	/* In a thread that has been given a job. */
	ROLE_JOB = 32,		   /* its call is the job */
	ROLE_WORKER = 64,	   /* it calls the job's function */
	ROLE_BOOKKEEPING = 128,	   /* a worker calls it too, before and after the job's function */
	ROLE_CALLS_BUILTINS = 256, /* a worker in which any other builtin is the job's function */

	ROLE_RELAYS = 512,	/* a send(), through which an await passes a value inwards */
	ROLE_GIVEN_TASK = 1024, /* as a task's outermost call, it is the work that was just taken */
	ROLE_HUB = 2048, /* the loop among greenlets, which is suspended whenever another runs */
};

/* The enum role bits of a function, by its whole name. */
unsigned role_find(enum function_kind kind, const char *module, const char *name,
		   enum awaits awaits);

/* Whether a call is the job that its thread has just been given. */
static inline bool role_is_job(unsigned roles, unsigned caller)
{
	return (roles & ROLE_JOB) || ((caller & ROLE_WORKER) && !(roles & ROLE_BOOKKEEPING) &&
				      ((roles & ROLE_PYTHON) || (caller & ROLE_CALLS_BUILTINS)));
}

/* Where each process ran: the labels that name its host and its rank. */
#pragma once

#include "utils/trace/trace.h"

/* Sets `place` in the actors of the trace's processes and threads. */
void places_label(struct trace *trace);

/* Whether any process has a rank, and whether any has a place. */
bool places_have_ranks(const struct trace *trace);
bool places_are_labelled(const struct trace *trace);

static inline const char *thread_host(const struct thread *thread)
{
	const char *host = thread->process ? thread->process->host : thread->recording->host;

	return host ? host : "";
}

static inline bool thread_has_rank(const struct thread *thread)
{
	return thread->process && thread->process->has_rank;
}

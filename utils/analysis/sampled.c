#include "utils/analysis/sampled.h"

#include <sys/param.h>

#include "utils/analysis/sampled_hosts.h"
#include "utils/trace/shipping.h"

/* One that made no traced call has the number that it is given here. */
static struct sample_thread describe(const struct trace *trace, const struct sampled_thread *from,
				     uint32_t number)
{
	const struct thread *traced = from->thread;
	struct sample_thread result = { .traced = SAMPLED_NO_HOST };
	struct thread *thread = &result.thread;

	thread->name = from->name;
	thread->recording = from->recording;
	if (traced) {
		result.traced = (uint32_t)(traced - trace->threads.items);
		thread->identity = traced->identity;
		thread->of_process = traced->of_process;
		thread->of_thread = traced->of_thread;
		thread->process = traced->process;
		return result;
	}
	thread->identity = (struct thread_identity){ .pid = from->pid, .tid = from->tid };
	thread->of_thread = (struct actor){ number, from->tid, .unique_id = from->tid };
	thread->of_process = (struct actor){ .id = from->pid, .unique_id = from->pid };
	if (from->process) {
		thread->process = &trace->processes.items[from->process - trace->processes.items];
		thread->of_process = from->process->actor;
	}
	return result;
}

static void add_thread(struct sampled_stacks *stacks, const struct sampled_thread *from,
		       uint32_t number)
{
	struct sampled *sampled = stacks->sampled;
	struct sample_thread *thread = array_add(&sampled->threads);

	*thread = describe(stacks->trace, from, number);
	thread->function = sampled_stacks_name_thread(stacks, from);
	array_for_each(sample, &from->samples)
		*array_add(&sampled->samples) = (struct sample){
			.time = recording_time(from->recording, sample->ticks),
			.process = thread->thread.of_process.number,
			.cpu = sample->cpu,
			.thread = (uint32_t)sampled->threads.count - 1,
			.host = SAMPLED_NO_HOST,
			.recorded = sample->stack,
			.is_beside = true,
			.is_cut_off = sample->end == STACK_IS_CUT_OFF && !sample->in_runtime,
			.is_tracer = sample->in_runtime,
		};
}

static int compare_samples(const void *left, const void *right)
{
	const struct sample *a = left, *b = right;
	int order =
		a->process != b->process ? ORDER(a->process, b->process) : ORDER(a->time, b->time);

	return order ? order : ORDER(a->thread, b->thread);
}

void sampled_load(struct trace *trace, bool all_frames)
{
	if (!trace->stack_sampling.period)
		return;

	struct sampled *sampled = memory_zeroed(1, sizeof(*sampled));
	AUTO(sampled_stacks_free) struct sampled_stacks stacks = { 0 };
	uint32_t number = 0;

	tree_init(&sampled->contexts);
	tree_init(&sampled->stacks);
	sampled_stacks_init(&stacks, trace, sampled, all_frames);
	array_for_each(thread, &trace->threads)
		number = MAX(number, thread->identity.number);
	array_for_each(thread, &stacks.recorded->threads)
		add_thread(&stacks, thread, number += !thread->thread);
	array_sort(&sampled->samples, compare_samples);
	sampled_hosts_find(&stacks);
	array_for_each(sample, &sampled->samples)
		sampled_stacks_show(&stacks, sample);
	sampled_hosts_share_time(sampled);
	shipping_assign(trace);
	array_at(&sampled->is_vague, trace->functions.count);
	trace->sampled = sampled;
}

void sampled_free(struct trace *trace)
{
	struct sampled *sampled = trace->sampled;

	if (!sampled)
		return;
	tree_free(&sampled->contexts);
	tree_free(&sampled->stacks);
	free(sampled->samples.items);
	free(sampled->threads.items);
	free(sampled->is_vague.items);
	free(sampled);
	trace->sampled = NULL;
}

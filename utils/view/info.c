#include "utils/view/info.h"

#include <inttypes.h>
#include <sys/wait.h>
#include <time.h>

#include "utils/base/units.h"
#include "utils/format/control.h"
#include "utils/trace/stack_samples.h"
#include "utils/trace/switches.h"
#include "utils/trace/thread_names.h"
#include "utils/trace/walk.h"
#include "utils/view/overhead.h"
#include "utils/view/recordings.h"

#define MAX_INDENT 32u
#define NAMES_PER_REASON 3
#define NONE SIZE_MAX

/* A process in the tree of processes. Links are indexes, of processes or of threads. */
struct node {
	size_t first_child;
	size_t next_sibling;
	size_t first_thread;
	size_t descendants;
	bool leads_to_calls; /* it or a descendant has a thread */
};

struct sample_counts {
	uint64_t all;
	uint64_t cut_off;
	size_t threads;
	size_t untraced_threads;
};

struct summary {
	const struct trace *trace;
	struct times times;
	uint64_t calls;
	uint64_t *thread_calls;
	size_t switched_threads; /* those whose scheduler switches are all there */
	struct sample_counts samples;
	size_t *next_thread;
	struct node *nodes; /* after the processes' comes a root for those without a parent */
	char started[32];
};

static void count_calls(struct summary *summary, struct trace *trace, const struct filter *filter)
{
	struct walk *walk = walk_new(trace, filter, WALK_BY_THREAD);

	for (struct walk_batch batch; walk_next(walk, &batch);) {
		uint64_t calls = 0;

		walk_for_each(event, &batch) {
			calls += !(event->flags & (WALK_EXIT | WALK_NOT_A_CALL)) &&
				 (!trace->await_function ||
				  event->function != trace->await_function);
			times_add(&summary->times, event);
		}
		summary->thread_calls[batch.runner - trace->threads.items] += calls;
		summary->calls += calls;
	}
	walk_end(walk, &trace->gaps);
}

static void count_switched_threads(struct summary *summary, struct trace *trace)
{
	struct thread_switches *switches = switches_load(trace);

	for (size_t i = 0; i < trace->threads.count; i++)
		summary->switched_threads += switches[i].are_whole;
	switches_free(trace, switches);
}

static struct sample_counts count_samples(struct trace *trace)
{
	struct stack_samples *samples = stack_samples_load(trace);
	struct sample_counts counts = { .threads = samples->threads.count };

	array_for_each(thread, &samples->threads) {
		counts.all += thread->samples.count;
		counts.untraced_threads += !thread->thread;
		array_for_each(sample, &thread->samples)
			counts.cut_off += sample->end == STACK_IS_CUT_OFF;
	}
	stack_samples_free(samples);
	return counts;
}

static struct node *node_of(const struct summary *summary, const struct process *process)
{
	const struct trace *trace = summary->trace;

	return &summary->nodes[process ? (size_t)(process - trace->processes.items)
				       : trace->processes.count];
}

static void build_tree(struct summary *summary, const struct filter *filter)
{
	const struct trace *trace = summary->trace;

	for (size_t i = 0; i <= trace->processes.count; i++)
		summary->nodes[i] = (struct node){ NONE, NONE, NONE, 0, false };
	for (size_t i = trace->threads.count; i--;) {
		struct node *node = node_of(summary, trace->threads.items[i].process);

		if (filter_wants_thread(filter, &trace->threads.items[i])) {
			summary->next_thread[i] = node->first_thread;
			node->first_thread = i;
			node->leads_to_calls = true;
		}
	}

	/* A parent comes before its children. */
	for (size_t i = trace->processes.count; i--;) {
		struct node *parent = node_of(summary, trace->processes.items[i].parent);

		summary->nodes[i].next_sibling = parent->first_child;
		parent->first_child = i;
		parent->descendants += 1 + summary->nodes[i].descendants;
		parent->leads_to_calls |= summary->nodes[i].leads_to_calls;
	}
}

static bool is_exec(const struct process *process)
{
	return process->first != process;
}

static const char *origin_of(const struct process *process)
{
	if (process->forked_from)
		return "fork";
	if (!process->parent)
		return "start";
	return is_exec(process) ? "exec" : "spawn";
}

static const char *clock_name(const struct trace *trace)
{
	return trace->recording->clock == CLOCK_SOURCE_COUNTER ? "tsc" : "monotonic";
}

static void print_field(struct output *out, const char *label, const char *value)
{
	if (!*value)
		return;
	output_format(out, "%-12s ", label);
	format_text(out, "", value, "\n");
}

static void print_ending(struct output *out, const struct trace *trace)
{
	output_string(out, "exit status  ");
	if (!trace->has_end)
		output_format(out, "unknown: the recorder %s\n",
			      trace->is_live ? "is still running" : "did not see the end");
	else if (trace->is_attached)
		output_string(out, "unknown: xtrace attached to a running process\n");
	else if (trace->is_in_process)
		output_string(out, "unknown: the program recorded itself\n");
	else if (WIFSIGNALED(trace->status))
		output_format(out, "killed by signal %d (%s)\n", WTERMSIG(trace->status),
			      strsignal(WTERMSIG(trace->status)));
	else
		output_format(out, "%d\n", WEXITSTATUS(trace->status));
	if (trace->has_end)
		print_field(out, "duration", units_time(recordings_duration(trace)).text);
}

static void print_sampling(struct output *out, const struct times *times)
{
	struct times_notes notes = times_clock_notes(times);

	if (notes.count)
		output_format(out, "sampled      for %s\n", units_time(times->sampling.time).text);
	for (size_t i = 0; i < notes.count; i++)
		print_field(out, "", notes.items[i]);
}

static void print_samples(struct output *out, const struct summary *summary)
{
	const struct stack_sampling *sampling = &summary->trace->stack_sampling;
	const struct sample_counts *counts = &summary->samples;

	output_format(out, "stacks       %" PRIu64 " sampled, one for each %s of CPU time%s\n",
		      counts->all, units_time(sampling->period).text,
		      sampling->has_kernel ? "" : " outside the kernel");
	output_format(out,
		      "%-12s %" PRIu64 " cut off; in %zu thread%s, %zu without a traced call\n", "",
		      counts->cut_off, counts->threads, counts->threads == 1 ? "" : "s",
		      counts->untraced_threads);
}

static void print_waits(struct output *out, const struct summary *summary)
{
	const struct trace *trace = summary->trace;
	size_t others = trace->threads.count - summary->switched_threads;

	output_format(out, "waits        from %s",
		      summary->switched_threads ? "scheduler switches" : "CPU times");
	if (summary->switched_threads && others)
		output_format(out, ", and from CPU times for %zu of %zu threads", others,
			      trace->threads.count);
	output_format(out, "\ncores        %g\n", trace->cores / 1000.0);
}

static void print_threads(struct output *out, const struct summary *summary,
			  const struct process *process, int indent)
{
	for (size_t i = node_of(summary, process)->first_thread; i != NONE;
	     i = summary->next_thread[i]) {
		const struct thread *thread = &summary->trace->threads.items[i];

		output_format(out, "%*s%s %s  ", indent, "",
			      thread->is_vforked ? "vfork" : "thread",
			      actor_label(&thread->of_thread).text);
		output_escaped(out, thread->name, TEXT_TERMINAL);
		output_format(out, "  %" PRIu64 " call%s\n", summary->thread_calls[i],
			      summary->thread_calls[i] == 1 ? "" : "s");
	}
}

static void print_process(struct output *out, const struct summary *summary,
			  const struct process *process, size_t depth)
{
	int indent = 2 + 2 * (int)(depth < MAX_INDENT ? depth : MAX_INDENT);

	output_format(out, "%*sprocess %s  %s", indent, "", actor_label(&process->actor).text,
		      origin_of(process));
	if (process->has_rank)
		output_format(out, "  rank %u", process->rank);
	if (process->has_rank || process->host != summary->trace->host ||
	    summary->trace->alignment.hosts > 1)
		format_text(out, "  on ", process->host, "");
	if (!process->forked_from)
		format_text(out, "  ", process->command, "");
	if (!process->forked_from && process->python) {
		format_text(out, "  (Python ", process->python, "");
		output_format(out, ", %s hook%s)", python_hook_name(process->hook),
			      process->is_direct ? ", direct" : "");
	}
	output_string(out, "\n");
	print_threads(out, summary, process, indent + 2);
}

/* What a wrapper such as a shell script runs on its way to the program is of little interest. */
static bool is_folded(const struct summary *summary, const struct process *process)
{
	const struct node *parent = node_of(summary, process->parent);

	return process->parent && parent->leads_to_calls && parent->first_thread == NONE &&
	       !node_of(summary, process)->leads_to_calls;
}

/* Without recursion, since a chain of processes can be as long as it likes. */
static void print_tree(struct output *out, const struct summary *summary)
{
	const struct process *processes = summary->trace->processes.items;
	size_t at = node_of(summary, NULL)->first_child, depth = 0, folded = 0;

	output_string(out, "\ntasks\n");
	while (at != NONE) {
		bool shown = !is_folded(summary, &processes[at]);

		depth += processes[at].parent && !is_exec(&processes[at]);
		if (shown)
			print_process(out, summary, &processes[at], depth);
		else
			folded += 1 + summary->nodes[at].descendants;
		if (shown && summary->nodes[at].first_child != NONE) {
			at = summary->nodes[at].first_child;
			continue;
		}
		for (;; at = (size_t)(processes[at].parent - processes)) {
			depth -= processes[at].parent && !is_exec(&processes[at]);
			if (summary->nodes[at].next_sibling != NONE || !processes[at].parent)
				break;
		}
		at = summary->nodes[at].next_sibling;
	}
	print_threads(out, summary, NULL, 2);
	if (folded)
		output_format(out, "  and %zu more with no calls, which --format json lists\n",
			      folded);
}

static void print_refusals(struct output *out, const struct refusal *first, size_t count)
{
	output_format(out, "    %zu: ", count);
	output_escaped(out, first->reason, TEXT_TERMINAL);
	for (size_t i = 0; i < count && i < NAMES_PER_REASON; i++)
		format_text(out, i ? ", " : " (", first[i].name, "");
	output_string(out, count > NAMES_PER_REASON ? ", ...)\n" : ")\n");
}

/* Names only the first few functions for each reason. */
static void print_patches(struct output *out, const struct trace *trace)
{
	output_string(out, trace->patchings.count ? "\npatches\n" : "");
	array_for_each(patching, &trace->patchings) {
		const struct refusal *list = patching->refusals.items;

		format_text(out, "  ", patching->path, "");
		output_format(out, "  %" PRIu64 " patched, %zu refused\n", patching->patched,
			      patching->refusals.count);
		for (size_t first = 0, end = 1; end <= patching->refusals.count; end++) {
			if (end == patching->refusals.count ||
			    strcmp(list[end].reason, list[first].reason) != 0) {
				print_refusals(out, &list[first], end - first);
				first = end;
			}
		}
	}
}

static void print_text(struct output *out, const struct summary *summary)
{
	const struct trace *trace = summary->trace;

	print_field(out, "command", trace->command);
	print_field(out, "options", trace->options);
	print_field(out, "directory", trace->cwd);
	print_field(out, "project", trace->project);
	print_field(out, "started", summary->started);
	print_ending(out, trace);
	print_field(out, "host", trace->host);
	print_field(out, "system", trace->system);
	print_field(out, "xtrace", trace->version);
	output_format(out, "format       %" PRIu64 "\n", trace->format);
	print_field(out, "clock", clock_name(trace));
	print_sampling(out, &summary->times);
	if (trace->cores)
		print_waits(out, summary);
	if (trace->stack_sampling.period)
		print_samples(out, summary);
	overhead_print(out, trace, &summary->times);
	output_format(out, "calls        %" PRIu64 "\n", summary->calls);
	if (trace->unchecked_events)
		output_format(out,
			      "unchecked    %" PRIu64
			      " events that the recorder did not store have no checksum\n",
			      trace->unchecked_events);
	print_field(out, "losses", trace->gaps.count ? "" : "none");
	array_for_each(gap, &trace->gaps) {
		output_format(out, "%-12s ", gap == trace->gaps.items ? "losses" : "");
		if (gap->process.id)
			output_format(out, "process %s: ", actor_label(&gap->process).text);
		format_text(out, "", gap->reason, "\n");
	}
	array_for_each(copy, &trace->snapshots) {
		output_format(out, "%-12s ", copy == trace->snapshots.items ? "snapshots" : "");
		format_text(out, "", copy->path, ": ");
		format_text(out, "", copy->cause, "\n");
	}
	recordings_print(out, trace);
	print_tree(out, summary);
	print_patches(out, trace);
}

static void print_json_process(struct json *json, const struct summary *summary,
			       const struct process *process)
{
	json_open(json, JSON_ROW, '{');
	json_number(json, "id", process->number);
	json_format(json, "pid", "%d", process->pid);
	json_format(json, "parent_pid", "%d", process->parent_pid);
	json_number(json, "process", process->actor.number);
	json_number_if(json, "parent", process->parent,
		       process->parent ? process->parent->number : 0);
	json_string(json, "host", process->host);
	json_number_if(json, "rank", process->has_rank, process->rank);
	json_word(json, "origin", origin_of(process));
	json_string(json, "executable", process->executable);
	json_string(json, "command", process->command);
	json_string(json, "python", process->python);
	json_string(json, "hook", process->python ? python_hook_name(process->hook) : NULL);
	json_bool(json, "direct", process->is_direct);
	json_open(json, "threads", '[');
	for (size_t i = node_of(summary, process)->first_thread; i != NONE;
	     i = summary->next_thread[i]) {
		json_open(json, "", '{');
		json_string(json, "name", summary->trace->threads.items[i].name);
		format_json_thread(json, &summary->trace->threads.items[i]);
		json_number(json, "calls", summary->thread_calls[i]);
		json_close(json);
	}
	json_close(json);
	json_close(json);
}

static void print_json_waits(struct json *json, const struct summary *summary)
{
	const struct trace *trace = summary->trace;

	json_open(json, JSON_LINE "waits", '{');
	json_format(json, "cores", "%g", trace->cores / 1000.0);
	json_number(json, "threads_with_switches", summary->switched_threads);
	json_number(json, "threads_with_cpu_times",
		    trace->threads.count - summary->switched_threads);
	overhead_json(json, trace);
	json_close(json);
}

static void print_json_samples(struct json *json, const struct summary *summary)
{
	json_open(json, JSON_LINE "stack_samples", '{');
	json_number(json, "period_ns", summary->trace->stack_sampling.period);
	json_bool(json, "kernel", summary->trace->stack_sampling.has_kernel);
	json_number(json, "count", summary->samples.all);
	json_number(json, "cut_off", summary->samples.cut_off);
	json_number(json, "threads", summary->samples.threads);
	json_number(json, "untraced_threads", summary->samples.untraced_threads);
	json_close(json);
}

static void print_json_snapshots(struct json *json, const struct trace *trace)
{
	json_open(json, JSON_LINE "snapshots", '[');
	array_for_each(copy, &trace->snapshots) {
		json_open(json, JSON_ROW, '{');
		json_string(json, "path", copy->path);
		json_string(json, "cause", copy->cause);
		json_close(json);
	}
	json_close(json);
}

static void print_json_patches(struct json *json, const struct trace *trace)
{
	json_open(json, JSON_LINE "patches", '[');
	array_for_each(patching, &trace->patchings) {
		json_open(json, JSON_ROW, '{');
		json_string(json, "path", patching->path);
		json_number(json, "patched", patching->patched);
		json_open(json, "refused", '[');
		array_for_each(refusal, &patching->refusals) {
			json_open(json, "", '{');
			json_string(json, "name", refusal->name);
			json_string(json, "reason", refusal->reason);
			json_close(json);
		}
		json_close(json);
		json_close(json);
	}
	json_close(json);
}

static void print_json(struct json *json, const struct summary *summary)
{
	const struct trace *trace = summary->trace;

	format_json_opening(json, trace);
	json_string(json, JSON_LINE "command", trace->command);
	json_string(json, "options", trace->options);
	json_string(json, "directory", trace->cwd);
	json_string(json, "project", trace->project);
	json_string(json, JSON_LINE "started", summary->started);
	json_number_if(json, "exit_status",
		       trace->has_end && !trace->is_in_process && WIFEXITED(trace->status),
		       (uint64_t)WEXITSTATUS(trace->status));
	json_number_if(json, "signal", trace->has_end && WIFSIGNALED(trace->status),
		       (uint64_t)WTERMSIG(trace->status));
	json_number_if(json, "duration_ns", trace->has_end, recordings_duration(trace));
	json_string(json, JSON_LINE "host", trace->host);
	json_string(json, "system", trace->system);
	json_string(json, "xtrace", trace->version);
	json_number(json, "format", trace->format);
	json_word(json, "clock", clock_name(trace));
	json_number(json, "calls", summary->calls);
	json_number(json, "tracer_ns", summary->times.tracer);
	if (trace->has_weights) {
		json_open(json, JSON_LINE "overhead", '{');
		overhead_json(json, trace);
		json_close(json);
	} else {
		json_string(json, "overhead", NULL);
	}
	if (trace->cores)
		print_json_waits(json, summary);
	else
		json_string(json, "waits", NULL);
	if (trace->stack_sampling.period)
		print_json_samples(json, summary);
	else
		json_string(json, "stack_samples", NULL);
	recordings_json(json, trace);
	print_json_snapshots(json, trace);
	print_json_patches(json, trace);
	json_open(json, JSON_LINE "processes", '[');
	array_for_each(process, &trace->processes)
		print_json_process(json, summary, process);
	json_finish(json);
}

void info_print(struct output *out, struct trace *trace, const struct filter *filter,
		enum view_format format)
{
	thread_names_load(trace);

	struct summary summary = {
		.trace = trace,
		.times = times_recorded(trace),
		.samples = count_samples(trace),
		.thread_calls = memory_zeroed(trace->threads.count, sizeof(uint64_t)),
		.next_thread = memory_zeroed(trace->threads.count, sizeof(size_t)),
		.nodes = memory_zeroed(trace->processes.count + 1, sizeof(struct node)),
	};
	time_t seconds = (time_t)(trace->realtime / 1000000000);
	struct tm parts;

	strftime(summary.started, sizeof(summary.started), "%Y-%m-%dT%H:%M:%SZ",
		 gmtime_r(&seconds, &parts));
	count_calls(&summary, trace, filter);
	count_switched_threads(&summary, trace);
	build_tree(&summary, filter);
	if (format == VIEW_JSON)
		print_json(&(struct json){ .out = out }, &summary);
	else
		print_text(out, &summary);
	free(summary.thread_calls);
	free(summary.next_thread);
	free(summary.nodes);
}

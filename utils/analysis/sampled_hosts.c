#include "utils/analysis/sampled_hosts.h"

#include <sys/param.h>

#include "utils/analysis/blocking.h"
#include "utils/analysis/sampled_stretches.h"
#include "utils/base/file.h"

/* A call that has not been sampled for this many periods is known to be off the CPU. */
#define STALLED_PERIODS 4

/* How clear it is that a call waits for the work of another thread. They add up. */
enum {
	CLAIM_STALLED = 1, /* it is blocked in compiled code, for no known reason */
	CLAIM_SHARES = 2,  /* it runs code of the same binary */
};

struct search {
	const struct sampled_stacks *stacks;
	struct sample *samples;
	uint8_t *roles;
	uint8_t *claims;      /* by sample: the best so far */
	struct intern shares; /* of struct share */
};

/* The function is compiled into the binary, or has been sampled in it. */
struct share {
	uint64_t function;
	const char *binary;
};

static uint32_t function_of(const struct search *search, const struct sampled_stretch *stretch)
{
	return search->stacks->sampled->contexts.nodes.items[stretch->path].function;
}

static bool is_own(const struct search *search, const struct sampled_stretch *stretch,
		   const struct sample *sample)
{
	return search->stacks->sampled->threads.items[sample->thread].traced == stretch->thread;
}

static void note_binaries(struct search *search, uint32_t function, uint32_t recorded)
{
	const struct sampled_stacks *stacks = search->stacks;
	uint32_t skipped = stack_samples_overlap(stacks->recorded, recorded,
						 &stacks->trace->functions.items[function]);
	const char *last = NULL;

	sampled_stacks_for_each(at, stacks, recorded) {
		const struct stack_function *frame = sampled_stacks_at(stacks, at);

		if (frame->binary != last && !(frame->traits & STACK_COMMON) &&
		    stacks->recorded->stacks.items[at].depth > skipped)
			intern_add(&search->shares, &(struct share){ function, frame->binary },
				   sizeof(struct share));
		last = frame->binary;
	}
}

static void take_own(struct search *search, const struct sampled_stretch *stretch)
{
	struct trace *trace = search->stacks->trace;
	uint32_t index = function_of(search, stretch);
	const struct function *function = &trace->functions.items[index];

	if (function->kind == FUNCTION_KIND_BUILTIN && *function->file)
		intern_add(&search->shares,
			   &(struct share){ index, intern_string(&trace->strings,
								 path_base(function->file)) },
			   sizeof(struct share));
	for (size_t i = stretch->first; i < stretch->end; i++) {
		struct sample *sample = &search->samples[i];

		if (!is_own(search, stretch, sample))
			continue;
		sample->host = stretch->thread;
		sample->context = stretch->path;
		sample->is_beside = false;
		note_binaries(search, index, sample->recorded);
	}
}

static bool shares_binary(const struct search *search, uint32_t function, uint32_t recorded)
{
	const char *last = NULL;

	sampled_stacks_for_each(at, search->stacks, recorded) {
		const struct stack_function *frame = sampled_stacks_at(search->stacks, at);

		if (frame->binary != last && !(frame->traits & STACK_COMMON) &&
		    intern_find(&search->shares, &(struct share){ function, frame->binary },
				sizeof(struct share)) != INTERN_ABSENT)
			return true;
		last = frame->binary;
	}
	return false;
}

/* Python code and the standard library wait for the GIL, for files and for Python's threads. */
static bool is_stalled(const struct search *search, const struct sampled_stretch *stretch)
{
	const struct trace *trace = search->stacks->trace;
	const struct function *function = &trace->functions.items[function_of(search, stretch)];
	enum blocking_role role = search->roles[function_of(search, stretch)];
	uint64_t cpu = 0;

	if ((function->kind != FUNCTION_KIND_NATIVE && function->kind != FUNCTION_KIND_BUILTIN) ||
	    function->is_stdlib ||
	    (role != BLOCKING_NONE && role != BLOCKING_MEET && role != BLOCKING_QUERY) ||
	    stretch->duration / STALLED_PERIODS < trace->stack_sampling.period)
		return false;
	for (size_t i = stretch->first; i < stretch->end; i++)
		cpu += is_own(search, stretch, &search->samples[i]) ? search->samples[i].cpu : 0;
	return cpu < stretch->duration / 2;
}

/* Where two calls have equal claims, neither gets the sample. */
static void claim_others(struct search *search, const struct sampled_stretch *stretch)
{
	const struct sampled *sampled = search->stacks->sampled;
	unsigned stalled = is_stalled(search, stretch) ? CLAIM_STALLED : 0;

	for (size_t i = stretch->first; i < stretch->end; i++) {
		struct sample *sample = &search->samples[i];

		if (!sample->is_beside ||
		    thread_is_main(&sampled->threads.items[sample->thread].thread))
			continue;

		bool shares = shares_binary(search, function_of(search, stretch), sample->recorded);
		unsigned claim = stalled + (shares ? CLAIM_SHARES : 0);

		if (claim < search->claims[i])
			continue;
		sample->host = claim > search->claims[i] ? stretch->thread : SAMPLED_NO_HOST;
		sample->context = claim > search->claims[i] ? stretch->path : TREE_ROOT;
		search->claims[i] = (uint8_t)claim;
	}
}

void sampled_hosts_find(const struct sampled_stacks *stacks)
{
	struct sampled *sampled = stacks->sampled;
	AUTO_FREE sampled_stretch_array stretches = sampled_stretches_find(
		sampled, stacks->trace, &(struct filter){ .all_frames = true }, &sampled->contexts,
		false);
	struct search search = { stacks, sampled->samples.items, blocking_find_roles(stacks->trace),
				 .claims = memory_zeroed(sampled->samples.count, 1) };

	array_for_each(stretch, &stretches)
		take_own(&search, stretch);
	array_for_each(stretch, &stretches)
		claim_others(&search, stretch);
	free(search.roles);
	free(search.claims);
	intern_free(&search.shares);
}

/* Where the time that a sample stands for begins or ends. */
struct edge {
	uint32_t host;
	bool is_end;
	uint64_t time;
	size_t sample;
};

static int compare_edges(const void *left, const void *right)
{
	const struct edge *a = left, *b = right;
	int order = a->host != b->host ? ORDER(a->host, b->host) : ORDER(a->time, b->time);

	return order ? order : ORDER(a->is_end, b->is_end);
}

void sampled_hosts_share_time(struct sampled *sampled)
{
	AUTO_FREE ARRAY(struct edge) edges = { 0 };
	AUTO_FREE double *starts = memory_zeroed(sampled->samples.count, sizeof(*starts));
	double clock = 0; /* it runs n times slower while n samples overlap */
	size_t open = 0;

	for (size_t i = 0; i < sampled->samples.count; i++) {
		struct sample *sample = &sampled->samples.items[i];
		uint64_t end = MIN(sample->time, UINT64_MAX - sample->cpu) + sample->cpu;

		sample->wall = sample->is_spinning ? 0 : sample->cpu;
		if (sample->is_spinning || sample->host == SAMPLED_NO_HOST)
			continue;
		*array_add(&edges) = (struct edge){ sample->host, false, end - sample->cpu, i };
		*array_add(&edges) = (struct edge){ sample->host, true, end, i };
	}
	array_sort(&edges, compare_edges);
	array_for_each(edge, &edges) {
		struct sample *sample = &sampled->samples.items[edge->sample];

		clock = open ? clock + (double)(edge->time - edge[-1].time) / (double)open : 0;
		open += edge->is_end ? -1 : 1;
		if (edge->is_end)
			sample->wall =
				(uint32_t)MIN(clock - starts[edge->sample] + 0.5, sample->cpu);
		else
			starts[edge->sample] = clock;
	}
}

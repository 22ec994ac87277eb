#include "utils/analysis/sampled_stacks.h"

#include <ctype.h>
#include <fnmatch.h>

#include "utils/analysis/sampled_names.h"
#include "utils/base/file.h"

/* Extended globs, on a binary's file name and on a function's short name. NULL matches all. */
static const struct {
	unsigned traits;
	const char *binary;
	const char *name;
} known[] = {
	{ STACK_COMMON,
	  .binary = "@(libc|libm|libpthread|ld|libgcc_s|libstdc++|libc++|linux-vdso)[-.]*" },
	{ STACK_COMMON, .binary = "@(\\[vdso\\]|libpython[0-9]*|python*([0-9.dmtu])?(-dbg))" },
	{ STACK_PLUMBING, .name = "@(?(__)clone?(3)|start_thread|execute_native_thread_routine|"
				  "_start|__libc_start_*|std::thread::*|std::sys::*thread*)" },
	{ STACK_PLUMBING, .name = "@(std::panic*|core::panic::*|core::ops::function::*|"
				  "alloc::boxed::Box::call*|std::sys*::backtrace::*)" },
	{ STACK_PLUMBING, .name = "@(rayon::*|rayon_core::*|tokio::runtime::*|tbb::*|exec_blas*)" },
	{ STACK_PLUMBING | STACK_SPINS, .binary = "*blas*", .name = "inner_thread" },
	{ STACK_PLUMBING | STACK_SPINS, .binary = "lib@(gomp|omp|iomp5|tbb)[-.]*" },
	{ STACK_PLUMBING | STACK_SPINS,
	  .name = "@(blas_thread_server|exec_blas_async_wait|gomp_*|__kmp_*)" },
	{ STACK_SPINS, .name = "@(rayon_core::@(sleep|latch)::*|crossbeam_@(deque|epoch)::*|"
			       "*LightweightSemaphore::wait*)" },

	/* The work itself is often inlined in in_worker() and block_on(). */
	{ STACK_SPINS, .name = "rayon_core::registry::@(WorkerThread|Registry|ThreadBuilder)::*" },
	{ STACK_SPINS, .name = "tokio::runtime::*::?(un)park?(_+([a-z]))" },
};

static bool matches(const char *glob, const char *text)
{
	return !glob || fnmatch(glob, text, FNM_EXTMATCH) == 0;
}

static unsigned find_traits(const char *binary, const char *name)
{
	unsigned traits = 0;

	for (size_t i = 0; i < COUNT_OF(known); i++)
		if (matches(known[i].binary, binary) && matches(known[i].name, name))
			traits |= known[i].traits;
	return traits;
}

/* The instances of a template are one function, as they would be the same to a reader. */
static uint32_t add_function(struct sampled_stacks *stacks, const char *name, const char *whole,
			     const char *binary)
{
	struct trace *trace = stacks->trace;
	const char *key[] = { intern_string(&trace->strings, name),
			      intern_string(&trace->strings, binary) };
	uint32_t *index = map_at(&stacks->by_name, key, sizeof(key));

	if (*index) {
		struct function *function = &trace->functions.items[*index];

		function->qualname = whole == function->qualname ? whole : function->name;
		return *index;
	}
	*index = (uint32_t)trace->functions.count;
	*array_add(&trace->functions) = (struct function){
		.name = key[0],
		.module = path_base(key[1]),
		.qualname = whole ? whole : key[0],
		.file = key[1],
		.binary = *key[1] ? key[1] : NULL,
		.kind = FUNCTION_KIND_SAMPLED,
	};
	return *index;
}

static uint32_t add_label(struct sampled_stacks *stacks, const char *name)
{
	return add_function(stacks, name, NULL, "");
}

void sampled_stacks_init(struct sampled_stacks *stacks, struct trace *trace,
			 struct sampled *sampled, bool all_frames)
{
	struct stack_samples *recorded = stack_samples_load(trace);

	*stacks = (struct sampled_stacks){
		trace,
		sampled,
		recorded,
		memory_zeroed(recorded->functions.count, sizeof(*stacks->functions)),
		.all_frames = all_frames,
	};
	sampled->unattributed = add_label(stacks, "<unattributed>");
	array_for_each(function, &recorded->functions) {
		AUTO_FREE char *name = sampled_names_shorten(function->name);
		struct stack_function *frame =
			&stacks->functions[function - recorded->functions.items];

		*frame = (struct stack_function){
			add_function(stacks, name, function->name, function->binary),
			intern_string(&trace->strings, function->module),
			find_traits(function->module, name),
		};
		*array_at(&sampled->is_vague, frame->function) =
			frame->traits || function->naming == STACK_NAMED_BY_ADDRESS;
	}
}

void sampled_stacks_free(struct sampled_stacks *stacks)
{
	stack_samples_free(stacks->recorded);
	free(stacks->functions);
	map_free(&stacks->by_name);
	map_free(&stacks->shown);
}

/* The binary that the thread was started in, or "". */
static const char *find_origin(const struct sampled_stacks *stacks,
			       const struct sampled_thread *thread)
{
	const char *binary = "";

	array_for_each(sample, &thread->samples) {
		sampled_stacks_for_each(at, stacks, sample->stack)
			if (!(sampled_stacks_at(stacks, at)->traits & STACK_COMMON))
				binary = sampled_stacks_at(stacks, at)->binary;
		if (*binary && sample->end != STACK_IS_CUT_OFF)
			break;
	}
	return binary;
}

/* A thread that is given no name has that of its creator, which says nothing about it. */
static bool is_nameless(const struct sampled_stacks *stacks, const struct sampled_thread *thread)
{
	if (thread->tid == thread->pid)
		return false;
	array_for_each(other, &stacks->recorded->threads)
		if (other->tid == thread->pid && other->process == thread->process)
			return strcmp(other->name, thread->name) == 0;
	return thread->process && strncmp(path_base(thread->process->executable), thread->name,
					  strlen(thread->name)) == 0;
}

uint32_t sampled_stacks_name_thread(struct sampled_stacks *stacks,
				    const struct sampled_thread *thread)
{
	const char *name = thread->name;
	const char *origin = is_nameless(stacks, thread) ? find_origin(stacks, thread) : "";
	size_t stem = strlen(name), length = strcspn(origin, "-.");

	while (stem && isdigit((uint8_t)name[stem - 1]))
		stem--;

	/* The kernel's limit on a name may have cut the number off. */
	bool is_numbered = stem && strchr("-_ :/#", name[stem - 1]);
	AUTO_FREE char *label =
		length && strncmp(origin, name, strlen(name)) != 0
			? memory_format("<thread %s: %.*s>", name, (int)length, origin)
		: is_numbered ? memory_format("<thread %.*sN>", (int)stem, name)
			      : memory_format("<thread %s>", name);

	return add_label(stacks, label);
}

/* A pool's runtime may yield or sleep through libc. */
static bool spins(const struct sampled_stacks *stacks, uint32_t recorded)
{
	sampled_stacks_for_each(at, stacks, recorded) {
		unsigned traits = sampled_stacks_at(stacks, at)->traits;

		if (!(traits & STACK_COMMON))
			return traits & STACK_SPINS;
	}
	return false;
}

/* The recorded functions that are shown, innermost first. */
static size_t choose_frames(const struct sampled_stacks *stacks, const struct sample *sample,
			    uint32_t skipped, uint32_t *functions)
{
	size_t count = 0, uncommon = 0;

	sampled_stacks_for_each(at, stacks, sample->recorded) {
		const struct stack_function *frame = sampled_stacks_at(stacks, at);

		if (stacks->recorded->stacks.items[at].depth <= skipped)
			break;

		/* The work may be inlined in the plumbing, so the innermost frame stays. */
		if (count && (frame->traits & STACK_PLUMBING) && !stacks->all_frames)
			continue;
		functions[count++] = frame->function;
		uncommon = frame->traits & STACK_COMMON ? uncommon : count;
	}

	/* A stripped libc has no names for the functions that start a thread. */
	return sample->is_beside && uncommon && !stacks->all_frames ? uncommon : count;
}

static uint32_t make_stack(struct sampled_stacks *stacks, const struct sample *sample,
			   uint32_t skipped)
{
	struct tree *tree = &stacks->sampled->stacks;
	uint32_t functions[STACK_SAMPLE_MAX_DEPTH], node = TREE_ROOT;
	size_t count = choose_frames(stacks, sample, skipped, functions);

	if (sample->is_spinning) {
		node = tree_child(tree, node, add_label(stacks, "<spinning>"));
		if (!stacks->all_frames)
			return node;
	}
	if (sample->is_cut_off && !skipped)
		node = tree_child(tree, node, add_label(stacks, "<cut off>"));
	while (count--)
		node = tree_child(tree, node, functions[count]);
	return node;
}

/* How many of the outer functions the traced frame stands for. One of ctypes has its C name. */
static uint32_t count_traced(const struct sampled_stacks *stacks, const struct sample *sample)
{
	uint32_t index = stacks->sampled->contexts.nodes.items[sample->context].function;
	struct function traced = stacks->trace->functions.items[index];

	if (traced.kind == FUNCTION_KIND_BUILTIN && !traced.is_stdlib)
		traced.kind = FUNCTION_KIND_NATIVE;
	return stack_samples_overlap(stacks->recorded, sample->recorded, &traced);
}

void sampled_stacks_show(struct sampled_stacks *stacks, struct sample *sample)
{
	uint32_t skipped = sample->is_beside ? 0 : count_traced(stacks, sample);
	const uint32_t key[] = { sample->recorded, skipped, sample->is_cut_off, sample->is_beside };
	bool is_new = !map_find(&stacks->shown, key, sizeof(key));
	uint32_t *node = map_at(&stacks->shown, key, sizeof(key));

	sample->is_spinning = stacks->recorded->stacks.items[sample->recorded].depth > skipped &&
			      spins(stacks, sample->recorded);
	if (is_new)
		*node = make_stack(stacks, sample, skipped);
	sample->stack = *node;
}

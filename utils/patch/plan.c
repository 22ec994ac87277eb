#include "utils/patch/plan.h"

#include "arch/common/trampoline.h"
#include "arch/helper/decode.h"
#include "utils/base/parallel.h"
#include "utils/patch/startup.h"
#include "utils/patch/survey.h"
#include "utils/patch/unwind.h"

/* How many functions a thread judges at a time. */
#define SHARE 2048

struct planning {
	const struct image *image;
	survey_marks *marks;
	plan_t *plan;
	const struct image_piece *startup; /* see startup_find() */
	bool is_go;
};

const char *plan_reason(enum plan_verdict verdict)
{
	static const char *const reasons[PLAN_VERDICTS] = {
		[PLAN_PATCHABLE] = "",
		[PLAN_NO_FUNCTION] = "its unwind information is not that of a function",
		[PLAN_TOO_SHORT] = "too short to hold a jump",
		[PLAN_ENTERED_INSIDE] = "something jumps into its first bytes",
		[PLAN_LOOPS_TO_ENTRY] = "a loop returns to its entry",
		[PLAN_NOT_ONLY_CALLED] = "it shares its code with another function",
		[PLAN_UNDECODABLE] = "it has instructions that cannot be decoded",
		[PLAN_UNMOVABLE] = "its first instructions cannot be moved",
		[PLAN_OWN_RETURN] = "it depends on its own return address",
		[PLAN_MAYBE_COLD] = "it has no symbol, and may be part of another function",
		[PLAN_CALLS_HOOK] = "it only delivers an interpreter's events to xtrace",
		[PLAN_NO_UNWIND_INFO] = "it has no unwind information",
		[PLAN_FOREIGN_STACKS] = "Go moves and walks its own stacks",
		[PLAN_ALSO_INTERNAL] = "the interpreter also uses it for other things",
		[PLAN_MAYBE_INLINED] = "the interpreter may run a copy of it",
		[PLAN_OWN_CONVENTION] = "it takes a value in a register that calls may change",
	};

	return reasons[verdict];
}

/* Fills in the instructions to displace, which may run on into the padding after the function. */
static enum plan_verdict take_entry(const struct image *image, unsigned marks,
				    struct plan_function *function)
{
	size_t available, length = 0;
	const uint8_t *code = image_at(image, function->start, &available);
	struct arch_trampoline unused;

	while (length < arch_patch_span(code, available)) {
		struct arch_instruction instruction =
			arch_decode(code + length, available - length, function->start + length);

		if (length >= function->size && instruction.flow != ARCH_PADDING)
			return PLAN_TOO_SHORT;
		if (instruction.flow == ARCH_UNKNOWN)
			return PLAN_UNDECODABLE;
		length += instruction.size;
	}
	if (marks & (MARK_ENTERED | MARK_ENTERED_AFTER))
		return marks & MARK_ENTERED ? PLAN_ENTERED_INSIDE : PLAN_TOO_SHORT;
	if (!arch_make_trampoline(code, length, function->start, 0, &unused))
		return PLAN_UNMOVABLE;
	function->length = (uint8_t)length;
	memcpy(function->original, code, length);
	return PLAN_PATCHABLE;
}

static enum plan_verdict judge_function(const struct image *image, unsigned marks,
					struct plan_function *function)
{
	if (marks & MARK_UNWINDS)
		return PLAN_OWN_RETURN;
	if (marks & (MARK_LOOPS | MARK_UNDECODABLE))
		return marks & MARK_LOOPS ? PLAN_LOOPS_TO_ENTRY : PLAN_UNDECODABLE;
	if (marks & MARK_SERVES_UNWINDER)
		return PLAN_OWN_RETURN;
	if (marks & MARK_READS_SCRATCH)
		return PLAN_OWN_CONVENTION;

	/*
	 * A leaf's cold part looks like a function, but has its parent's data below the stack
	 * pointer. It is never called, and is branched to, or else jumped to and jumps back.
	 */
	if (!(marks & MARK_CALLED) && (marks & MARK_BRANCHED))
		return PLAN_NOT_ONLY_CALLED;

	enum plan_verdict verdict = take_entry(image, marks, function);
	bool maybe_cold = !(marks & MARK_CALLED) && (marks & MARK_JUMPED) && (marks & MARK_REJOINS);

	return verdict == PLAN_PATCHABLE && maybe_cold ? PLAN_MAYBE_COLD : verdict;
}

static uint8_t flags_of(unsigned marks)
{
	return (marks & MARK_INSTRUMENTED ? PLAN_INSTRUMENTED : 0) |
	       (marks & MARK_ADDRESSED ? PLAN_ADDRESSED : 0) |
	       (marks & MARK_DIRECT ? PLAN_DIRECT : 0) | (marks & MARK_FOLDED ? PLAN_FOLDED : 0);
}

static void judge_piece(void *context, size_t index)
{
	const struct planning *planning = context;
	const struct image *image = planning->image;
	const struct image_piece *piece = &image->pieces.items[index];
	struct plan_function *function = &planning->plan->items[index];
	unsigned marks = planning->marks[index];

	*function = (struct plan_function){ .start = piece->start,
					    .size = (uint32_t)piece->size,
					    .flags = flags_of(marks) };
	if ((marks & MARK_LINKAGE) || piece->start == image->entry ||
	    (planning->startup && (size_t)(piece - planning->startup) < STARTUP_PIECES) ||
	    !unwind_is_entry(image, piece))
		function->verdict = PLAN_NO_FUNCTION;
	else if (planning->is_go)
		function->verdict = PLAN_FOREIGN_STACKS;
	else
		function->verdict = (uint8_t)judge_function(image, marks, function);
}

void plan_make(plan_t *plan, const struct image *image)
{
	GElf_Shdr header;
	struct planning planning = {
		.image = image,
		.marks = survey_take(image),
		.plan = plan,
		.startup = startup_find(image),
		.is_go = section_named(image->elf, ".gopclntab", &header) ||
			 section_named(image->elf, ".go.buildinfo", &header),
	};

	array_reserve(plan, image->pieces.count);
	plan->count = image->pieces.count;
	parallel_for(plan->count, SHARE, judge_piece, &planning);
	free(planning.marks);
}

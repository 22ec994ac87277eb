#include "utils/patch/plan.h"

#include "arch/helper/decode.h"
#include "utils/patch/hooks.h"

#define MAX_TABLE_ENTRIES 65536
#define MAX_TABLE_STRAYS 1024

/* A jump, and a marker for indirect branches before it. */
#define MAX_FOLDED_SIZE (ARCH_PATCH_SIZE + 4)

/* What is known of each byte of code. */
enum {
	BYTE_TARGETED = 1, /* something may jump to it */
	BYTE_BRANCHED = 2, /* a conditional jump from other code does, or other code runs into it */
	BYTE_UNWINDER = 4, /* the unwinder calls it */
	BYTE_START = 8,
	BYTE_LINKAGE = 16, /* it is in a PLT */
	BYTE_CALLED = 32,
	BYTE_JUMPED = 64,   /* other code jumps to it unconditionally */
	BYTE_REJOINS = 128, /* the code that starts here jumps into the middle of other code */
};

/* An address that a piece with an indirect jump uses, and so perhaps a table of jumps. */
struct table {
	uint64_t start;
	const struct image_piece *piece;
};

struct survey {
	const struct image *image;
	struct arch_decoder *decoder;
	struct hooks hooks;
	plan_t *plan;
	uint8_t *bytes;
	ARRAY(struct table) tables;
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
		[PLAN_CALLS_HOOK] = "it only delivers Python's events to xtrace",
		[PLAN_NO_UNWIND_INFO] = "it has no unwind information",
		[PLAN_FOREIGN_STACKS] = "Go moves and walks its own stacks",
		[PLAN_ALSO_INTERNAL] = "the interpreter also uses it for other things",
		[PLAN_MAYBE_INLINED] = "the interpreter may run a copy of it",
	};

	return reasons[verdict];
}

/* NULL outside the code. */
static uint8_t *byte_at(const struct survey *survey, uint64_t address)
{
	const struct image *image = survey->image;

	return image_is_in_code(image, address) ? &survey->bytes[address - image->code_start]
						: NULL;
}

static bool mark(const struct survey *survey, uint64_t address, uint8_t what)
{
	uint8_t *byte = byte_at(survey, address);

	if (byte)
		*byte |= what;
	return byte != NULL;
}

static bool has_mark(const struct survey *survey, uint64_t address, uint8_t what)
{
	const uint8_t *byte = byte_at(survey, address);

	return byte && (*byte & what);
}

/* Absolute jump tables, computed gotos and the addends of relocations are all aligned words. */
static void mark_pointers(const struct survey *survey)
{
	array_for_each(segment, &survey->image->segments) {
		const uint8_t *bytes = survey->image->bytes + segment->p_offset;

		for (uint64_t at = -segment->p_vaddr % 8, word;
		     at + sizeof(word) <= segment->p_filesz; at += sizeof(word)) {
			memcpy(&word, bytes + at, sizeof(word));
			mark(survey, word, BYTE_TARGETED);
		}
	}
}

/* Where an entry of a relative table leads, or 0 past the end of the file. */
static uint64_t table_target(const struct survey *survey, const struct table *table, size_t index)
{
	int32_t entry;

	if (!image_read_words(survey->image, table->start + index * sizeof(entry), &entry, 1))
		return 0;
	return table->start + (uint64_t)(int64_t)entry;
}

static bool is_inside(const struct image_piece *piece, uint64_t address)
{
	return address - piece->start < piece->size;
}

/* Its length is not known, so it is read for as long as it leads into the piece. */
static void mark_table(const struct survey *survey, const struct table *table, uint64_t next_table)
{
	for (size_t i = 0, strays = 0; i < MAX_TABLE_ENTRIES; i++) {
		uint64_t target = table_target(survey, table, i);
		bool may_be_own = table->start + i * sizeof(int32_t) < next_table;

		if (is_inside(table->piece, target))
			mark(survey, target, BYTE_TARGETED);
		else if (may_be_own && has_mark(survey, target, BYTE_START))
			mark(survey, target,
			     BYTE_BRANCHED); /* a case in the function's cold part */
		else if (!byte_at(survey, target) || ++strays > MAX_TABLE_STRAYS)
			break;
	}
}

static void mark_tables(struct survey *survey)
{
	uint64_t next = UINT64_MAX, after_next = UINT64_MAX;

	array_sort_by(&survey->tables, start);
	for (size_t i = survey->tables.count; i--;) {
		const struct table *table = &survey->tables.items[i];

		mark_table(survey, table, table->start < next ? next : after_next);
		if (table->start < next &&
		    is_inside(table->piece, table_target(survey, table, 0))) {
			after_next = next;
			next = table->start;
		}
	}
}

static struct plan_function *function_at(const struct survey *survey, uint64_t address)
{
	const struct image_piece *piece = has_mark(survey, address, BYTE_START)
						  ? image_piece_at(survey->image, address)
						  : NULL;

	return piece ? &survey->plan->items[piece - survey->image->pieces.items] : NULL;
}

static void note_use(struct survey *survey, const struct image_piece *user,
		     struct arch_instruction instruction)
{
	struct plan_function *function = function_at(survey, instruction.target);

	if (!function)
		return;
	if (instruction.flow == ARCH_ADDRESS || instruction.flow == ARCH_CONSTANT)
		function->flags |= PLAN_ADDRESSED;
	else
		function->flags |= PLAN_DIRECT | (user->size <= MAX_FOLDED_SIZE ? PLAN_FOLDED : 0);
}

/* Notes where an instruction leads, and returns what that says of its own function. */
static enum plan_verdict follow(struct survey *survey, const struct image_piece *piece,
				struct arch_instruction instruction)
{
	bool leaves = !is_inside(piece, instruction.target);

	mark(survey, instruction.target, BYTE_TARGETED);
	switch (instruction.flow) {
	case ARCH_UNKNOWN:
		return PLAN_UNDECODABLE;
	case ARCH_ADDRESS:
	case ARCH_CONSTANT:
		*array_add(&survey->tables) = (struct table){ instruction.target, piece };
		return PLAN_PATCHABLE;
	case ARCH_CALL:
	case ARCH_CALL_INDIRECT:
		if (hooks_is_hook(&survey->hooks, survey->decoder, instruction))
			function_at(survey, piece->start)->flags |= PLAN_INSTRUMENTED;
		return PLAN_PATCHABLE;
	case ARCH_BRANCH:
	case ARCH_JUMP:
		if (leaves)
			mark(survey, instruction.target,
			     instruction.flow == ARCH_BRANCH ? BYTE_BRANCHED : BYTE_JUMPED);
		return instruction.target == piece->start ? PLAN_LOOPS_TO_ENTRY : PLAN_PATCHABLE;
	default:
		return PLAN_PATCHABLE;
	}
}

static enum plan_verdict read_piece(struct survey *survey, const struct image_piece *piece)
{
	size_t available;
	const uint8_t *code = image_at(survey->image, piece->start, &available);
	bool has_called = false, is_unwinder = false, has_table = false, rejoins = false;
	enum plan_verdict verdict = PLAN_PATCHABLE;
	enum arch_flow last = ARCH_END;
	size_t earlier_tables = survey->tables.count;
	for (uint64_t at = 0; at < piece->size;) {
		struct arch_instruction instruction = arch_decode(
			survey->decoder, code + at, piece->size - at, piece->start + at);
		if (instruction.flow == ARCH_CONSTANT && !survey->image->is_fixed)
			instruction = (struct arch_instruction){ ARCH_PLAIN, instruction.size, 0 };

		enum plan_verdict found = follow(survey, piece, instruction);
		bool jumps = instruction.flow == ARCH_JUMP || instruction.flow == ARCH_BRANCH;

		verdict = verdict ? verdict : found;
		note_use(survey, piece, instruction);
		/* By its first call, a function has saved all that it will. */
		if (instruction.flow == ARCH_CALL && !has_called) {
			has_called = true;
			is_unwinder = image_is_unwinder(survey->image, piece->start + at);
		}
		if (instruction.flow == ARCH_CALL)
			mark(survey, instruction.target,
			     BYTE_CALLED | (is_unwinder ? BYTE_UNWINDER : 0));
		has_table |= instruction.flow == ARCH_JUMP_INDIRECT;
		rejoins |= jumps && !is_inside(piece, instruction.target) &&
			   !has_mark(survey, instruction.target, BYTE_START | BYTE_LINKAGE);
		last = instruction.flow == ARCH_PADDING ? last : instruction.flow;
		at += instruction.size;
	}
	if (!has_table)
		survey->tables.count = earlier_tables;
	if (last == ARCH_PLAIN || last == ARCH_ADDRESS || last == ARCH_CONSTANT ||
	    last == ARCH_BRANCH)
		mark(survey, piece->start + piece->size, BYTE_BRANCHED);
	if (rejoins)
		mark(survey, piece->start, BYTE_REJOINS);
	return is_unwinder ? PLAN_OWN_RETURN : verdict;
}

/* Fills in the instructions to displace, which may run on into the padding after the function. */
static enum plan_verdict take_entry(const struct survey *survey, const struct image_piece *piece,
				    struct plan_function *function)
{
	size_t available, length = 0;
	const uint8_t *code = image_at(survey->image, piece->start, &available);
	struct arch_trampoline unused;

	while (length < ARCH_PATCH_SIZE) {
		struct arch_instruction instruction = arch_decode(
			survey->decoder, code + length, available - length, piece->start + length);

		if (length >= piece->size && instruction.flow != ARCH_PADDING)
			return PLAN_TOO_SHORT;
		if (instruction.flow == ARCH_UNKNOWN)
			return PLAN_UNDECODABLE;
		length += instruction.size;
	}

	/* Only the jump's own bytes are overwritten; the rest stay valid. */
	for (size_t i = 1; i < ARCH_PATCH_SIZE; i++)
		if (has_mark(survey, piece->start + i, BYTE_TARGETED | BYTE_START))
			return i < piece->size ? PLAN_ENTERED_INSIDE : PLAN_TOO_SHORT;
	if (!arch_make_trampoline(survey->decoder, code, length, piece->start, 0, &unused))
		return PLAN_UNMOVABLE;
	function->length = (uint8_t)length;
	memcpy(function->original, code, length);
	return PLAN_PATCHABLE;
}

static enum plan_verdict judge_entry(const struct survey *survey, const struct image_piece *piece,
				     struct plan_function *function)
{
	if (has_mark(survey, piece->start, BYTE_UNWINDER))
		return PLAN_OWN_RETURN;

	/*
	 * A leaf's cold part looks like a function, but has its parent's data below the stack
	 * pointer. It is never called, and is branched to, or else jumped to and jumps back.
	 */
	uint8_t marks = *byte_at(survey, piece->start);

	if (!(marks & BYTE_CALLED) && (marks & BYTE_BRANCHED))
		return PLAN_NOT_ONLY_CALLED;

	enum plan_verdict verdict = take_entry(survey, piece, function);
	bool maybe_cold = !(marks & BYTE_CALLED) && (marks & BYTE_JUMPED) && (marks & BYTE_REJOINS);

	return verdict == PLAN_PATCHABLE && maybe_cold ? PLAN_MAYBE_COLD : verdict;
}

/* A jump to one of their entries is a tail call, not a jump into the middle of something. */
static void mark_linkage_tables(const struct survey *survey)
{
	static const char *const names[] = { ".plt", ".plt.got", ".plt.sec", ".iplt" };
	GElf_Shdr header;

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (section_named(survey->image->elf, names[i], &header))
			for (uint64_t at = 0; at < header.sh_size &&
					      mark(survey, header.sh_addr + at, BYTE_LINKAGE);)
				at++;
}

static bool is_function(const struct survey *survey, uint64_t start)
{
	GElf_Ehdr header;

	return !has_mark(survey, start, BYTE_LINKAGE) &&
	       gelf_getehdr(survey->image->elf, &header) && start != header.e_entry &&
	       image_is_entry(survey->image, start);
}

void plan_make(plan_t *plan, const struct image *image)
{
	struct survey survey = {
		.plan = plan,
		.image = image,
		.decoder = arch_decoder_new(),
		.bytes = memory_zeroed(image->code_end - image->code_start, 1),
	};
	GElf_Shdr header;
	bool is_go = section_named(image->elf, ".gopclntab", &header) ||
		     section_named(image->elf, ".go.buildinfo", &header);

	hooks_find(&survey.hooks, image);
	mark_pointers(&survey);
	array_for_each(piece, &image->pieces) {
		mark(&survey, piece->start, BYTE_START);
		*array_add(plan) = (struct plan_function){ .start = piece->start,
							   .size = (uint32_t)piece->size };
	}
	mark_linkage_tables(&survey);
	for (size_t i = 0; i < plan->count; i++)
		plan->items[i].verdict = (uint8_t)read_piece(&survey, &image->pieces.items[i]);
	mark_tables(&survey);

	for (size_t i = 0; i < plan->count; i++) {
		struct plan_function *function = &plan->items[i];

		if (!is_function(&survey, function->start))
			function->verdict = PLAN_NO_FUNCTION;
		else if (is_go)
			function->verdict = PLAN_FOREIGN_STACKS;
		else if (!function->verdict)
			function->verdict =
				(uint8_t)judge_entry(&survey, &image->pieces.items[i], function);
	}
	free(survey.hooks.slots.items);
	arch_decoder_free(survey.decoder);
	free(survey.tables.items);
	free(survey.bytes);
}

#include "utils/patch/survey.h"

#include <stdatomic.h>
#include <sys/param.h>

#include "arch/helper/sweep.h"
#include "utils/base/parallel.h"
#include "utils/base/radix.h"
#include "utils/format/search.h"
#include "utils/patch/hooks.h"
#include "utils/patch/preludes.h"
#include "utils/patch/unwind.h"

#define MAX_TABLE_ENTRIES 65536
#define MAX_TABLE_STRAYS 1024

/* A jump, and a marker for indirect branches before it. */
#define MAX_FOLDED_SIZE (ARCH_LANDING_PAD_SIZE + ARCH_PATCH_SIZE)

/* How much a thread takes at a time. For less code than twice that, none is started. */
#define SHARE_BYTES ((uint64_t)256 << 10)
#define SHARE_TABLES 2048

static const char *const linkage_names[] = { ".plt", ".plt.got", ".plt.sec", ".iplt" };

/* An address that a piece with an indirect jump uses, and so perhaps a table of jumps. */
struct table {
	uint64_t start;
	const struct image_piece *piece;
	uint64_t next; /* the start of the next that does seem to be one */
};

typedef ARRAY(struct table) table_array;

/* Some of a segment's bytes, with the pieces that start in them. */
struct share {
	uint64_t start;
	uint64_t size;
	const uint8_t *bytes;
	size_t available;
	size_t first_piece, end_piece;
	table_array tables;
};

/* While threads run, each changes only the marks and its own share. */
struct survey {
	const struct image *image;
	survey_marks *marks;
	struct hooks hooks;
	struct image_piece linkage[COUNT_OF(linkage_names)];
	ARRAY(struct share) shares;
	table_array tables;
};

/* What has been seen so far in one piece. */
struct reading {
	const struct image_piece *piece;
	table_array *tables;
	unsigned marks;
	bool has_called;
	bool has_table;
	uint64_t end;	     /* of the last instruction that the sweep has reported */
	enum arch_flow last; /* of all instructions so far, apart from padding */
};

static bool is_inside(const struct image_piece *piece, uint64_t address)
{
	return address - piece->start < piece->size;
}

static void mark(const struct survey *survey, const struct image_piece *piece, unsigned what)
{
	survey_marks *marks = &survey->marks[piece - survey->image->pieces.items];

	/* Most marks are repeats, and a store would take the cache line from the other cores. */
	if (what & ~atomic_load_explicit(marks, memory_order_relaxed))
		atomic_fetch_or_explicit(marks, (uint16_t)what, memory_order_relaxed);
}

/* Only the jump's own bytes are overwritten, so the rest of the displaced ones stay valid. */
static void mark_if_patched(const struct survey *survey, const struct image_piece *piece,
			    uint64_t address)
{
	if (address - piece->start - 1 >= ARCH_PATCH_SPAN - 1 ||
	    address % ARCH_INSTRUCTION_ALIGNMENT)
		return;

	size_t available;
	const uint8_t *code = image_at(survey->image, piece->start, &available);

	if (address - piece->start < arch_patch_span(code, available))
		mark(survey, piece, is_inside(piece, address) ? MARK_ENTERED : MARK_ENTERED_AFTER);
}

/* Notes that something may lead to an address. A piece that starts there gets `what`, and true. */
static bool mark_target(const struct survey *survey, uint64_t address, unsigned what)
{
	const struct image_piece *piece = image_piece_before(survey->image, address);

	if (!piece)
		return false;
	if (piece->start == address)
		mark(survey, piece, what);
	mark_if_patched(survey, piece, address);
	return piece->start == address;
}

/* The bytes past the piece's patch and before any other's. Most jumps lead there. */
static struct image_piece harmless_part(const struct image *image, const struct image_piece *piece)
{
	uint64_t size = piece == array_last(&image->pieces)
				? piece->size
				: MIN(piece->size, piece[1].start - piece->start);

	return (struct image_piece){ piece->start + ARCH_PATCH_SPAN,
				     size - MIN(size, ARCH_PATCH_SPAN) };
}

static bool is_linkage(const struct survey *survey, uint64_t address)
{
	for (size_t i = 0; i < COUNT_OF(survey->linkage); i++)
		if (is_inside(&survey->linkage[i], address))
			return true;
	return false;
}

static unsigned direct_marks(const struct image_piece *user)
{
	return MARK_DIRECT | (user->size <= MAX_FOLDED_SIZE ? MARK_FOLDED : 0);
}

static void follow_jump(const struct survey *survey, struct reading *reading,
			const struct arch_instruction *jump)
{
	const struct image_piece *piece = reading->piece;
	bool leaves = !is_inside(piece, jump->target);
	unsigned how = jump->flow == ARCH_BRANCH ? MARK_BRANCHED : MARK_JUMPED;
	bool is_start = mark_target(survey, jump->target, direct_marks(piece) | (leaves ? how : 0));

	if (jump->target == piece->start && !(reading->marks & MARK_UNDECODABLE))
		reading->marks |= MARK_LOOPS;

	/* A jump into a PLT is a tail call. */
	if (leaves && !is_start && !is_linkage(survey, jump->target))
		reading->marks |= MARK_REJOINS;
}

static void follow_call(const struct survey *survey, struct reading *reading,
			const struct arch_instruction *call)
{
	/* By its first call, a function has saved all that it will. */
	if (!reading->has_called &&
	    unwind_is_unwinder(survey->image, reading->piece, call->address))
		reading->marks |= MARK_UNWINDS;
	reading->has_called = true;
	mark_target(survey, call->target,
		    MARK_CALLED | direct_marks(reading->piece) |
			    (reading->marks & MARK_UNWINDS ? MARK_SERVES_UNWINDER : 0));
}

static void follow(const struct survey *survey, struct reading *reading,
		   const struct arch_instruction *instruction)
{
	enum arch_flow flow = instruction->flow;

	if (flow == ARCH_BRANCH || flow == ARCH_JUMP) {
		follow_jump(survey, reading, instruction);
	} else if (flow == ARCH_CALL || flow == ARCH_CALL_INDIRECT) {
		if (flow == ARCH_CALL)
			follow_call(survey, reading, instruction);
		if (survey->hooks.slots.count && hooks_is_hook(&survey->hooks, *instruction))
			reading->marks |= MARK_INSTRUMENTED;
	} else if (flow == ARCH_ADDRESS || flow == ARCH_CONSTANT) {
		mark_target(survey, instruction->target, MARK_ADDRESSED);
		if (ARCH_HAS_RELATIVE_TABLES)
			*array_add(reading->tables) = (struct table){ .start = instruction->target,
								      .piece = reading->piece };
	} else if (flow == ARCH_JUMP_INDIRECT) {
		reading->has_table = ARCH_HAS_RELATIVE_TABLES;
	} else if (flow == ARCH_UNKNOWN) {
		reading->marks |= MARK_UNDECODABLE;
	} else if (flow == ARCH_READS_SCRATCH) {
		reading->marks |= MARK_READS_SCRATCH;
	}
}

/* Where an entry of a relative table leads. */
static uint64_t table_target(uint64_t start, const uint8_t *entries, size_t index)
{
	int32_t entry;

	memcpy(&entry, entries + index * sizeof(entry), sizeof(entry));
	return start + (uint64_t)(int64_t)entry;
}

/* Of the tables from `first` on, keeps those whose first entry leads to code. */
static void keep_tables(const struct image *image, table_array *tables, size_t first)
{
	size_t kept = first, available;

	for (size_t i = first; i < tables->count; i++) {
		const struct table *table = &tables->items[i];
		const uint8_t *entries = image_at(image, table->start, &available);
		uint64_t target = available >= sizeof(int32_t)
					  ? table_target(table->start, entries, 0)
					  : UINT64_MAX;

		if (image_is_in_code(image, target))
			tables->items[kept++] = *table;
	}
	tables->count = kept;
}

/* Whether a piece that ends so goes on into the next. A call there does not return. */
static bool runs_on(enum arch_flow last)
{
	return last == ARCH_PLAIN || last == ARCH_ADDRESS || last == ARCH_CONSTANT ||
	       last == ARCH_BRANCH;
}

static void note_last(struct reading *reading, const struct arch_instruction *found, size_t count)
{
	size_t padding = count;

	while (padding && found[padding - 1].flow == ARCH_PADDING)
		padding--;
	if (padding)
		reading->last = found[padding - 1].flow;
	for (size_t i = padding ? padding - 1 : 0; i < count; i++) {
		if (i >= padding && found[i].address != reading->end)
			reading->last = ARCH_PLAIN;
		reading->end = found[i].address + found[i].size;
	}
}

static void follow_all(const struct survey *survey, struct reading *reading,
		       const struct arch_instruction *found, size_t count)
{
	const struct image_piece harmless = harmless_part(survey->image, reading->piece);
	const unsigned jumps = 1 << ARCH_JUMP | 1 << ARCH_BRANCH;
	const unsigned idle = 1 << ARCH_PADDING | 1 << ARCH_END;
	const struct arch_instruction *kept[ARCH_SWEEP_BATCH];
	size_t kept_count = 0;

	/* Which of them matter is hard to predict, so they are sifted without a branch. */
	for (size_t i = 0; i < count; i++) {
		unsigned dropped = idle | jumps * is_inside(&harmless, found[i].target);

		kept[kept_count] = &found[i];
		kept_count += ~dropped >> found[i].flow & 1;
	}
	for (size_t i = 0; i < kept_count; i++)
		follow(survey, reading, kept[i]);
}

static void read_piece(const struct survey *survey, const struct image_piece *piece,
		       struct arch_sweep *sweep, table_array *tables)
{
	struct reading reading = {
		.piece = piece, .tables = tables, .end = piece->start, .last = ARCH_END
	};
	struct arch_instruction found[ARCH_SWEEP_BATCH];
	size_t earlier_tables = tables->count, available;
	uint64_t end = piece->start + piece->size;
	const uint8_t *code = image_at(survey->image, piece->start, &available);

	arch_sweep_begin(sweep, code, piece->size, available, piece->start);
	for (size_t count; (count = arch_sweep_next(sweep, found));) {
		follow_all(survey, &reading, found, count);
		note_last(&reading, found, count);
	}
	if (reading.has_table)
		keep_tables(survey->image, tables, earlier_tables);
	else
		tables->count = earlier_tables;

	const struct image_piece *next = reading.end != end || runs_on(reading.last)
						 ? image_piece_at(survey->image, end)
						 : NULL;

	if (next)
		mark(survey, next, MARK_BRANCHED);
	if (piece != array_last(&survey->image->pieces))
		mark_if_patched(survey, piece, piece[1].start);
	mark(survey, piece, reading.marks | (is_linkage(survey, piece->start) ? MARK_LINKAGE : 0));
}

/* Absolute jump tables, computed gotos and the addends of relocations are all aligned words. */
static void mark_pointers(const struct survey *survey, const struct share *share)
{
	const uint64_t low = survey->image->code_start, span = survey->image->code_end - low;

	for (uint64_t at = -share->start % 8, word;
	     at < share->size && at + sizeof(word) <= share->available; at += sizeof(word)) {
		memcpy(&word, share->bytes + at, sizeof(word));
		if (word - low < span && !preludes_may_hold(survey->image, word))
			mark_target(survey, word, 0);
	}
}

static void read_share(void *context, size_t index)
{
	const struct survey *survey = context;
	struct share *share = &survey->shares.items[index];
	struct arch_sweep sweep = { .wants_constants = survey->image->is_fixed };
	table_array tables = { 0 };

	mark_pointers(survey, share);
	for (size_t i = share->first_piece; i < share->end_piece; i++)
		read_piece(survey, &survey->image->pieces.items[i], &sweep, &tables);
	share->tables = tables;
}

static void cut_shares(struct survey *survey)
{
	const struct image *image = survey->image;
	size_t next_piece = 0;

	array_for_each(segment, &image->segments)
		for (uint64_t at = 0; at < segment->p_filesz; at += SHARE_BYTES)
			*array_add(&survey->shares) = (struct share){
				.start = segment->p_vaddr + at,
				.size = MIN(SHARE_BYTES, segment->p_filesz - at),
				.bytes = image->bytes + segment->p_offset + at,
				.available = segment->p_filesz - at,
			};

	/* Every piece starts in a segment. It goes to one share, even if segments overlap. */
	array_for_each(share, &survey->shares) {
		share->first_piece = next_piece;
		share->end_piece = next_piece =
			search_first(i, next_piece, image->pieces.count,
				     image->pieces.items[i].start >= share->start + share->size);
	}
}

/* Its length is not known, so it is read for as long as it leads into the piece. */
static void mark_table(void *context, size_t index)
{
	const struct survey *survey = context;
	const struct table table = survey->tables.items[index];
	size_t available;
	const uint8_t *entries = image_at(survey->image, table.start, &available);
	const size_t count = MIN(available / sizeof(int32_t), MAX_TABLE_ENTRIES);
	const struct image_piece piece = *table.piece,
				 harmless = harmless_part(survey->image, table.piece);
	const uint64_t low = survey->image->code_start, span = survey->image->code_end - low;

	for (size_t i = 0, strays = 0; i < count; i++) {
		uint64_t target = table_target(table.start, entries, i);
		bool may_be_own = table.start + i * sizeof(int32_t) < table.next;

		if (is_inside(&piece, target)) {
			if (!is_inside(&harmless, target))
				mark_target(survey, target, 0);
		} else if (may_be_own && image_piece_at(survey->image, target)) {
			/* It is a case in the function's cold part. */
			mark_target(survey, target, MARK_BRANCHED);
		} else if (target - low >= span || ++strays > MAX_TABLE_STRAYS) {
			break;
		}
	}
}

static void mark_tables(struct survey *survey)
{
	uint64_t next = UINT64_MAX, after_next = UINT64_MAX;

	array_for_each(share, &survey->shares) {
		array_append(&survey->tables, share->tables.items, share->tables.count);
		free(share->tables.items);
	}
	radix_sort(&survey->tables);
	for (size_t i = survey->tables.count, available; i--;) {
		struct table *table = &survey->tables.items[i];
		const uint8_t *entries = image_at(survey->image, table->start, &available);

		table->next = table->start < next ? next : after_next;
		if (table->start < next &&
		    is_inside(table->piece, table_target(table->start, entries, 0))) {
			after_next = next;
			next = table->start;
		}
	}
	parallel_for(survey->tables.count, SHARE_TABLES, mark_table, survey);
}

survey_marks *survey_take(const struct image *image)
{
	struct survey survey = {
		.image = image,
		.marks = memory_zeroed(image->pieces.count, sizeof(survey_marks)),
	};
	bool is_small = image->code_end - image->code_start < 2 * SHARE_BYTES;
	GElf_Shdr header;

	for (size_t i = 0; i < COUNT_OF(linkage_names); i++)
		if (section_named(image->elf, linkage_names[i], &header))
			survey.linkage[i] = (struct image_piece){ header.sh_addr, header.sh_size };
	hooks_find(&survey.hooks, image);
	cut_shares(&survey);
	parallel_for(survey.shares.count, is_small ? survey.shares.count + 1 : 1, read_share,
		     &survey);
	mark_tables(&survey);
	free(survey.hooks.slots.items);
	free(survey.shares.items);
	free(survey.tables.items);
	return survey.marks;
}

#include "utils/heap/ledger.h"

#include <sys/param.h>

#include "utils/heap/curve.h"
#include "utils/trace/limits.h"

/*
 * A block's `born` is the serial number of its allocation, or one of these. Clocks differ a little
 * between threads, so a free may seem to come first: the block's `bytes` are then owed.
 */
#define NOT_BORN 0
#define UNCOUNTED UINT64_MAX

struct account {
	struct heap_blocks live;
	uint64_t bytes;
	bool is_gone;
	struct curve curve;

	/* What was live at the peak with this serial number, and is no longer. */
	uint64_t peak_serial;
	ARRAY(struct heap_block) departed;
};

struct heap_ledger {
	struct trace *trace;
	const struct life *lives;
	struct account *accounts; /* beside trace->processes */
	uint64_t from;
	uint64_t to;
	bool is_in_range; /* or past it */

	uint64_t now;
	uint64_t serial;
	uint64_t peak_serial;
	uint64_t bytes;
	size_t blocks;
};

static bool counts_as_live(const struct heap_block *block)
{
	return block->born != NOT_BORN && block->born != UNCOUNTED;
}

static void look_for_peaks(struct heap_ledger *ledger, uint32_t process, uint64_t time)
{
	struct heap *heap = ledger->trace->heap;
	struct heap_point *own = &heap->processes[process].figures.peak;

	if (ledger->accounts[process].bytes > own->bytes)
		*own = (struct heap_point){ time, ledger->accounts[process].bytes };
	if (ledger->bytes > heap->figures.peak.bytes) {
		heap->figures.peak = (struct heap_point){ time, ledger->bytes };
		ledger->peak_serial = ledger->serial;
	}
}

/* The heaps may be at their largest as the time range begins. */
static void enter_range(struct heap_ledger *ledger)
{
	ledger->is_in_range = true;
	for (uint32_t i = 0; i < ledger->trace->processes.count; i++)
		look_for_peaks(ledger, i, ledger->from);
}

static void release(struct heap_ledger *ledger, struct account *account,
		    const struct heap_block *block, uint64_t bytes)
{
	if (!counts_as_live(block))
		return;
	account->bytes -= bytes;
	ledger->bytes -= bytes;
	if (block->born > ledger->peak_serial || !bytes)
		return;
	if (account->peak_serial != ledger->peak_serial)
		account->departed.count = 0;
	account->peak_serial = ledger->peak_serial;
	*array_add(&account->departed) = (struct heap_block){ block->number, .bytes = bytes };
}

static void allocate(struct heap_ledger *ledger, const struct change *change,
		     struct heap_block *block)
{
	struct account *account = &ledger->accounts[change->process];
	bool is_in_range = ledger->is_in_range && ledger->now <= ledger->to;

	if (is_in_range)
		ledger->trace->heap->processes[change->process].figures.allocated += change->bytes;
	if (block->born != NOT_BORN)
		return;
	block->bytes = change->bytes - MIN(block->bytes, change->bytes);
	if (change->time < ledger->lives[change->process].whole_from) {
		block->born = UNCOUNTED;
		return;
	}
	block->born = ++ledger->serial;
	account->bytes += block->bytes;
	ledger->bytes += block->bytes;
	if (is_in_range)
		look_for_peaks(ledger, change->process, ledger->now);
}

static void change_block(struct heap_ledger *ledger, const struct change *change)
{
	struct account *account = &ledger->accounts[change->process];
	size_t count = account->live.used;
	struct heap_block *block = heap_blocks_at(&account->live, change->block);

	if (change->kind == CHANGE_ALLOCATE) {
		allocate(ledger, change, block);
	} else if (block->born == NOT_BORN) {
		block->bytes += change->bytes;
	} else {
		release(ledger, account, block, MIN(block->bytes, change->bytes));
		block->bytes -= MIN(block->bytes, change->bytes);
	}
	if (!block->bytes)
		heap_blocks_remove(&account->live, block);
	ledger->blocks += account->live.used - count;
	curve_add(&account->curve, (struct heap_point){ ledger->now, account->bytes });
}

static void note_retained(struct heap_ledger *ledger, uint32_t process)
{
	const struct account *account = &ledger->accounts[process];
	struct process_heap *heap = &ledger->trace->heap->processes[process];

	heap->end = ledger->now;
	if (ledger->lives[process].is_replaced)
		return;
	heap->figures.retained = account->bytes;
	array_for_each(block, &account->live)
		if (counts_as_live(block))
			heap_blocks_at(&heap->retained, block->number)->bytes = block->bytes;
}

static void close_account(struct heap_ledger *ledger, uint32_t process)
{
	struct account *account = &ledger->accounts[process];

	if (!ledger->lives[process].has_end)
		note_retained(ledger, process);
	array_for_each(block, &account->live)
		release(ledger, account, block, block->bytes);
	if (!ledger->lives[process].goes_on && ledger->now >= ledger->from)
		curve_add(&account->curve, (struct heap_point){ ledger->now, 0 });
	curve_end(&account->curve);
	if (ledger->now < ledger->from)
		account->curve.points->count = 0;
	ledger->blocks -= account->live.used;
	free(account->live.items);
	account->is_gone = true;
}

static bool take(void *context, const struct change *change)
{
	struct heap_ledger *ledger = context;

	if (ledger->accounts[change->process].is_gone)
		return true;
	ledger->now = MAX(ledger->now, change->time);
	if (!ledger->is_in_range && ledger->now >= ledger->from)
		enter_range(ledger);
	if (change->kind == CHANGE_END)
		note_retained(ledger, change->process);
	else if (change->kind == CHANGE_GONE)
		close_account(ledger, change->process);
	else if (change->block)
		change_block(ledger, change);
	if (ledger->blocks <= LIMIT_BLOCKS)
		return true;
	gaps_add(&ledger->trace->gaps, NULL,
		 "more than %u blocks are live at once, so later frees are not read; record with a "
		 "larger --memory-step",
		 LIMIT_BLOCKS);
	return false;
}

void heap_ledger_keep(struct trace *trace, const struct life *lives, const change_array *logged,
		      uint64_t from, uint64_t to)
{
	struct heap *heap = trace->heap;
	size_t count = trace->processes.count;
	AUTO_FREE struct account *accounts = memory_zeroed(count, sizeof(*accounts));
	struct heap_ledger ledger = { trace, lives, accounts, from, .to = to };

	for (size_t i = 0; i < count; i++)
		accounts[i].curve = curve_new(&heap->processes[i].curve, MAX(from, lives[i].start),
					      MIN(to, lives[i].gone), CURVE_INTERVALS);
	heap->lacks_frees |= !changes_merge(trace, logged, take, &ledger);
	for (size_t i = 0; i < count; i++) {
		struct process_heap *own = &heap->processes[i];

		if (accounts[i].peak_serial == ledger.peak_serial)
			array_for_each(block, &accounts[i].departed)
				heap_blocks_at(&own->at_peak, block->number)->bytes += block->bytes;
		free(accounts[i].departed.items);
		heap->figures.allocated += own->figures.allocated;
		heap->figures.retained += own->figures.retained;
	}
}

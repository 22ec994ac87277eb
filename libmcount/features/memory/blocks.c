#include "libmcount/features/memory/blocks.h"

#include <sys/mman.h>

#include "libmcount/features/memory/guard.h"

#define SHARD_BITS 6
#define LINE_BITS 6 /* a cache line of the filter belongs to one shard */
#define FIRST_CAPACITY 128
#define GOLDEN 0x9e3779b97f4a7c15u

#define NO_ROOM "out of memory; some allocations or frees are left out"

struct entry {
	uintptr_t address; /* 0 in a free entry */
	uint64_t block : 63;
	uint64_t is_sampled : 1;
	uint64_t bytes;
};

/* Open addressing, at most half full. */
struct table {
	size_t mask;
	size_t used;
	struct entry entries[];
};

static struct shard {
	_Alignas(1 << LINE_BITS) struct guard guard;
	struct table *table;
} shards[1 << SHARD_BITS];

THREAD_LOCAL struct blocks_thread blocks_own;
_Atomic uint8_t *blocks_filter;

bool blocks_set_up(void)
{
	if (!blocks_filter && (blocks_filter = sys_map(1u << BLOCKS_FILTER_BITS)))
		sys(madvise, blocks_filter, 1u << BLOCKS_FILTER_BITS, MADV_NOHUGEPAGE);
	return blocks_filter;
}

static size_t table_size(size_t capacity)
{
	return sizeof(struct table) + capacity * sizeof(struct entry);
}

static void replace_table(struct shard *shard, struct table *table)
{
	struct table *old = shard->table;

	/* A child may be forked at any moment, and must find a table that is mapped. */
	__atomic_store_n(&shard->table, table, __ATOMIC_RELEASE);
	if (old)
		sys(munmap, old, table_size(old->mask + 1));
}

static _Atomic uint8_t *counter_of(uintptr_t address)
{
	return &blocks_filter[blocks_index((void *)address)];
}

static void change_counter(uintptr_t address, int change)
{
	uint8_t count = atomic_load_explicit(counter_of(address), memory_order_relaxed);

	if (count != UINT8_MAX)
		atomic_store_explicit(counter_of(address), (uint8_t)(count + change),
				      memory_order_relaxed);
}

static void empty(struct shard *shard)
{
	const struct table *table = shard->table;

	for (size_t i = 0; table && i <= table->mask; i++)
		if (table->entries[i].address)
			atomic_store_explicit(counter_of(table->entries[i].address), 0,
					      memory_order_relaxed);
	replace_table(shard, NULL);
}

/* NULL if this thread was interrupted while it held a shard. */
static struct shard *lock_shard(const void *address)
{
	struct shard *shard =
		&shards[(blocks_index(address) >> LINE_BITS) * GOLDEN >> (64 - SHARD_BITS)];

	if (blocks_own.is_locking)
		return NULL;
	blocks_own.is_locking = true;
	atomic_signal_fence(memory_order_seq_cst);
	if (guard_lock(&shard->guard))
		empty(shard);
	return shard;
}

static void unlock_shard(struct shard *shard)
{
	guard_unlock(&shard->guard);
	atomic_signal_fence(memory_order_seq_cst);
	blocks_own.is_locking = false;
}

static size_t home_of(const struct table *table, uintptr_t address)
{
	return (address >> BLOCKS_GRAIN_BITS) * GOLDEN >> 32 & table->mask;
}

/* The address's entry, or else the free one where it belongs. */
static struct entry *find(struct table *table, uintptr_t address)
{
	size_t i = home_of(table, address);

	while (table->entries[i].address && table->entries[i].address != address)
		i = (i + 1) & table->mask;
	return &table->entries[i];
}

static bool make_room(struct shard *shard)
{
	const struct table *old = shard->table;

	if (old && old->used <= old->mask / 2)
		return true;

	size_t capacity = old ? 2 * (old->mask + 1) : FIRST_CAPACITY;
	struct table *table = sys_map(table_size(capacity));

	if (!table)
		return false;
	table->mask = capacity - 1;
	table->used = old ? old->used : 0;
	for (size_t i = 0; old && i <= old->mask; i++)
		if (old->entries[i].address)
			*find(table, old->entries[i].address) = old->entries[i];
	replace_table(shard, table);
	return true;
}

/* Moves later entries back, so that no search stops short at the hole. */
static void erase(struct table *table, struct entry *entry)
{
	size_t mask = table->mask, hole = (size_t)(entry - table->entries);

	change_counter(entry->address, -1);
	for (size_t i = (hole + 1) & mask; table->entries[i].address; i = (i + 1) & mask)
		if (((i - home_of(table, table->entries[i].address)) & mask) >=
		    ((i - hole) & mask)) {
			table->entries[hole] = table->entries[i];
			hole = i;
		}
	table->entries[hole].address = 0;
	table->used--;
}

static struct heap_change change_of(const struct entry *entry)
{
	return (struct heap_change){ entry->block, entry->bytes, entry->is_sampled };
}

/* A block that still has this address was freed in a way that no wrapper saw, and is freed now. */
static bool store(void *address, struct heap_change change)
{
	struct shard *shard = lock_shard(address);
	struct heap_change former = { 0 };

	if (!shard)
		return false;

	bool has_room = make_room(shard);

	if (has_room) {
		struct entry *entry = find(shard->table, (uintptr_t)address);

		if (entry->address) {
			former = change_of(entry);
		} else {
			shard->table->used++;
			change_counter((uintptr_t)address, 1);
		}
		*entry = (struct entry){ (uintptr_t)address, change.block, change.is_sampled,
					 change.bytes };
	}
	unlock_shard(shard);
	if (former.block)
		changes_write_free(former);
	if (!has_room)
		process_gap(NO_ROOM, 0);
	return has_room;
}

void blocks_put_back(void *address, struct heap_change block)
{
	store(address, block);
}

struct heap_change blocks_take_slowly(void *address)
{
	struct shard *shard = address && changes_are_on() ? lock_shard(address) : NULL;
	struct heap_change taken = { 0 };

	if (!shard)
		return taken;

	struct entry *entry = shard->table ? find(shard->table, (uintptr_t)address) : NULL;

	if (entry && entry->address) {
		taken = change_of(entry);
		erase(shard->table, entry);
	}
	unlock_shard(shard);
	return taken;
}

void blocks_remove_slowly(void *address)
{
	struct heap_change taken = blocks_take_slowly(address);

	if (taken.block)
		changes_write_free(taken);
}

/* A number below `step`, from the SplitMix64 generator. */
static uint32_t draw(uint32_t step)
{
	uint64_t bits = blocks_own.random += GOLDEN;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
	return (uint32_t)((bits >> 32) * step >> 32);
}

void blocks_restart_sampling(void)
{
	blocks_own.left = blocks_own.serial = 0;
}

/* The same program gets the same picks, but no two of its threads or processes do. */
static void begin_sampling(uint32_t step)
{
	static _Atomic uint32_t threads;

	blocks_own.serial = process.serial;
	blocks_own.random = (uint64_t)process.number << 32 | ++threads;
	blocks_own.left = blocks_own.offset = draw(step);
}

/* How many picked bytes a small block holds. The countdown has passed its end. */
static unsigned count_picks(size_t size, uint32_t step)
{
	unsigned picks = 0;

	if (blocks_own.serial != process.serial) {
		begin_sampling(step);
		blocks_own.left -= (int64_t)size;
	}
	for (; blocks_own.left < 0; picks++) {
		uint32_t offset = draw(step);

		blocks_own.left += step - blocks_own.offset + offset;
		blocks_own.offset = offset;
	}
	return picks;
}

void blocks_add_slowly(void *address, size_t size)
{
	uint32_t step = changes_get_step();

	if (!step || !changes_are_on()) {
		blocks_restart_sampling();
		return;
	}

	struct heap_change change = { .bytes = size, .is_sampled = size < step };

	if (change.is_sampled)
		change.bytes = (uint64_t)count_picks(size, step) * step;

	struct thread *thread = change.bytes ? changes_allocator(blocks_own.caller) : NULL;

	if (!thread)
		return;
	change.block = changes_number();
	if (store(address, change))
		changes_write_allocation(thread, change);
}

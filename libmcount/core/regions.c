#include "libmcount/core/regions.h"

#include <stdlib.h>
#include <string.h>

#include "libmcount/core/action.h"
#include "libmcount/core/runtime.h"
#include "libmcount/core/stale_frames.h"
#include "libmcount/os/address_map.h"
#include "utils/format/checksum.h"

struct waiting {
	uintptr_t coroutine;
	uint64_t paused_at; /* a pause since then has ended the regions */
	uint32_t generation;
	struct regions regions;
};

struct naming {
	const struct region_family *family;
	const char *name;
};

/* If more ends than this wait for their threads, the oldest are lost. */
#define MAILBOX_SIZE 256

uint32_t regions_waiting;
const struct region_family regions_plain = { .key = 1 };

static struct address_map by_name = ADDRESS_MAP_EMPTY; /* keyed by the name's checksum */
static struct address_map by_coroutine = ADDRESS_MAP_EMPTY;

/* The receipts of regions that other threads have ended. */
static struct {
	_Atomic uint64_t receipts[MAILBOX_SIZE];
	_Atomic uint32_t next;
	_Atomic uint32_t posted; /* goes up once a receipt is in place */
} mailbox;

static THREAD_LOCAL uint32_t own_number; /* in receipts; 0 until the thread has one */
static THREAD_LOCAL uint32_t posts_seen;

/* Takes a word at a time, since each of a framework's operators comes here twice. */
static uintptr_t key_of(const struct region_family *family, const char *name)
{
	size_t left = strlen(name);
	uint64_t key = checksum(family->key, &(uint64_t){ left }, 1), word = 0;

	for (; left >= sizeof(word); left -= sizeof(word), name += sizeof(word)) {
		__builtin_memcpy(&word, name, sizeof(word));
		key = checksum(key, &word, 1);
	}
	for (word = 0; left--;)
		word = word << 8 | (uint8_t)name[left];
	return checksum(key, &word, 1) | 1;
}

static void name_region(void *argument)
{
	const struct naming *naming = argument;
	const struct region_family *family = naming->family;
	uintptr_t key = key_of(family, naming->name);
	struct log_record record = { .type = LOG_FUNCTION };

	record.numbers[FUNCTION_KIND] = FUNCTION_KIND_REGION;
	record.numbers[FUNCTION_TICKS] = runtime_clock();
	record.strings[FUNCTION_QUALNAME] = log_text(naming->name);
	if (family->module) {
		record.numbers[FUNCTION_BARE] = true;
		record.strings[FUNCTION_MODULE] = log_text(family->module);
	}

	handle_t earlier = address_map_get(&by_name, key);
	handle_t handle = action_name(earlier, &record, FRAME_REGION);

	process_lock();

	/* If threads race to name a region, the first handle stays. */
	bool kept = !handle || address_map_get(&by_name, key) != earlier ||
		    address_map_set(&by_name, key, handle);

	process_unlock();
	if (!kept)
		process_gap("out of memory; some regions are left out", 0);
}

void regions_enter(struct thread *thread, handle_t handle, enum event_kind kind)
{
	const struct frame *top = thread_top(thread, thread_state(thread));
	union region_position position = { .marks = handle_marks(handle),
					   .pile = (uint64_t)(top - regions_skip(thread, top)),
					   .is_region = true };

	thread_enter(thread, handle, kind, position.word);
}

handle_t regions_handle(const struct region_family *family, const char *name)
{
	uintptr_t key = key_of(family, name);

	if (!handle_is_current(address_map_get(&by_name, key)))
		runtime_call(name_region, &(struct naming){ family, name });
	return address_map_get(&by_name, key);
}

uint32_t regions_function(const struct region_family *family, const char *name)
{
	return (uint32_t)address_map_get(&by_name, key_of(family, name));
}

/* The depth of the innermost open region of this name, or 0. */
static uint32_t find_open(struct thread *thread, uint32_t function)
{
	struct frame *keeper = NULL; /* the innermost region that has room to note a failure */

	for (uint32_t depth = thread_depth(thread); depth; depth--) {
		struct frame *frame = &thread->frames[depth];
		union region_position position = { frame->position };

		if (frame->function == function)
			return depth;
		if (frame->function & (FRAME_PYTHON | FRAME_NATIVE))
			continue;
		if (position.absent == event_operand(function))
			break;
		if (!keeper && !position.absent)
			keeper = frame;
	}
	if (keeper)
		keeper->position |=
			(union region_position){ .absent = event_operand(function) }.word;
	return 0;
}

/* Marks the innermost open region of this name as ended. False if there is none. */
static bool mark_ended(struct thread *thread, uint32_t function)
{
	uint32_t depth = function ? find_open(thread, function) : 0;

	if (!depth)
		return false;

	struct frame *inner = &thread->frames[depth];
	const struct frame *top = thread_top(thread, thread_state(thread));

	inner->function |= FRAME_DOUBTFUL;
	while (inner < top && !(inner->function & (FRAME_PYTHON | FRAME_NATIVE)))
		inner++;

	/*
	 * The region closes after the function inside it, so make that one exit the slow way. A
	 * gate goes by the address in its position, which in a doubtful frame would mean something
	 * else.
	 */
	if ((inner->function & FRAME_TYPES) == FRAME_PYTHON) {
		inner->function |= FRAME_DOUBTFUL;
		inner->position &= POSITION_COROUTINE;
	} else if (inner->function & FRAME_NATIVE) {
		inner->selection |= SELECTION_ENDS;
	}
	return true;
}

bool regions_end(struct thread *thread, uint32_t function)
{
	if (function && thread_top(thread, thread_state(thread))->function == function)
		thread_exit(thread, EVENT_RETURN);
	else if (!mark_ended(thread, function))
		return false;
	stale_close_ended(thread);
	return true;
}

uint32_t regions_find_buried(const struct thread *thread)
{
	uint32_t depth = thread_depth(thread);

	for (uint32_t above = 0; depth && above < REGIONS_MAX; depth--, above++) {
		const struct frame *frame = &thread->frames[depth];

		if (!(union region_position){ frame->position }.is_region ||
		    (frame->function & (FRAME_PYTHON | FRAME_NATIVE)))
			break;
		if (frame->function & FRAME_DOUBTFUL)
			return depth;
	}
	return 0;
}

uint64_t regions_receipt(handle_t handle)
{
	static _Atomic uint32_t numbered;

	if (!own_number)
		own_number = ++numbered;
	return (uint64_t)own_number << 32 | (uint32_t)handle;
}

bool regions_is_own(uint64_t receipt)
{
	return own_number && receipt >> 32 == own_number;
}

void regions_end_elsewhere(uint64_t receipt)
{
	mailbox.receipts[mailbox.next++ % MAILBOX_SIZE] = receipt;
	mailbox.posted++;
}

/* Returns whether other threads have ended any of this one's regions. */
static bool read_mailbox(struct thread *thread)
{
	uint32_t posted = mailbox.posted;
	bool has_any = false;

	if (likely(posted == posts_seen))
		return false;
	posts_seen = posted;
	for (size_t i = 0; i < MAILBOX_SIZE; i++) {
		uint64_t receipt = mailbox.receipts[i];

		if (regions_is_own(receipt) &&
		    atomic_compare_exchange_strong(&mailbox.receipts[i], &receipt, 0))
			has_any |= mark_ended(thread, regions_function_in(receipt));
	}
	return has_any;
}

void regions_begin(struct thread *thread, handle_t handle)
{
	if (read_mailbox(thread))
		stale_close_ended(thread);
	regions_enter(thread, handle, EVENT_CALL);
}

static void write_mark(void *text)
{
	size_t size = strnlen(text, NOTE_MAX_SIZE);

	/* Do not cut the text in the middle of a UTF-8 character. */
	while (size && (((const char *)text)[size] & 0xc0) == 0x80)
		size--;
	thread_note(thread_own(), NOTE_MARK, text, size);
}

void regions_mark(struct thread *thread, const char *text)
{
	uint32_t selection = thread_top(thread, thread_state(thread))->selection;

	if (!(selection & SELECT_MUTED) &&
	    (!recording.rule.has_only || (selection & SELECT_INSIDE)))
		runtime_call(write_mark, (void *)text);
}

void regions_lift_slowly(struct thread *thread, uint32_t depth, struct regions *open)
{
	read_mailbox(thread);
	while (thread_depth(thread) > depth && open->count < REGIONS_MAX) {
		const struct frame *top = thread_top(thread, thread_state(thread));

		if ((top->function & FRAME_NATIVE) || (top->function & FRAME_TYPES) == FRAME_PYTHON)
			return;
		if (top->function & FRAME_DOUBTFUL) {
			thread_exit(thread, EVENT_RETURN);
		} else {
			open->handles[open->count++] =
				(handle_t)(union region_position){ top->position }.marks
					<< HANDLE_MARKS_SHIFT |
				top->function;
			thread_exit(thread, EVENT_SUSPEND);
		}
	}
}

/* Stores `waiting`, which may be NULL, for the coroutine. Frees what was stored before. */
static void replace(uintptr_t coroutine, struct waiting *waiting)
{
	process_lock();

	struct waiting *old = (struct waiting *)address_map_get(&by_coroutine, coroutine);

	if (address_map_set(&by_coroutine, coroutine, (uintptr_t)waiting))
		regions_waiting += (waiting != NULL) - (old != NULL);
	process_unlock();
	free(old);
}

static void keep(void *waiting)
{
	struct waiting *copy = malloc(sizeof(*copy));

	if (!copy) {
		process_gap("out of memory; some regions end early", 0);
		return;
	}
	*copy = *(const struct waiting *)waiting;
	replace(copy->coroutine, copy);
}

void regions_put_aside(const struct regions *open, uintptr_t coroutine)
{
	runtime_call(keep, &(struct waiting){ coroutine, recording.control->paused_at,
					      thread_generation, *open });
}

static void drop(void *coroutine)
{
	replace((uintptr_t)coroutine, NULL);
}

void regions_wake(struct thread *thread, uintptr_t coroutine)
{
	const struct waiting *waiting = (struct waiting *)address_map_get(&by_coroutine, coroutine);

	if (!waiting)
		return;
	if (waiting->generation == thread_generation &&
	    waiting->paused_at == recording.control->paused_at)
		regions_put_back(thread, &waiting->regions);
	runtime_call(drop, (void *)coroutine);
}

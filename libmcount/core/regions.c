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

uint32_t regions_waiting;

static struct address_map by_name = ADDRESS_MAP_EMPTY; /* keyed by the name's checksum */
static struct address_map by_coroutine = ADDRESS_MAP_EMPTY;

static uintptr_t key_of(const char *name)
{
	return checksum_bytes(1, name, strlen(name)) | 1;
}

static void name_region(void *name)
{
	struct log_record record = { .type = LOG_FUNCTION };

	record.numbers[FUNCTION_KIND] = FUNCTION_KIND_REGION;
	record.numbers[FUNCTION_TICKS] = runtime_clock();
	record.strings[FUNCTION_QUALNAME] = log_text(name);

	handle_t earlier = address_map_get(&by_name, key_of(name));
	handle_t handle = action_name(earlier, &record, FRAME_REGION);

	process_lock();

	/* If threads race to name a region, the first handle stays. */
	bool kept = !handle || address_map_get(&by_name, key_of(name)) != earlier ||
		    address_map_set(&by_name, key_of(name), handle);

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

handle_t regions_handle(const char *name)
{
	uintptr_t key = key_of(name);

	if (!handle_is_current(address_map_get(&by_name, key)))
		runtime_call(name_region, (void *)name);
	return address_map_get(&by_name, key);
}

void regions_begin(struct thread *thread, const char *name)
{
	handle_t handle = regions_handle(name);

	if (handle)
		regions_enter(thread, handle, EVENT_CALL);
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

void regions_end(struct thread *thread, const char *name)
{
	uint32_t function = (uint32_t)address_map_get(&by_name, key_of(name));
	uint32_t depth = function ? find_open(thread, function) : 0;

	if (!depth)
		return;
	thread->frames[depth].function |= FRAME_DOUBTFUL;

	/*
	 * The region closes after the function inside it, so make that one exit the slow way. A
	 * gate goes by the address in its position, which in a doubtful frame would mean something
	 * else.
	 */
	struct frame *inner = &thread->frames[depth + 1];

	if (depth < thread_depth(thread) && (inner->function & FRAME_TYPES) == FRAME_PYTHON) {
		inner->function |= FRAME_DOUBTFUL;
		inner->position &= POSITION_COROUTINE;
	}
	stale_close_ended(thread);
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

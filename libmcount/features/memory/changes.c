#include "libmcount/features/memory/changes.h"

#include "libmcount/core/pause.h"
#include "libmcount/core/thread_lifecycle.h"
#include "libmcount/cpython/api.h"
#include "libmcount/os/lookup.h"

/* The upper bits of `latest_number` hold the process's serial. */
#define NUMBER_BITS 40

/* libc frees a few blocks as a thread ends. A ring that is made then would never be unmapped. */
#define FREES_BEFORE_RING 16

_Atomic uint32_t changes_step;

static _Atomic uint64_t latest_number;

static atomic_bool has_interpreter_begun;
static atomic_bool is_past_startup;
static atomic_bool is_program_running;

void changes_set_step(uint32_t step)
{
	atomic_store(&changes_step, step);
}

bool changes_are_on(void)
{
	if (!atomic_load_explicit(&changes_step, memory_order_acquire) || runtime_has_stopped())
		return false;

	/* A child that was made without atfork handlers. */
	if (unlikely(!process.serial) && !thread_is_muted())
		runtime_run(process_begin);
	return process.serial;
}

void changes_begin_interpreter(bool counts_startup)
{
	has_interpreter_begun = true;
	if (counts_startup)
		is_past_startup = true;
}

void changes_begin_program(void)
{
	has_interpreter_begun = is_past_startup = is_program_running = true;
}

bool changes_is_unhooked_python(uintptr_t code)
{
	struct dl_phdr_info holder;

	return python.object && !has_interpreter_begun && lookup_holder(code, &holder) &&
	       holder.dlpi_addr == python.object->l_addr;
}

static void log_now(void *record)
{
	process_log_for(record, REPLAY_NEVER);
}

static void log_end(void)
{
	struct log_record record = { .type = LOG_HEAP_END };

	record.numbers[HEAP_END_TICKS] = runtime_clock();
	log_now(&record);

	/* A sampled clock could give the next event an earlier time. */
	if (thread_own()->sampled.now)
		thread_renew_key(thread_own());
}

void changes_end_program(void)
{
	if (atomic_exchange(&is_program_running, false) && changes_are_on())
		runtime_run(log_end);
}

/*
 * Every release clears Py_IsInitialized() once the threads are joined and atexit's functions have
 * run, and before it frees anything. To ask before each change is as good as a hook there.
 */
static void notice_end(void)
{
	if (atomic_load_explicit(&is_program_running, memory_order_acquire) &&
	    unlikely(!python.is_initialized()))
		changes_end_program();
}

static struct thread *find_writer(void)
{
	if (pause_is_on() || thread_is_muted() || !thread_is_settled())
		return NULL;
	pause_notice();
	return thread_attach();
}

struct thread *changes_allocator(void *caller)
{
	if (!atomic_load_explicit(&is_past_startup, memory_order_relaxed) &&
	    !thread_shows_any_frame(thread_current) &&
	    (has_interpreter_begun || changes_is_unhooked_python((uintptr_t)caller)))
		return NULL;
	return find_writer();
}

uint64_t changes_number(void)
{
	uint64_t first = ((uint64_t)process.serial << NUMBER_BITS) + 1, next;
	uint64_t latest = atomic_load_explicit(&latest_number, memory_order_relaxed);

	do
		next = (latest ^ first) >> NUMBER_BITS ? first : latest + 1;
	while (!atomic_compare_exchange_weak_explicit(&latest_number, &latest, next,
						      memory_order_relaxed, memory_order_relaxed));
	return next - first + 1;
}

static void write_narrow(struct thread *thread, uint64_t value)
{
	thread_tell(thread, EVENT_SYNC_DATA, (uint32_t)value << (8 - EVENT_KIND_BITS));
}

static void write_sync(struct thread *thread, enum sync_type type, struct heap_change change)
{
	uint32_t detail = change.block % HEAP_SAMPLED | (change.is_sampled ? HEAP_SAMPLED : 0);
	uint64_t rest = change.block >> HEAP_DETAIL_BITS;

	if (unlikely(change.bytes > HEAP_NARROW_MASK)) {
		thread_sync(thread, type, detail | HEAP_WIDE, change.bytes, rest);
		return;
	}
	write_narrow(thread, change.bytes);
	if (rest)
		write_narrow(thread, rest);

	/* The count of the words that are written already goes in with the type. */
	thread_sync(thread, (enum sync_type)sync_operand(type, rest ? 2 : 1, 0), detail, 0, 0);
}

void changes_write_allocation(struct thread *thread, struct heap_change change)
{
	notice_end();
	write_sync(thread, SYNC_ALLOCATE, change);
}

__attribute__((noinline)) static void log_free(struct heap_change change)
{
	struct log_record record = { .type = LOG_HEAP_FREE };

	record.numbers[HEAP_FREE_TICKS] = runtime_clock();
	record.numbers[HEAP_FREE_BLOCK] = change.block;
	record.numbers[HEAP_FREE_BYTES] = change.bytes;
	runtime_call(log_now, &record);
}

void changes_write_free(struct heap_change change)
{
	static THREAD_LOCAL uint8_t logged_frees;
	bool wants_ring = thread_current->capacity || logged_frees == FREES_BEFORE_RING;

	notice_end();

	struct thread *thread = wants_ring ? find_writer() : NULL;

	logged_frees += !wants_ring;
	if (thread && !thread->stopped)
		write_sync(thread, SYNC_FREE, change);
	else
		log_free(change);
}

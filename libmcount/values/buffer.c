#include "libmcount/values/buffer.h"

/* What a call may take beyond NOTE_MAX_SIZE: this, and so much for each character of the limit. */
#define EXTRA_BYTES 4096u
#define EXTRA_PER_CHARACTER 12u

/*
 * A hook may run on a small stack, so a larger buffer is borrowed. There are as many loans as were
 * ever needed at once, and they take memory only for the pages that have been written.
 */
struct values_loan {
	atomic_bool is_taken;
	struct values_loan *next;
	uint8_t bytes[NOTE_LONGEST];
};

static _Atomic(struct values_loan *) loans;

static void add_loan(void *result)
{
	struct values_loan *loan = *(struct values_loan **)result = sys_map(sizeof(*loan));

	if (!loan) {
		process_gap("out of memory; some values are cut short", 0);
		return;
	}
	loan->is_taken = true;
	loan->next = loans;
	while (!atomic_compare_exchange_weak(&loans, &loan->next, loan))
		;
}

/* This takes no lock, because a signal handler may need a loan while its thread has another. */
static bool borrow(struct values *values)
{
	struct values_loan *loan = loans;
	size_t size = values->size;

	while (loan && (loan->is_taken || atomic_exchange(&loan->is_taken, true)))
		loan = loan->next;
	if (!loan)
		runtime_call(add_loan, &loan);
	if (!loan)
		return false;
	values->loan = loan;
	values->bytes = loan->bytes;
	values->size = 0;
	values_raw(values, values->own, size);
	return true;
}

void values_give_back(struct values_loan *loan)
{
	atomic_store_explicit(&loan->is_taken, false, memory_order_release);
}

bool values_make_room(struct values *values, size_t size)
{
	size_t needed = values->size + size + VALUES_ROOM;

	if (values->extra + size > EXTRA_BYTES + EXTRA_PER_CHARACTER * values->text_limit)
		return false;
	return needed <= sizeof(values->own) ||
	       (needed <= NOTE_LONGEST && (values->loan || borrow(values)));
}

size_t values_keep(struct values *values, size_t length, size_t width)
{
	size_t kept = length < values->text_limit ? length : values->text_limit;

	return kept <= VALUE_MAX_TEXT || values_make_room(values, kept * width) ? kept
										: VALUE_MAX_TEXT;
}

struct note {
	struct thread *thread;
	enum note_type type;
	const struct values *values;
};

static void attach(void *argument)
{
	const struct note *note = argument;

	thread_attach_note(note->thread, note->type, note->values->bytes, note->values->size);
}

void values_write_long(struct thread *thread, enum note_type type, const struct values *values)
{
	runtime_call(attach, &(struct note){ thread, type, values });
}

#include "libmcount/os/filters.h"

#include <stdatomic.h>
#include <string.h>

#include "libmcount/os/bpf.h"
#include "libmcount/os/sys.h"

#define MAX_FILTERS 63
#define MAX_STEPS 32768 /* the kernel's limit for one thread's filters together */

/* In the text, a step is 16 hexadecimal digits, and a comma ends each filter. */
#define STEP_DIGITS (2 * sizeof(struct sock_filter))

static struct sock_filter steps[MAX_STEPS];

/* Filter i is the steps from ends[i - 1] to ends[i]. Neither changes once `count` covers it. */
static uint32_t ends[MAX_FILTERS];
static _Atomic unsigned count;

static _Atomic filter_set for_new_threads, for_all_threads, announced;
static atomic_bool has_any;

static THREAD_LOCAL filter_set own;
static THREAD_LOCAL bool is_met;

static uint32_t start_of(unsigned index)
{
	return index ? ends[index - 1] : 0;
}

filter_set filters_binding(void)
{
	if (likely(!has_any))
		return 0;
	return (is_met ? own : for_new_threads) | for_all_threads | announced;
}

bool filters_allow(filter_set set, long number, const long arguments[6])
{
	struct seccomp_data call;

	if (likely(!set))
		return true;
	call.nr = (int)number;
	call.arch = ARCH_AUDIT;
	call.instruction_pointer = (uintptr_t)sys_call;
	for (size_t i = 0; i < 6; i++)
		call.args[i] = (uint64_t)arguments[i];
	if (set & FILTER_STRICT)
		return false;
	for (; set; set &= set - 1) {
		unsigned index = (unsigned)__builtin_ctzll(set);
		uint32_t start = start_of(index);
		uint32_t action = bpf_run(steps + start, ends[index] - start, &call) &
				  SECCOMP_RET_ACTION_FULL;

		if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG)
			return false;
	}
	return true;
}

void filters_meet_thread(void)
{
	if (unlikely(!is_met))
		filters_bind(for_new_threads);
}

/* Reuses an equal copy, since each thread of a pool or vfork child may install the same filter. */
filter_set filters_keep(const struct sock_filter *code, size_t length)
{
	uint32_t used = start_of(count);

	for (unsigned i = 0; i < count; i++)
		if (ends[i] - start_of(i) == length &&
		    memcmp(steps + start_of(i), code, length * sizeof(*code)) == 0)
			return (filter_set)1 << i;
	if (count == MAX_FILTERS || length > MAX_STEPS - used)
		return FILTER_STRICT;
	memmove(steps + used, code, length * sizeof(*code));
	ends[count] = used + (uint32_t)length;
	return (filter_set)1 << count++;
}

void filters_bind(filter_set set)
{
	own = set;
	is_met = true;
	if (set)
		has_any = true;
}

void filters_announce(filter_set set)
{
	announced = set;
	if (set)
		has_any = true;
}

void filters_spread(bool is_for_all)
{
	for_new_threads |= own;
	if (is_for_all)
		for_all_threads |= own;
}

static size_t text_size_of(unsigned index)
{
	return (ends[index] - start_of(index)) * STEP_DIGITS + 1;
}

size_t filters_text_size(void)
{
	filter_set set = filters_binding();
	size_t size = 1;

	for (unsigned i = 0; i < count; i++)
		if (set >> i & 1)
			size += text_size_of(i);
	return size;
}

char *filters_put_text(char *at, size_t size)
{
	filter_set set = filters_binding();
	const char *end = at + size;

	for (unsigned i = 0; i < count; i++) {
		const uint8_t *byte = (const uint8_t *)(steps + start_of(i));

		if (!(set >> i & 1) || text_size_of(i) >= (size_t)(end - at))
			continue;
		for (; byte < (const uint8_t *)(steps + ends[i]); byte++) {
			*at++ = "0123456789abcdef"[*byte >> 4];
			*at++ = "0123456789abcdef"[*byte & 15];
		}
		*at++ = ',';
	}
	*at = '\0';
	return at;
}

static unsigned digit_value(char digit)
{
	return (unsigned)(digit <= '9' ? digit - '0' : digit - 'a' + 10) & 15;
}

void filters_take_text(const char *text)
{
	filter_set set = 0;

	for (const char *end; text && (end = strchr(text, ',')); text = end + 1) {
		struct sock_filter *code = steps + start_of(count);
		size_t length = (size_t)(end - text) / STEP_DIGITS;

		if (length > MAX_STEPS - start_of(count))
			break;
		for (size_t i = 0; i < length * sizeof(*code); i++)
			((uint8_t *)code)[i] = (uint8_t)(digit_value(text[2 * i]) << 4 |
							 digit_value(text[2 * i + 1]));
		set |= filters_keep(code, length);
	}
	filters_bind(set);
	filters_spread(true);
}

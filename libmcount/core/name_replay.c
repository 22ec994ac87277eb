#include "libmcount/core/name_replay.h"

#include <string.h>
#include <sys/param.h>

#include "libmcount/core/process.h"
#include "libmcount/core/runtime.h"

#define FIRST_SIZE (1u << 16)

/* A fork may come between any two stores, so one pointer publishes the size and the records. */
static struct memo {
	size_t size;
	size_t used;
	uint64_t records[];
} * memo;

static bool make_room(size_t more)
{
	struct memo *old = memo;
	size_t used = old ? old->used : 0, needed = sizeof(*old) + used + more;

	if (old && needed <= old->size)
		return true;

	size_t size = MAX(2 * needed, FIRST_SIZE);
	struct memo *larger = sys_map(size);

	if (!larger)
		return false;
	*larger = (struct memo){ size, used };
	if (old)
		memcpy(larger->records, old->records, used);
	__atomic_store_n(&memo, larger, __ATOMIC_RELEASE);
	if (old)
		sys(munmap, old, old->size);
	return true;
}

bool name_replay_keep(const struct log_record *record)
{
	size_t size = log_size(record);

	if (!make_room(size))
		return false;
	log_encode(record, memset((char *)memo->records + memo->used, 0, size));
	__atomic_store_n(&memo->used, memo->used + size, __ATOMIC_RELEASE);
	return true;
}

void name_replay_repeat(bool (*append)(const struct log_record *record))
{
	struct control *control = runtime.control;
	struct log_record record;

	for (size_t at = 0;
	     memo && log_decode(memo->records, memo->used, &at, &record) == LOG_OK;) {
		if (record.type == LOG_FUNCTION)
			control->functions = MAX(control->functions, record.numbers[FUNCTION_ID]);
		else if (record.type == LOG_NATIVE)
			control->functions = MAX(control->functions, record.numbers[NATIVE_ID]);
		else if (record.type == LOG_MODULE)
			control->modules = MAX(control->modules, record.numbers[MODULE_NUMBER]);
		else if (record.type == LOG_GAP)
			record.numbers[GAP_PID] = (uint64_t)process.pid;
		control->gaps += append(&record) && record.type == LOG_GAP;
	}
}

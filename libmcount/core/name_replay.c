#include "libmcount/core/name_replay.h"

#include <string.h>
#include <sys/param.h>

#include "libmcount/core/process.h"
#include "libmcount/core/recording.h"
#include "libmcount/os/address_map.h"

#define FIRST_SIZE (1u << 16)

/* A fork may come between any two stores, so one pointer publishes the size and the records. */
struct log_memo *name_replay_names;
struct log_memo *name_replay_others[REPLAY_NEVER];
static uint32_t highest_name;

/* From a function's id to 1 more than the offset of its record in `name_replay_names`. */
static struct address_map offsets = ADDRESS_MAP_LOCKED;

/* An outgrown memo stays mapped, since name_replay_find() may have given out its strings. */
static struct log_memo *make_room(struct log_memo **place, size_t more)
{
	struct log_memo *old = *place;
	size_t used = old ? old->used : 0, needed = sizeof(*old) + used + more;

	if (old && needed <= old->size)
		return old;

	size_t size = MAX(2 * needed, FIRST_SIZE);
	struct log_memo *larger = sys_map(size);

	if (!larger)
		return NULL;
	*larger = (struct log_memo){ size, used };
	if (old)
		memcpy(larger->records, old->records, used);
	__atomic_store_n(place, larger, __ATOMIC_RELEASE);
	return larger;
}

bool name_replay_keep(const struct log_record *record, enum replay replay)
{
	size_t size = log_size(record);
	bool is_name = record->type == LOG_FUNCTION || record->type == LOG_SITE;
	struct log_memo *memo =
		make_room(is_name ? &name_replay_names : &name_replay_others[replay], size);

	if (!memo || (record->type == LOG_FUNCTION &&
		      !address_map_set(&offsets, record->numbers[FUNCTION_ID], memo->used + 1)))
		return false;
	if (is_name)
		highest_name = MAX(highest_name, (uint32_t)record->numbers[FUNCTION_ID]);
	log_encode(record, memset((char *)memo->records + memo->used, 0, size));
	__atomic_store_n(&memo->used, memo->used + size, __ATOMIC_RELEASE);
	return true;
}

void name_replay_find(uint32_t id, struct log_record *record)
{
	process_lock();

	size_t offset = address_map_get(&offsets, id);

	if (offset--)
		log_decode(name_replay_names->records, name_replay_names->used, &offset, record);
	process_unlock();
}

void name_replay_forget_edition(void)
{
	if (name_replay_others[REPLAY_IN_EDITION])
		name_replay_others[REPLAY_IN_EDITION]->used = 0;
}

static void repeat(const struct log_memo *memo, size_t at,
		   bool (*append)(const struct log_record *record))
{
	struct control *control = recording.control;
	struct log_record record;

	while (memo && log_decode(memo->records, memo->used, &at, &record) == LOG_OK) {
		/* A series has no use for hundreds of counts of patches. */
		if (control->keeps_patches && record.type == LOG_PATCHES &&
		    !record.strings[PATCHES_REFUSALS].length)
			continue;
		if (record.type == LOG_NATIVE)
			control->functions = MAX(control->functions, record.numbers[FUNCTION_ID]);
		else if (record.type == LOG_MODULE)
			control->modules = MAX(control->modules, record.numbers[MODULE_NUMBER]);
		else if (record.type == LOG_GAP)
			record.numbers[GAP_PID] = (uint64_t)process.pid;
		control->gaps += append(&record) && record.type == LOG_GAP;
	}
}

void name_replay_repeat(bool (*append)(const struct log_record *record))
{
	struct control *control = recording.control;

	control->functions = MAX(control->functions, highest_name);
	repeat(name_replay_others[REPLAY_ALWAYS], 0, append);
	repeat(name_replay_names,
	       name_replay_names && control->known_names <= name_replay_names->used
		       ? control->known_names
		       : 0,
	       append);
	repeat(name_replay_others[REPLAY_IN_EDITION], 0, append);
}

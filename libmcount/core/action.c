#include "libmcount/core/action.h"

#include <string.h>

#include "libmcount/core/feature.h"
#include "libmcount/core/name_replay.h"
#include "libmcount/core/sampling.h"
#include "utils/format/name.h"

#define BLOCK_SIZE (ACTION_BLOCK * sizeof(struct action))

struct action *action_blocks[EVENT_MAX_ID / ACTION_BLOCK + 1];

/* An id that no other process has, or 0. */
static uint32_t new_id(void)
{
	if (!process_may_name())
		return 0;
	if (atomic_load(&recording.control->functions) < EVENT_MAX_ID) {
		uint32_t id = atomic_fetch_add(&recording.control->functions, 1) + 1;

		if (id <= EVENT_MAX_ID)
			return id;
	}
	process_gap("there are too many distinct functions; later ones are left out", 0);
	return 0;
}

handle_t action_log_function(struct log_record *record, handle_t kind)
{
	uint32_t id = new_id();

	_Static_assert((int)FUNCTION_ID == (int)NATIVE_ID && (int)FUNCTION_ID == (int)SITE_ID,
		       "these records begin with the id");
	record->numbers[FUNCTION_ID] = id;
	return id && process_log(record) ? kind | id << EVENT_KIND_BITS : 0;
}

/* Returns whether the block that holds a function's action is there. */
static bool map_block(handle_t handle, bool is_needed)
{
	struct action **block = &action_blocks[event_operand(handle) / ACTION_BLOCK];

	if (is_needed && !*block) {
		process_lock();
		*block = *block ? *block : sys_map(BLOCK_SIZE);
		process_unlock();
	}
	if (is_needed && !*block)
		process_lasting_gap("out of memory; some values or waits are left out", 0,
				    REPLAY_IN_EDITION);
	return *block;
}

/* `wanted` has what the features have asked for. */
static handle_t decide(handle_t handle, unsigned marks, struct action wanted)
{
	uint8_t values = (uint8_t)(marks & ~HANDLE_MARKS);
	uint16_t triggers = marks & (SELECT_START | SELECT_STOP);
	bool acts = values || triggers || wanted.logs || wanted.sync || wanted.handoff ||
		    wanted.lines || wanted.imports;

	handle = (handle & HANDLE_PERMANENT) | recording.edition << HANDLE_EDITION_SHIFT |
		 (handle_t)(marks & HANDLE_MARKS) << HANDLE_MARKS_SHIFT |
		 (recording.control->call_sites ? HANDLE_SITED : 0);
	sampling_meet((uint32_t)handle);
	if (!map_block(handle, acts))
		return handle;

	struct action *action = action_of(handle);

	action->values = values;
	action->triggers = triggers;
	action->imports = wanted.imports;
	action->logs = wanted.logs;
	action->sync = wanted.sync;
	action->lines = wanted.lines;
	action->handoff = wanted.handoff;
	action->syncs_at_exit = wanted.syncs_at_exit;
	return handle | (acts ? HANDLE_ACTS : 0) |
	       ((values & SELECT_RESULT) || wanted.logs || wanted.syncs_at_exit
			? HANDLE_ACTS_AT_EXIT
			: 0);
}

handle_t action_decide(handle_t handle, unsigned marks)
{
	return decide(handle, marks, (struct action){ 0 });
}

static const char *text_of(const struct log_record *record, size_t index)
{
	return record->strings[index].length ? record->strings[index].text : "";
}

static const char *module_of(const struct log_record *record)
{
	return record->numbers[FUNCTION_BARE] ? "" : text_of(record, FUNCTION_MODULE);
}

unsigned action_marks(const struct log_record *record)
{
	bool is_python = record->numbers[FUNCTION_KIND] == FUNCTION_KIND_PYTHON;
	const char *file = is_python ? text_of(record, FUNCTION_FILE) : "";
	unsigned marks =
		recording_marks(module_of(record), text_of(record, FUNCTION_QUALNAME), file);

	if (record->strings[FUNCTION_FORMER_QUALNAME].length)
		marks |= recording_marks(text_of(record, FUNCTION_FORMER_MODULE),
					 text_of(record, FUNCTION_FORMER_QUALNAME), file);
	if (record->strings[FUNCTION_PUBLIC_NAME].length)
		marks |= recording_marks("", text_of(record, FUNCTION_PUBLIC_NAME), "");
	return marks;
}

handle_t action_name(handle_t earlier, struct log_record *record, handle_t kind)
{
	handle_t handle = earlier ? earlier : action_log_function(record, kind);

	if (!handle)
		return 0;

	bool is_python = record->numbers[FUNCTION_KIND] == FUNCTION_KIND_PYTHON;
	const char *module = module_of(record);
	const char *qualname = text_of(record, FUNCTION_QUALNAME);
	unsigned marks = action_marks(record);
	struct action wanted = { 0 };

	if (record->numbers[FUNCTION_KIND] == FUNCTION_KIND_BUILTIN &&
	    name_joins_import(text_of(record, FUNCTION_MODULE), qualname))
		marks |= SELECT_JOINS;
	wanted.imports = is_python && strcmp(qualname, NAME_IMPORTER) == 0 &&
			 strcmp(module, NAME_IMPORTER_MODULE) == 0;
	wanted.lines = is_python && (marks & SELECT_LINES);
	if (is_python)
		FEATURES_TELL(function_named, &handle, &wanted, module, qualname);
	else if (record->numbers[FUNCTION_KIND] == FUNCTION_KIND_BUILTIN)
		FEATURES_TELL(builtin_named, &wanted, qualname);
	return decide(handle, marks, wanted);
}

handle_t action_renew(handle_t handle)
{
	struct log_record record = { 0 };

	if (handle_is_current(handle))
		return handle;
	name_replay_find(event_operand(handle), &record);
	return action_name(handle, &record, 0);
}

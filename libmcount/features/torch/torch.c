#include "libmcount/features/torch/torch.h"

#include <string.h>

#include "arch/cxx.h"
#include "libmcount/core/pause.h"
#include "libmcount/features/torch/library.h"
#include "libmcount/os/lookup.h"
#include "libmcount/python/annotations.h"

#define LEFT_OUT "operators and record_function ranges are left out"

/* An operator is a region too, since one may begin in one call and end in another. */
static const struct region_family operators = { 2, "torch" };
static const struct region_family ranges = { 3, NULL };

static struct {
	uintptr_t address; /* of something in the library, or 0 if none is loaded */
	bool is_too_old;
	bool has_started; /* its constructors have run */
	bool is_checked;
	bool is_understood;
} library;

/*
 * A range or a TorchScript function may end in another thread. So its receipt is kept here, in a
 * place that its record's address chooses. A later record may take the place.
 */
static struct kept {
	const struct torch_record *_Atomic record;
	_Atomic uint64_t receipt;
} kept[512];

static struct kept *place_of(const struct torch_record *record)
{
	return &kept[((uintptr_t)record * ADDRESS_MAP_FACTOR >> ADDRESS_MAP_SHIFT) %
		     COUNT_OF(kept)];
}

static bool is_wanted(void)
{
	return !recording_is_over() && !recording.control->no_frameworks &&
	       pause_chosen() != PAUSE_STOPPED;
}

/* PyTorch runs copies of the callbacks, so a callback may remove itself. */
static handle_t begin(const struct region_family *family, const struct torch_record *record)
{
	if (unlikely(pause_is_on()) && !is_wanted())
		runtime_run(torch_follow);
	else if (unlikely(torch_is_async(record)))
		annotations_mark(torch_name(record));
	else
		return annotations_begin(family, torch_name(record));
	return 0;
}

static void begin_movable(const struct region_family *family, const struct torch_record *record)
{
	handle_t handle = begin(family, record);
	struct kept *place = place_of(record);

	place->receipt = handle ? regions_receipt(handle) : 0;
	place->record = record;
}

static void end(const struct region_family *family, const struct torch_record *record)
{
	if (!torch_is_async(record))
		annotations_end(family, torch_name(record));
}

static void end_movable(const struct region_family *family, const struct torch_record *record)
{
	struct kept *place = place_of(record);
	uint64_t receipt = place->record == record ? atomic_exchange(&place->receipt, 0) : 0;

	if (!receipt || regions_is_own(receipt)) {
		end(family, record);
		return;
	}
	regions_end_elsewhere(receipt);

	/* A TorchScript function's own thread is waiting for it, and so closes it at once. */
	if (family == &ranges && is_wanted())
		process_gap("a record_function range was ended by another thread than its own, so "
			    "its region may last too long",
			    0);
}

#define CALLBACKS(name, family, starter, ender)                                                    \
	static void begin_##name(const struct torch_record *record)                                \
	{                                                                                          \
		starter(&(family), record);                                                        \
	}                                                                                          \
	ARCH_RETURNING_EMPTY_POINTER(torch_start_##name, begin_##name)                             \
	static void end_##name(const struct torch_record *record)                                  \
	{                                                                                          \
		ender(&(family), record);                                                          \
	}

CALLBACKS(range, ranges, begin_movable, end_movable)
CALLBACKS(operator, operators, begin, end)
CALLBACKS(script, operators, begin_movable, end_movable)

/* A record's scope is in no exported function, so each kind has callbacks of its own. */
static const struct {
	struct torch_observer observer;
	bool is_libcall; /* --no-libcall leaves it out */
} rows[] = {
	{ { 1u << TORCH_USER_RANGE, torch_start_range, end_range }, false },
	{ { 1u << TORCH_OPERATOR | 1u << TORCH_AUTOGRAD_NODE, torch_start_operator, end_operator },
	  true },
	{ { 1u << TORCH_SCRIPT_FUNCTION, torch_start_script, end_script }, true },
};

static uint64_t handles[COUNT_OF(rows)]; /* 0 for a row that is not added */

static bool can_observe(void)
{
	if (!library.is_checked) {
		library.is_understood = !library.is_too_old;
		for (size_t i = 0; i < COUNT_OF(rows) && library.is_understood; i++)
			library.is_understood = torch_understands(&rows[i].observer);
		library.is_checked = true;
	}
	if (!library.is_understood)
		process_gap(
			"xtrace does not know this PyTorch's profiling interface, so its " LEFT_OUT,
			0);
	return library.is_understood;
}

static void set_observing(bool wanted)
{
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		bool is_needed = wanted && (recording.control->libcall || !rows[i].is_libcall);

		if (is_needed && !handles[i]) {
			handles[i] = torch_add(&rows[i].observer);
		} else if (!is_needed && handles[i]) {
			torch_remove(handles[i]);
			handles[i] = 0;
		}
	}
}

void torch_follow(void)
{
	if (!library.has_started)
		return;
	process_lock_patches();
	set_observing(is_wanted() && can_observe());
	process_unlock_patches();
}

void torch_meet(const struct link_map *object, bool is_starting)
{
	if (!library.address) {
		enum torch_finding finding = torch_find(object);

		library.address = finding == TORCH_ABSENT ? 0 : (uintptr_t)object->l_ld;
		library.is_too_old = finding == TORCH_TOO_OLD;
		return;
	}

	/* The loader runs the library's constructors before those of any binary that uses it. */
	if (is_starting && !library.has_started && (uintptr_t)object->l_ld != library.address &&
	    lookup_imports(object, "_ZN2at")) {
		library.has_started = true;
		torch_follow();
	}
}

void torch_forget_range(uintptr_t start, uintptr_t end)
{
	if (library.address - start < end - start) {
		memset(&library, 0, sizeof(library));
		memset(handles, 0, sizeof(handles));
	}
}

void torch_begin_block(bool has_python UNUSED)
{
	library.has_started = library.address != 0;
}

void torch_flag_builtin(struct action *action UNUSED, const char *qualname)
{
	if (handles[0] && strcmp(qualname, "_clear_callbacks") == 0)
		process_gap("the program cleared PyTorch's callbacks, so later " LEFT_OUT, 0);
}

#include "libmcount/core/recording.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "libmcount/core/feature.h"
#include "libmcount/core/name_replay.h"
#include "libmcount/core/pause.h"
#include "libmcount/core/run_folder.h"
#include "libmcount/os/broker.h"
#include "libmcount/os/descriptor.h"
#include "utils/format/checksum.h"
#include "utils/format/name.h"
#include "utils/format/pattern.h"

struct recording recording;

struct patterns {
	struct pattern *items;
	size_t count;
	uint32_t process; /* the first serial of the process that compiled them */
};

/*
 * A regular expression contains a lock, which a forked child may inherit held, so each process
 * compiles its own. Compiling allocates, and a forking thread holds the allocator's locks, so this
 * must not hold the process lock. If threads race, the last one's result is kept.
 */
static const struct patterns *compile_patterns(void)
{
	static const struct patterns none;
	struct patterns *patterns = recording.patterns;

	if (patterns && (!recording.control->regex || patterns->process == process.first_serial))
		return patterns;
	patterns = malloc(sizeof(*patterns));
	if (!patterns)
		return &none;
	patterns->items = patterns_from_control(recording.control, &patterns->count);
	patterns->process = process.first_serial;
	recording.patterns = patterns;
	return patterns;
}

static void free_patterns(struct patterns *patterns)
{
	if (!patterns)
		return;
	for (size_t i = 0; i < patterns->count; i++)
		pattern_free(&patterns->items[i]);
	free(patterns->items);
	free(patterns);
}

unsigned recording_marks(const char *module, const char *qualname, const char *file)
{
	const struct patterns *patterns = compile_patterns();
	AUTO_FREE char *name = patterns->count ? name_compose(module, qualname, file) : NULL;
	unsigned marks = name ? patterns_mark(patterns->items, patterns->count, name) : 0;

	if (name_is_import(module))
		marks |= SELECT_IMPORT |
			 patterns_mark(patterns->items, patterns->count, NAME_IMPORT);
	return marks;
}

void recording_wake_recorder(void)
{
	atomic_fetch_add(&recording.control->doorbell, 1);
	sys(futex, &recording.control->doorbell, FUTEX_WAKE, 1);
}

void recording_check_attendant(void)
{
	if (!recording_is_over() && (recording.control->attendant & FUTEX_OWNER_DIED))
		control_pause(recording.control, PAUSE_ENDED, runtime_clock());
}

/* Without the control file's mapping there is no log, so write the gap's counters to the file. */
static void report_unmapped(long result)
{
	const int32_t fields[] = { 1, 1, (int32_t)sys(getpid), (int32_t)-result };
	int fd = run_folder_open(BROKER_CONTROL, 0, false);
	uint64_t magic = 0;

	_Static_assert(offsetof(struct control, gaps) + sizeof(fields) ==
			       offsetof(struct control, unlogged_errno) + sizeof(int32_t),
		       "the fields are gaps, unlogged_gaps, unlogged_pid and unlogged_errno");
	if (fd < 0)
		return;
	sys(read, fd, &magic, sizeof(magic));
	if (magic == CONTROL_MAGIC)
		sys_write_at(fd, fields, sizeof(fields), offsetof(struct control, gaps));
	sys(close, fd);
}

struct mapping {
	void **memory;
	size_t *size;
};

static long map_whole(void *argument)
{
	const struct mapping *mapping = argument;

	return sys_map_whole(run_folder_open(BROKER_CONTROL, 0, false), PROT_READ | PROT_WRITE,
			     mapping->memory, mapping->size);
}

/* `key` is the broker's, or NULL if it is not known until the file has been read. */
static long map_control(const char *folder, const char *key, struct control **control, size_t *size)
{
	if (!folder || folder[0] != '/' || strlen(folder) >= PATH_MAX - RUN_FOLDER_NAME_ROOM)
		return -EINVAL;
	stpcpy(recording.folder, folder);
	broker_set_key(key);

	struct mapping mapping = { (void **)control, size };
	long result = descriptor_run(map_whole, &mapping);

	if (result < 0) {
		report_unmapped(result);
		return result;
	}
	if (*size > sizeof(**control) && (*control)->magic == CONTROL_MAGIC &&
	    !((*control)->paused & PAUSE_FOR_GOOD) && !((*control)->attendant & FUTEX_OWNER_DIED)) {
		broker_set_key(control_string(*control, CONTROL_KEY, NULL));
		return 0;
	}
	sys(munmap, *control, *size);
	return -EINVAL;
}

/* A checksum of the settings that decide what is done at each function. */
static uint64_t settings_of(const struct control *control)
{
	const uint64_t flags[] = { control->hook,      control->libcall, control->interpreter,
				   control->regex,     control->logs,	 control->waits,
				   control->call_sites };
	uint64_t sum = checksum(1, flags, COUNT_OF(flags));

	for (const char *at = control->strings; *at; at += strlen(at) + 1)
		if (*at != CONTROL_KEY)
			sum = checksum_bytes(sum, at, strlen(at) + 1);
	return sum;
}

/* Another thread may be about to read the old control block, so its address must stay valid. */
static void replace_control(struct control *control, size_t size)
{
	bool fits =
		(size - 1) / arch_page_size() == (recording.control_size - 1) / arch_page_size();

	if (!fits ||
	    sys(mremap, control, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, recording.control) < 0)
		__atomic_store_n(&recording.control, control, __ATOMIC_RELEASE);
}

static long take_control(struct control *control, size_t size, const char *state)
{
	uint64_t settings = settings_of(control);
	bool is_new_edition = settings != recording.settings;

	if (is_new_edition && recording.edition == RECORDING_MAX_EDITION) {
		sys(munmap, control, size);
		return -EOVERFLOW;
	}
	free_patterns(atomic_exchange(&recording.patterns, NULL));
	recording.settings = settings;
	recording.edition += is_new_edition;
	recording.rule = control->rule;
	recording.deepest_selection =
		SELECT_LEVEL * MIN(control->rule.max_depth - 1, SELECTION_ENDS / SELECT_LEVEL - 2) +
		SELECT_LEVEL;
	recording.filtering = control->rule.has_only || control->rule.max_depth ||
			      control_string(control, CONTROL_NOT, NULL);
	recording.waits = false;
	recording.has_lines = control_string(control, CONTROL_LINES, NULL) != NULL;
	recording.has_start = control_string(control, CONTROL_START, NULL) != NULL;
	recording.has_triggers = recording.has_start || control_string(control, CONTROL_STOP, NULL);
	recording.has_libcall = control_string(control, CONTROL_LIBCALL, NULL) != NULL;
	recording.patching = control->interpreter || control_string(control, CONTROL_PATCH, NULL) ||
			     recording.has_libcall;
	if (recording.control) {
		/* An edition plans its patches only once, so their effects carry over. */
		if (!is_new_edition)
			control->effects = recording.control->effects;
		replace_control(control, size);
		if (is_new_edition) {
			name_replay_forget_edition();
			FEATURES_TELL(settings_changed);
		}
		process_restart();
	} else {
		runtime_setup();
		pause_setup(control, state);
		__atomic_store_n(&recording.control, control, __ATOMIC_RELEASE);
		process_setup();
	}
	recording.control_size = size;
	return 0;
}

long recording_begin(const char *folder, const char *key, const char *state)
{
	struct control *control;
	size_t size;

	if (runtime.has_quit)
		return -EPERM;
	if (!process_bar_slow_paths(recording.control ? 1 : 0))
		return -EBUSY;

	long result = map_control(folder, key, &control, &size);

	if (result == 0)
		result = take_control(control, size, state);
	process_allow_slow_paths();
	return result;
}

void recording_let_go(void)
{
	size_t size = recording.control_size;
	void *copy = sys_map(size);

	process_close_log();
	if (copy && process_bar_slow_paths(1)) {
		replace_control(memcpy(copy, recording.control, size), size);
		process_allow_slow_paths();
	} else if (copy) {
		sys(munmap, copy, size);
	}
}

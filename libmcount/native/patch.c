#include "libmcount/native/patch.h"

#include <string.h>
#include <sys/auxv.h>

#include "arch/common/code.h"
#include "libmcount/code/apply.h"
#include "libmcount/code/freeze.h"
#include "libmcount/code/helper.h"
#include "libmcount/code/modules.h"
#include "libmcount/code/quiet.h"
#include "libmcount/core/runtime.h"
#include "libmcount/cpython/api.h"
#include "libmcount/native/leftovers.h"
#include "libmcount/os/address_map.h"
#include "libmcount/os/lookup.h"
#include "utils/format/checksum.h"
#include "utils/format/scope.h"

#define FREEZE_TRIES 200
#define FREEZE_STEP_US 200

/*
 * The trampolines of earlier editions, by retired_key(). They are never unmapped, because a thread
 * may still be inside one. A later edition that has the same plan uses them again.
 */
static struct address_map retired = ADDRESS_MAP_EMPTY;

static uintptr_t retired_key(const struct module *module)
{
	const struct patch_file *file = &module->chosen.file;

	return checksum_bytes((uintptr_t)module, (const char *)file->header, file->size) | 1;
}

/* The helper is given the module's path, so use the same path here to reach the same decisions. */
static struct patch_subject subject_of(const struct link_map *object)
{
	return (struct patch_subject){
		.path = modules_is_plain_path(object->l_name)
				? object->l_name
				: modules_find((uintptr_t)object->l_ld)->path,
		.is_executable = !object->l_prev,
		.is_interpreter = object == python.object || lookup_in(object, "Py_GetVersion"),
		.soname = lookup_soname(object),
	};
}

/* The loader, the vDSO and the runtime itself are never patched. */
static bool is_wanted(const struct link_map *object, struct patch_subject *subject)
{
	if (object->l_prev &&
	    (!strchr(object->l_name, '/') || object->l_addr == getauxval(AT_BASE) ||
	     runtime_contains((uintptr_t)object->l_ld)))
		return false;
	*subject = subject_of(object);
	return patch_is_wanted(recording.control, subject);
}

static bool is_patched(const struct link_map *object)
{
	const struct module *module = modules_known((uintptr_t)object->l_ld);

	return module && module->chosen.tried;
}

/* Patches what no thread is inside, with all of them stopped. Returns whether to try again. */
static bool apply_frozen(struct module *module, struct patch_set *set, bool *is_done)
{
	struct freeze freeze;
	bool is_any_left = false;

	if (!freeze_begin(&freeze))
		return false;
	for (size_t i = 0; i < set->file.header->count; i++) {
		const struct patch *patch = &set->file.patches[i];

		if (is_done[i])
			continue;
		is_done[i] = !freeze_is_inside(&freeze, module->object.dlpi_addr + patch->start,
					       ARCH_PATCH_SIZE);
		if (is_done[i])
			apply_patch(module, set, patch);
		is_any_left |= !is_done[i];
	}
	freeze_end(&freeze);
	return is_any_left;
}

static void apply_among_threads(struct module *module, struct patch_set *set)
{
	size_t count = set->file.header->count;
	bool *is_done = sys_map(count);

	/* Take the page faults now, which would otherwise lengthen the stop. */
	for (size_t i = 0; i < count; i++) {
		char *entry = (char *)(module->object.dlpi_addr + set->file.patches[i].start);
		const ElfW(Phdr) *segment = lookup_segment(&module->object, (uintptr_t)entry);

		if (segment && (segment->p_flags & PF_X))
			__atomic_fetch_or((volatile char *)entry, 0, __ATOMIC_RELAXED);
	}
	for (int tries = 0; is_done && tries < FREEZE_TRIES && apply_frozen(module, set, is_done);
	     tries++)
		sys_sleep(FREEZE_STEP_US);
	if (is_done)
		sys(munmap, is_done, count);
}

/* With `quiet`, other threads may have entered the module. */
static void apply_all(struct module *module, struct quiet *quiet)
{
	struct patch_set *set = &module->chosen;
	long result = apply_begin(module, set, 0, UINT64_MAX);
	size_t before = module->patched;
	bool all_fit = true;

	if (result == 0 && quiet)
		apply_among_threads(module, set);
	set->quiet = quiet;
	for (size_t i = 0; result == 0 && i < set->file.header->count; i++)
		all_fit &= apply_patch(module, set, &set->file.patches[i]);
	set->quiet = NULL;
	set->applied = module->patched - before;
	apply_end(module, 0, UINT64_MAX);
	if (result < 0)
		process_gap("cannot change the code of a binary, so its functions are not patched",
			    (int)-result);
	if (quiet && quiet->has_given_up)
		process_gap("other threads kept running as the recording began, or /proc does not "
			    "say where they are, so some functions are not patched",
			    0);
	else if (!all_fit)
		process_gap("a binary's code in memory is not as in its file; some functions are "
			    "not patched",
			    0);
}

/* Returns whether the helper has said what to patch. */
static bool make_plan(struct module *module, const struct patch_subject *subject)
{
	const char roles[] = { subject->is_executable ? 'x' : '-',
			       subject->is_interpreter ? 'i' : '-', '\0' };
	const struct helper_question question = {
		.command = "patch",
		.roles = roles,
		.loss = "cannot analyse a binary, so none of its functions are patched",
	};
	struct helper_answer answer = helper_ask(module, &question);

	if (!patch_file_open(&module->chosen.file, answer.data, answer.size)) {
		process_gap(answer.reason, answer.error);
		return false;
	}
	if (!module->is_reloaded)
		module->chosen.trampolines = (char *)address_map_get(&retired, retired_key(module));
	return true;
}

static void patch_module(struct module *module, const struct patch_subject *subject,
			 struct quiet *quiet)
{
	const struct patch_file *file = &module->chosen.file;

	if (!module->is_listed) {
		module->is_listed = true;
		module->next_patched = recording.patched;
		recording.patched = module;
	}
	module->chosen.tried = true;
	if (!file->header && !make_plan(module, subject))
		return;
	if (file->header->count)
		apply_all(module, quiet);
	if (!module->is_reloaded || recording.control->in_process)
		apply_log_chosen(module,
				 (struct log_string){ file->text, file->header->text_size });
}

static bool is_single_threaded(void)
{
	const char *flag = lookup_anywhere("__libc_single_threaded");
	char status[2048];

	if (flag && *flag)
		return true;
	sys_read_text("/proc/self/status", status, sizeof(status));
	return strstr(status, "\nThreads:\t1\n") != NULL;
}

/* Without `quiet`, this skips the binaries that another thread may be running. */
static void patch_all(uintptr_t loading, struct quiet *quiet)
{
	struct patch_subject subject;
	struct dl_phdr_info holder;
	bool has_holder = loading && lookup_holder(loading, &holder);

	for (const struct link_map *object = lookup_first_object(); object;
	     object = object->l_next) {
		if (is_patched(object) || !is_wanted(object, &subject))
			continue;

		bool is_safe = (has_holder && lookup_segment(&holder, (uintptr_t)object->l_ld)) ||
			       is_single_threaded();

		if (!is_safe && !quiet)
			continue;

		struct module *module = modules_find((uintptr_t)object->l_ld);

		process_lock_patches();
		if (module->number && !module->chosen.tried)
			patch_module(module, &subject, is_safe ? NULL : quiet);
		process_unlock_patches();
	}
}

static void patch_loaded(void *loading)
{
	patch_all((uintptr_t)loading, NULL);
}

void patch_new_binaries(uintptr_t loading)
{
	if (recording.patching && !recording_is_over())
		runtime_call(patch_loaded, (void *)loading);
}

static void patch_in_use(void *quiet)
{
	patch_all(0, quiet);
}

void patch_running_program(bool has_python)
{
	struct quiet quiet = { 0 };

	if (leftovers_exist())
		modules_hold(runtime_call_plain, leftovers_undo);
	if (!recording.patching)
		return;
	if (has_python && python.stop_world)
		python.stop_world(python_interpreter());
	modules_hold(patch_in_use, &quiet);
	if (has_python && python.stop_world)
		python.start_world(python_interpreter());
	quiet_free(&quiet);
}

static bool undo(struct module *module, const struct patch *patch, bool is_alone)
{
	return is_alone || arch_patch_is_atomic(module->object.dlpi_addr + patch->start)
		       ? apply_undo(module, &module->chosen, patch)
		       : leftovers_add(module, patch);
}

static void undo_all(void)
{
	bool is_alone = is_single_threaded();

	for (struct module *module = recording.patched; module; module = module->next_patched) {
		struct patch_set *set = &module->chosen;

		set->tried = false;
		if (!module->end || !set->applied)
			continue;
		if (apply_begin(module, set, 0, UINT64_MAX) == 0)
			for (size_t i = 0; i < set->file.header->count; i++)
				set->applied -= undo(module, &set->file.patches[i], is_alone);
		apply_end(module, 0, UINT64_MAX);
	}
}

void patch_undo_all(void)
{
	if (recording.patched)
		modules_hold(runtime_call_plain, undo_all);
}

void patch_forget_plans(void)
{
	for (struct module *module = recording.patched; module; module = module->next_patched) {
		struct patch_set set = module->chosen;

		if (module->end && set.file.header)
			address_map_set(&retired, retired_key(module), (uintptr_t)set.trampolines);

		/* In this order, for a child that another thread forks in between. */
		module->chosen = (struct patch_set){ 0 };
		module->is_listed = false;
		if (module->end && set.file.header)
			sys(munmap, set.file.header, set.file.size);
	}
	recording.patched = NULL;
}

static void find_missed(void)
{
	struct patch_subject subject;

	for (const struct link_map *object = lookup_first_object(); object; object = object->l_next)
		if (!is_patched(object) && is_wanted(object, &subject))
			process_gap("a library gave no notice of being loaded, so its functions "
				    "are not patched",
				    0);
}

void patch_check_missed(void)
{
	if (recording.patching && !recording_is_over())
		modules_hold(runtime_call_plain, find_missed);
}

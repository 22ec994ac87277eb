#include "libmcount/code/modules.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>

#include "libmcount/code/helper.h"
#include "libmcount/code/origin.h"
#include "libmcount/code/veneers.h"
#include "libmcount/core/feature.h"
#include "libmcount/core/run_folder.h"
#include "libmcount/core/runtime.h"
#include "libmcount/os/descriptor.h"
#include "libmcount/os/lookup.h"
#include "libmcount/os/mappings.h"
#include "utils/format/checksum.h"
#include "utils/format/search.h"
#include "utils/format/stamp.h"

static _Atomic(struct module *) modules;

struct discovery {
	struct module module;
	char path[PATH_MAX];
};

uintptr_t modules_code_start(const struct module *module, uintptr_t address)
{
	const ElfW(Phdr) *segment = lookup_segment(&module->object, address);

	return segment ? module->object.dlpi_addr + segment->p_vaddr : address;
}

static struct log_string find_build_id(const struct dl_phdr_info *info)
{
	for (size_t i = 0; i < info->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
		const char *notes = (const char *)(info->dlpi_addr + segment->p_vaddr);
		size_t mask = segment->p_align == 8 ? 7 : 3;

		for (size_t at = 0;
		     segment->p_type == PT_NOTE && at + sizeof(ElfW(Nhdr)) <= segment->p_memsz;) {
			const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(notes + at);
			size_t body = (at + sizeof(*note) + note->n_namesz + mask) & ~mask;

			if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 &&
			    body + note->n_descsz <= segment->p_memsz &&
			    memcmp(note + 1, "GNU", 4) == 0)
				return (struct log_string){ notes + body, note->n_descsz };
			at = (body + note->n_descsz + mask) & ~mask;
		}
	}
	return (struct log_string){ "", 0 };
}

/* Tells a module from another that has since been loaded at the same place. */
static uint64_t fingerprint(const struct dl_phdr_info *info)
{
	struct log_string build_id = find_build_id(info);
	uint64_t sum = checksum_bytes(0, info->dlpi_name, strlen(info->dlpi_name));

	return checksum_bytes(sum, build_id.text, build_id.length);
}

static void describe(struct discovery *found)
{
	struct module *module = &found->module;
	const struct dl_phdr_info *object = &module->object;

	module->start = UINTPTR_MAX;
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		uintptr_t start = object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;

		if (object->dlpi_phdr[i].p_type != PT_LOAD)
			continue;
		if (start < module->start)
			module->start = start;
		module->end = start + object->dlpi_phdr[i].p_memsz;
	}
	module->build_id = find_build_id(object);
	module->fingerprint = fingerprint(object);
	if (strlen(object->dlpi_name) < sizeof(found->path))
		stpcpy(found->path, object->dlpi_name);
}

bool modules_is_plain_path(const char *name)
{
	return name[0] == '/' && strncmp(name, "/proc/", strlen("/proc/")) != 0 &&
	       strncmp(name, "/dev/fd/", strlen("/dev/fd/")) != 0;
}

/* Without /proc the path may stay relative. That is tolerable, as origin.c checks any path. */
static void find_path(struct discovery *found, uintptr_t address)
{
	struct mapped_file unused;

	if (modules_is_plain_path(found->path) ||
	    mappings_find(address, &unused, found->path) == 0 || found->path[0])
		return;

	const char *executable = (const char *)getauxval(AT_EXECFN);

	if (executable && strnlen(executable, sizeof(found->path)) < sizeof(found->path))
		stpcpy(found->path, executable);
}

static void log_module(struct discovery *found)
{
	struct log_record record = { .type = LOG_MODULE };

	found->module.number = atomic_fetch_add(&recording.control->modules, 1) + 1;
	record.numbers[MODULE_NUMBER] = found->module.number;
	record.numbers[MODULE_BASE] = found->module.object.dlpi_addr;
	record.numbers[MODULE_TICKS] = runtime_clock();
	record.strings[MODULE_PATH] = log_text(found->path);
	record.strings[MODULE_BUILD_ID] = found->module.build_id;
	process_log(&record);
}

static void find_matches(struct module *module)
{
	static const char tags[] = { CONTROL_ONLY,   CONTROL_NOT,	CONTROL_ARGUMENTS,
				     CONTROL_RESULT, CONTROL_BACKTRACE, CONTROL_START,
				     CONTROL_STOP };
	bool has_patterns = false;
	const struct match_file *old = module->matches;

	/* Signatures stay mapped, because a hook may still be reading one. */
	if (old && module->matches_size == sizeof(*old) + old->count * sizeof(old->ranges[0]))
		sys(munmap, old, module->matches_size);
	module->matches = NULL;
	for (size_t i = 0; i < sizeof(tags); i++)
		has_patterns |= control_string(recording.control, tags[i], NULL) != NULL;
	if (!has_patterns)
		return;

	static const struct helper_question question = {
		.command = "match",
		.loss = "cannot read the symbols of a library; -F and -N match none of its "
			"functions, nor do -A, -R and --backtrace",
	};
	struct helper_answer answer = helper_ask(module, &question);

	module->matches = answer.data;
	module->matches_size = answer.size;
	if (!answer.data)
		process_lasting_gap(answer.reason, answer.error, REPLAY_IN_EDITION);
}

struct module *modules_first(void)
{
	return modules;
}

struct module *modules_known(uintptr_t address)
{
	struct module *module = modules;

	/* Read `end` first, because reuse() stores it last. */
	while (module && (address >= __atomic_load_n(&module->end, __ATOMIC_ACQUIRE) ||
			  address < module->start))
		module = module->next;
	return module;
}

static uint64_t stamp_at(const char *path)
{
	struct stat status = { 0 };

	return sys(newfstatat, AT_FDCWD, path, &status, 0) == 0 ? stamp_of(&status) : STAMP_UNSEEN;
}

/* Revives the spare module for the same file, so that reloads are logged once. NULL if none. */
static struct module *reuse(const struct discovery *found)
{
	struct module *module = modules;

	process_lock();
	while (module &&
	       !(module->is_spare && module->fingerprint == found->module.fingerprint &&
		 module->stamp == found->module.stamp && strcmp(module->path, found->path) == 0))
		module = module->next;
	if (module) {
		module->is_spare = false;
		module->is_reloaded = true;
		module->object = found->module.object;
		module->build_id = found->module.build_id;
		module->chosen = module->callables = (struct patch_set){ 0 };
		module->patched = 0;
		module->start = found->module.start;
		__atomic_store_n(&module->end, found->module.end, __ATOMIC_RELEASE);
	}
	process_unlock();
	return module;
}

struct module *modules_find(uintptr_t address)
{
	static struct module no_file = { .path = "" };
	struct module *module = modules_known(address);

	if (module)
		return module;

	struct discovery *found = sys_map(sizeof(*found));

	if (!found) {
		process_gap("out of memory; some functions are left out or have no names", 0);
		return &no_file;
	}
	if (!lookup_holder(address, &found->module.object)) {
		sys(munmap, found, sizeof(*found));
		return &no_file;
	}
	describe(found);
	find_path(found, address);
	found->module.stamp = stamp_at(found->path);
	module = reuse(found);
	if (module) {
		sys(munmap, found, sizeof(*found));
		return module;
	}
	log_module(found);

	module = &found->module;
	module->path = found->path;
	module->next = modules;
	while (!atomic_compare_exchange_weak(&modules, &module->next, module))
		;
	return module;
}

struct copying {
	const struct module *module;
	uint32_t number;
	bool is_wanted;
};

static long copy_if_wanted(void *argument)
{
	struct copying *copying = argument;
	int fd = run_folder_open(BROKER_COPY, copying->number, false);

	if (fd < 0)
		return fd;
	copying->is_wanted = true;

	long result = origin_copy(copying->module, fd, recording.control->disk_reserve);

	sys(close, fd);
	return result;
}

/* Has the recorder open the module's file, or a copy that we make; see LOG_PIN. */
static void pin(struct thread *thread, struct module *module)
{
	struct copying copying = { module, atomic_fetch_add(&recording.control->modules, 1) + 1,
				   false };
	struct log_record record = { .type = LOG_PIN };
	struct stat status = { 0 };

	module->pinned_in = process.serial;
	record.numbers[PIN_MODULE] = module->number;
	record.numbers[PIN_STAMP] = origin_stat(module, &status) ? stamp_of(&status) : STAMP_UNSEEN;
	record.numbers[PIN_COPY] = copying.number;
	record.strings[MODULE_PATH] = log_text(module->path);
	record.strings[MODULE_BUILD_ID] = module->build_id;
	process_log(&record);
	ring_pin_modules(&thread->ring);

	long result = descriptor_run(copy_if_wanted, &copying);

	if (!copying.is_wanted)
		return;
	record.numbers[PIN_STEP] = result < 0 ? PIN_NOT_COPIED : PIN_COPIED;
	process_log(&record);
	ring_pin_modules(&thread->ring);
}

static struct module *first_unpinned(struct module *module)
{
	while (module &&
	       !(module->end && module->has_functions && module->pinned_in != process.serial))
		module = module->next;
	return module;
}

static void pin_again(void *thread)
{
	for (struct module *module = modules; (module = first_unpinned(module));)
		pin(thread, module);
}

bool modules_need_pins(void)
{
	return first_unpinned(modules) != NULL;
}

void modules_pin_again(struct thread *thread)
{
	if (modules_need_pins())
		modules_hold(pin_again, thread);
}

void modules_need_names(struct thread *thread, struct module *module)
{
	if (__atomic_load_n(&module->edition, __ATOMIC_ACQUIRE) == recording.edition ||
	    !module->number)
		return;
	process_lock_patches();
	if (!module->has_functions)
		pin(thread, module);
	if (module->edition != recording.edition)
		find_matches(module);
	module->has_functions = true;
	__atomic_store_n(&module->edition, recording.edition, __ATOMIC_RELEASE);
	process_unlock_patches();
}

static const struct match_range *match_at(const struct module *module, uintptr_t address)
{
	const struct match_file *matches = module->matches;

	address -= module->object.dlpi_addr;
	return matches ? search_range(matches->ranges, matches->count, address) : NULL;
}

unsigned modules_marks(const struct module *module, uintptr_t address)
{
	const struct match_range *range = match_at(module, address);

	return range ? (unsigned)range->marks : 0;
}

const struct signature *modules_signature(const struct module *module, uintptr_t address)
{
	const struct match_range *range = match_at(module, address);

	return (const void *)((const char *)(module->matches->ranges + module->matches->count) +
			      range->signature);
}

static bool is_loaded(const struct module *module)
{
	struct dl_phdr_info object;

	return lookup_holder(module->start, &object) &&
	       object.dlpi_addr == module->object.dlpi_addr &&
	       fingerprint(&object) == module->fingerprint;
}

static void drop_patches(const struct patch_set *set)
{
	if (set->trampolines)
		sys(munmap, set->trampolines, set->file.header->code_size);
	if (set->file.header)
		sys(munmap, set->file.header, set->file.size);
}

static void drop_unloaded(void)
{
	for (struct module *module = modules; module; module = module->next) {
		uintptr_t end = module->end;

		if (end && !is_loaded(module)) {
			module->end = 0;
			FEATURES_TELL(code_unloaded, module->start, end);
			veneers_drop(module);
			drop_patches(&module->chosen);
			drop_patches(&module->callables);

			/*
			 * Never reuse an extension's module: its old hooked methods still point at
			 * it, and would seem to be loaded again.
			 */
			__atomic_store_n(&module->is_spare,
					 module->build_id.length && module->stamp != STAMP_UNSEEN &&
						 !module->has_methods,
					 __ATOMIC_RELEASE);
		}
	}
}

/* Must not wait for the patch lock, whose holder may be waiting for the loader's. */
static int try_work(struct dl_phdr_info *object UNUSED, size_t size UNUSED, void *argument)
{
	const struct runtime_work *work = argument;

	if (!process_try_lock_patches())
		return -1;
	drop_unloaded();
	if (work->function)
		work->function(work->argument);
	process_unlock_patches();
	return 1;
}

/* dl_iterate_phdr() holds the lock under which the loader unmaps a library. */
static void hold(void *work)
{
	while (dl_iterate_phdr(try_work, work) < 0)
		sys_sleep(50);
}

void modules_hold(void (*function)(void *), void *argument)
{
	runtime_call(hold, &(struct runtime_work){ function, argument });
}

#include "libmcount/native/modules.h"

#include <fcntl.h>
#include <string.h>

#include "libmcount/descriptor.h"
#include "libmcount/lookup.h"
#include "libmcount/native/helper.h"
#include "libmcount/runtime.h"
#include "utils/format/checksum.h"

#define MAPS_BUFFER_SIZE ((size_t)4 * PATH_MAX)

static _Atomic(struct module *) modules;

/* A module with what is needed only to log it, which is too much for a signal handler's stack. */
struct discovery {
	struct module module;
	uintptr_t address;
	char path[PATH_MAX];
	_Alignas(ARCH_PAGE_SIZE) char maps[MAPS_BUFFER_SIZE]; /* unmapped after use */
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
	module->fingerprint = fingerprint(object);
	if (strlen(object->dlpi_name) < sizeof(found->path))
		stpcpy(found->path, object->dlpi_name);
}

static uintptr_t parse_hex(const char **text)
{
	uintptr_t value = 0;

	for (; **text && **text != '-' && **text != ' '; ++*text)
		value = value * 16 + (uintptr_t)(**text <= '9' ? **text - '0' : **text - 'a' + 10);
	++*text;
	return value;
}

static bool take_path(struct discovery *found, const char *line)
{
	uintptr_t start = parse_hex(&line), end = parse_hex(&line);

	if (found->address < start || found->address >= end)
		return false;

	const char *path = strchr(line, '/');

	if (path && strlen(path) < sizeof(found->path))
		stpcpy(found->path, path);
	return true;
}

/* The loader has no name for the executable, and may have one relative to an old directory. */
static long find_absolute_path(void *argument)
{
	struct discovery *found = argument;
	long fd = sys(openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
	char *buffer = found->maps;
	size_t held = 0;
	long length = 0;
	bool done = false;

	if (fd < 0)
		return fd;
	while (!done && (length = sys(read, fd, buffer + held, MAPS_BUFFER_SIZE - held)) > 0) {
		char *line = buffer, *end = buffer + held + length, *newline;

		while (!done && (newline = memchr(line, '\n', (size_t)(end - line)))) {
			*newline = '\0';
			done = take_path(found, line);
			line = newline + 1;
		}
		held = (size_t)(end - line);
		memmove(buffer, line, held);
	}
	sys(close, fd);
	return length < 0 ? length : 0;
}

static void log_module(struct discovery *found)
{
	struct log_record record = { .type = LOG_MODULE };

	found->module.number = atomic_fetch_add(&runtime.control->modules, 1) + 1;
	record.numbers[MODULE_NUMBER] = found->module.number;
	record.numbers[MODULE_BASE] = found->module.object.dlpi_addr;
	record.numbers[MODULE_TICKS] = runtime_clock();
	record.strings[MODULE_PATH] = log_text(found->path);
	record.strings[MODULE_BUILD_ID] = find_build_id(&found->module.object);
	process_log(&record);
}

static void find_matches(struct module *module)
{
	static const char tags[] = { CONTROL_ONLY, CONTROL_NOT, CONTROL_ARGUMENTS, CONTROL_RESULT,
				     CONTROL_BACKTRACE };
	bool has_patterns = false;

	for (size_t i = 0; i < sizeof(tags); i++)
		has_patterns |= control_string(runtime.control, tags[i], NULL) != NULL;
	if (!has_patterns)
		return;

	static const struct helper_question question = {
		.command = "match",
		.loss = "cannot read the symbols of a library; -F and -N match none of its "
			"functions, nor do -A, -R and --backtrace",
	};
	struct helper_answer answer = helper_ask(module, &question);

	module->matches = answer.data;
	if (!answer.data)
		process_gap(answer.reason, answer.error);
}

long modules_open(const struct module *module)
{
	return sys(openat, AT_FDCWD, module->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

struct module *modules_first(void)
{
	return modules;
}

struct module *modules_known(uintptr_t address)
{
	struct module *module = modules;

	while (module && (address < module->start || address >= module->end))
		module = module->next;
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
	found->address = address;
	if (!lookup_holder(address, &found->module.object)) {
		sys(munmap, found, sizeof(*found));
		return &no_file;
	}
	describe(found);

	bool is_usable = found->path[0] == '/' && strncmp(found->path, "/proc/self/", 11) != 0;
	long result = is_usable ? 0 : descriptor_run(find_absolute_path, found);

	if (result < 0)
		process_gap("cannot find a binary's path, so its functions may have no names",
			    (int)-result);
	log_module(found);

	module = &found->module;
	module->path = found->path;
	sys(munmap, found->maps, sizeof(found->maps));
	module->next = modules;
	while (!atomic_compare_exchange_weak(&modules, &module->next, module))
		;
	return module;
}

void modules_need_names(struct thread *thread, struct module *module)
{
	if (module->has_functions || !module->number)
		return;
	process_lock_patches();
	if (!module->has_functions) {
		ring_pin_modules(&thread->ring);
		find_matches(module);
	}
	__atomic_store_n(&module->has_functions, true, __ATOMIC_RELEASE);
	process_unlock_patches();
}

static const struct match_range *match_at(const struct module *module, uintptr_t address)
{
	size_t low = 0, high = module->matches ? module->matches->count : 0;

	address -= module->object.dlpi_addr;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct match_range *range = &module->matches->ranges[middle];

		if (address < range->start)
			high = middle;
		else if (address >= range->end)
			low = middle + 1;
		else
			return range;
	}
	return NULL;
}

unsigned modules_marks(const struct module *module, uintptr_t address)
{
	const struct match_range *range = match_at(module, address);

	return range ? (unsigned)range->marks : 0;
}

const struct signature *modules_signature(const struct module *module, uintptr_t address)
{
	const struct match_range *range = match_at(module, address);

	if (!range || !(range->marks & (SELECT_ARGUMENTS | SELECT_RESULT)))
		return NULL;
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

void modules_drop_unloaded(void (*forget)(uintptr_t start, uintptr_t end))
{
	for (struct module *module = modules; module; module = module->next) {
		uintptr_t end = module->end;

		if (end && !is_loaded(module)) {
			module->end = 0;
			forget(module->start, end);
			drop_patches(&module->chosen);
			drop_patches(&module->callables);
		}
	}
}

#include "utils/symbols/resolver.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "utils/base/file.h"
#include "utils/base/intern.h"
#include "utils/symbols/binary.h"
#include "utils/symbols/demangle.h"

/* One build of one path, however many processes have loaded it. */
struct module_file {
	const char *path;
	struct log_string build_id;
	bool tried;
	struct binary *binary;
};

struct resolver {
	struct intern file_keys; /* path, NUL, build id; numbered as `files` */
	ARRAY(struct module_file) files;
	struct intern module_numbers; /* numbered as `module_files` */
	number_array module_files;
	struct intern binary_keys; /* numbered as `binaries` */
	ARRAY(struct binary *) binaries;
	char *name;
	char *signature;
	char *former;
};

struct resolver *resolver_new(void)
{
	return memory_zeroed(1, sizeof(struct resolver));
}

void resolver_free(struct resolver *resolver)
{
	array_for_each(binary, &resolver->binaries)
		binary_close(*binary);
	free(resolver->binaries.items);
	intern_free(&resolver->binary_keys);
	free(resolver->files.items);
	free(resolver->module_files.items);
	intern_free(&resolver->file_keys);
	intern_free(&resolver->module_numbers);
	free(resolver->name);
	free(resolver->signature);
	free(resolver->former);
	free(resolver);
}

/* A file is read once, however many ways a trace spells its path. */
static struct binary *open_once(struct resolver *resolver, const char *path)
{
	struct stat status;

	if (stat(path, &status) != 0)
		return NULL;

	const uint64_t key[] = { status.st_dev, status.st_ino, (uint64_t)status.st_size,
				 (uint64_t)status.st_ctim.tv_sec,
				 (uint64_t)status.st_ctim.tv_nsec };
	uint32_t index = intern_add(&resolver->binary_keys, key, sizeof(key));

	if (index == resolver->binaries.count)
		*array_add(&resolver->binaries) = binary_open(file_open(path, O_RDONLY), path);
	return resolver->binaries.items[index];
}

static struct binary *binary_of(struct resolver *resolver, struct module_file *file)
{
	if (file->tried)
		return file->binary;
	file->tried = true;

	struct binary *binary = open_once(resolver, file->path);

	if (binary && binary_has_build_id(binary, file->build_id.text, file->build_id.length))
		file->binary = binary;
	return file->binary;
}

static uint32_t add_file(struct resolver *resolver, const char *path, struct log_string build_id)
{
	/* No longer path can be opened, and each of its functions would repeat it. */
	size_t path_size = strnlen(path, PATH_MAX) + 1, size = path_size + build_id.length;
	char *key = memory_zeroed(size, 1);

	memcpy(key, path, path_size - 1);
	memcpy(key + path_size, build_id.text, build_id.length);

	uint32_t index = intern_add(&resolver->file_keys, key, size);
	const char *kept = resolver->file_keys.keys.items[index].bytes;

	if (index == resolver->files.count)
		*array_add(&resolver->files) = (struct module_file){
			.path = kept,
			.build_id = { kept + path_size, build_id.length },
		};
	free(key);
	return index;
}

void resolver_add_module(struct resolver *resolver, const struct log_record *module)
{
	uint64_t number = module->numbers[MODULE_NUMBER];

	if (intern_add(&resolver->module_numbers, &number, sizeof(number)) <
	    resolver->module_files.count)
		return;

	uint32_t index = add_file(resolver, module->strings[MODULE_PATH].text,
				  module->strings[MODULE_BUILD_ID]);

	*array_add(&resolver->module_files) = index;
}

static struct module_file *file_of(const struct resolver *resolver, uint64_t module)
{
	uint32_t index = intern_find(&resolver->module_numbers, &module, sizeof(module));

	return index == INTERN_ABSENT ? NULL
				      : &resolver->files.items[resolver->module_files.items[index]];
}

void resolver_pin(struct resolver *resolver, uint64_t module)
{
	struct module_file *file = file_of(resolver, module);

	if (file)
		binary_of(resolver, file);
}

const char *resolver_path(const struct resolver *resolver, uint64_t module)
{
	const struct module_file *file = file_of(resolver, module);

	return file ? file->path : "";
}

bool resolver_name(struct resolver *resolver, const struct log_record *native,
		   struct log_record *symbol)
{
	uint64_t address = native->numbers[NATIVE_ADDRESS];
	struct module_file *file = file_of(resolver, native->numbers[NATIVE_MODULE]);
	struct binary *binary = file ? binary_of(resolver, file) : NULL;
	const struct binary_function *function =
		binary ? binary_function_at(binary, address) : NULL;

	free(resolver->name);
	free(resolver->signature);
	free(resolver->former);
	*symbol = (struct log_record){ .type = LOG_SYMBOL };
	symbol->numbers[SYMBOL_ID] = native->numbers[NATIVE_ID];
	symbol->strings[SYMBOL_FILE] = log_text("");
	if (function) {
		binary_find_source(binary, function);
		resolver->signature = demangle_signature(function->symbol);
		resolver->name = demangle_name(function->symbol);
		resolver->former = function->is_embedded
					   ? binary_name_by_address(file->path, address)
					   : demangle_former_name(function->symbol);
		symbol->numbers[SYMBOL_START] = function->start;
		symbol->numbers[SYMBOL_LINE] = function->line;
		symbol->strings[SYMBOL_FILE] = log_text(function->file ? function->file : "");
	} else {
		resolver->name = binary_name_by_address(file ? file->path : "?", address);
		resolver->former = NULL;
		resolver->signature = memory_string(resolver->name);
		symbol->numbers[SYMBOL_START] = address;
	}
	symbol->strings[SYMBOL_NAME] = log_text(resolver->name);
	symbol->strings[SYMBOL_SIGNATURE] = log_text(resolver->signature);
	symbol->strings[SYMBOL_FORMER_NAME] = log_text(resolver->former ? resolver->former : "");
	return binary || !file;
}

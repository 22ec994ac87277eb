#include "utils/symbols/resolver.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "utils/base/file.h"
#include "utils/base/map.h"
#include "utils/format/stamp.h"
#include "utils/symbols/binary.h"
#include "utils/symbols/demangle.h"

/* A module of one process and those forked from it. */
struct module_file {
	const char *path;
	struct log_string build_id;
	uint64_t stamp;
	bool tried;
	bool is_copy;
	struct binary *binary;
};

enum key_kind {
	KEY_FILE,
	KEY_COPY_BY_STAMP,
	KEY_COPY_BY_CONTENTS,
};

/* What makes one binary serve many modules. */
struct binary_key {
	uint64_t kind;
	uint64_t facts[3];
	uint64_t build_id; /* a checksum */
};

struct resolver {
	struct intern strings;
	MAP(struct module_file) files; /* by module number */
	MAP(struct binary *) binaries; /* by struct binary_key */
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
	map_free(&resolver->binaries);
	map_free(&resolver->files);
	intern_free(&resolver->strings);
	free(resolver->name);
	free(resolver->signature);
	free(resolver->former);
	free(resolver);
}

static struct binary_key key_for(const struct module_file *file, enum key_kind kind, uint64_t fact)
{
	return (struct binary_key){ kind,
				    { fact },
				    checksum_bytes(0, file->build_id.text, file->build_id.length) };
}

/* Gives the module the binary with this key, reading it from `fd` if it is new. Takes `fd`. */
static bool bind_binary(struct resolver *resolver, struct module_file *file,
			const struct binary_key *key, int fd)
{
	if (!map_find(&resolver->binaries, key, sizeof(*key)))
		*map_at(&resolver->binaries, key, sizeof(*key)) = binary_open(fd, file->path);
	else if (fd >= 0)
		close(fd);

	struct binary *binary = *map_at(&resolver->binaries, key, sizeof(*key));

	if (!binary || !binary_has_build_id(binary, file->build_id.text, file->build_id.length))
		return false;
	file->binary = binary;
	file->is_copy = key->kind != KEY_FILE;
	return true;
}

/* A file is read once, however many ways a trace spells its path. */
static bool bind_to_path(struct resolver *resolver, struct module_file *file, bool needs_stamp)
{
	int fd = file_open(file->path, O_RDONLY);
	struct stat status;

	if (fd < 0)
		return false;
	if (fstat(fd, &status) != 0 || (needs_stamp && stamp_of(&status) != file->stamp)) {
		close(fd);
		return false;
	}

	/* Not by the module's build id, or a forged trace could have one file read many times. */
	struct binary_key key = { .kind = KEY_FILE,
				  .facts = { stamp_of(&status), status.st_dev,
					     (uint64_t)status.st_ctim.tv_sec << 30 |
						     (uint64_t)status.st_ctim.tv_nsec } };

	return bind_binary(resolver, file, &key, fd);
}

/* For a module that is not pinned, a build id has to be proof enough. */
static struct binary *binary_of(struct resolver *resolver, struct module_file *file)
{
	if (!file->binary && !file->tried)
		bind_to_path(resolver, file,
			     !file->build_id.length && file->stamp != STAMP_UNKNOWN);
	file->tried = true;
	return file->binary;
}

static const char *keep(struct resolver *resolver, const char *bytes, size_t size)
{
	uint32_t index = intern_add(&resolver->strings, bytes, size);

	return resolver->strings.keys.items[index].bytes;
}

static struct module_file *add_module(struct resolver *resolver, const struct log_record *record)
{
	const struct log_string *path = &record->strings[MODULE_PATH],
				*id = &record->strings[MODULE_BUILD_ID];
	struct module_file *file =
		map_at(&resolver->files, &record->numbers[MODULE_NUMBER], sizeof(uint64_t));

	/* No longer path can be opened, and each of its functions would repeat it. */
	if (!file->path)
		*file = (struct module_file){
			.path = keep(resolver, path->text, strnlen(path->text, PATH_MAX)),
			.build_id = { keep(resolver, id->text, id->length), id->length },
		};
	if (record->type == LOG_PIN)
		file->stamp = record->numbers[PIN_STAMP];
	return file;
}

void resolver_add_module(struct resolver *resolver, const struct log_record *record)
{
	add_module(resolver, record);
}

bool resolver_pin(struct resolver *resolver, const struct log_record *pin)
{
	struct module_file *file = add_module(resolver, pin);
	struct binary_key copied = key_for(file, KEY_COPY_BY_STAMP, file->stamp);

	return file->binary || bind_to_path(resolver, file, true) ||
	       (map_find(&resolver->binaries, &copied, sizeof(copied)) &&
		bind_binary(resolver, file, &copied, -1));
}

static struct binary_key key_for_contents(const struct module_file *file, int fd)
{
	struct binary_key key = key_for(file, KEY_COPY_BY_CONTENTS, 0);
	uint8_t block[65536];

	for (ssize_t size; (size = read(fd, block, sizeof(block))) > 0;) {
		key.facts[0] += (uint64_t)size;
		key.facts[1] = crc32_z(key.facts[1], block, (size_t)size);
	}
	return key;
}

void resolver_pin_copy(struct resolver *resolver, const struct log_record *pin, const char *path)
{
	struct module_file *file = add_module(resolver, pin);
	int fd = file_open(path, O_RDONLY);

	if (fd < 0)
		return;

	/* Many processes may load one deleted library, and each kept copy takes disk space. */
	struct binary_key key = file->stamp == STAMP_UNSEEN
					? key_for_contents(file, fd)
					: key_for(file, KEY_COPY_BY_STAMP, file->stamp);

	bind_binary(resolver, file, &key, fd);
}

const char *resolver_path(const struct resolver *resolver, uint64_t module)
{
	const struct module_file *file = map_find(&resolver->files, &module, sizeof(module));

	return file ? file->path : "";
}

static void add_call(struct binary *binary, const struct binary_function *function,
		     const struct log_record *native, struct log_record *symbol)
{
	bool is_cython;
	struct source_line call =
		binary_find_call(binary, function, native->numbers[NATIVE_ADDRESS],
				 native->numbers[NATIVE_USE] == NATIVE_AS_INLINED, &is_cython);

	symbol->numbers[SYMBOL_CALL_LINE] = call.line;
	symbol->numbers[SYMBOL_CALL_IS_CYTHON] = is_cython;
	symbol->strings[SYMBOL_CALL_FILE] = log_text(call.file);
}

bool resolver_name(struct resolver *resolver, const struct log_record *native,
		   struct log_record *symbol)
{
	uint64_t module = native->numbers[NATIVE_MODULE], address = native->numbers[NATIVE_ADDRESS];
	struct module_file *file = map_find(&resolver->files, &module, sizeof(module));
	struct binary *binary = file ? binary_of(resolver, file) : NULL;
	const struct binary_function *function =
		binary ? binary_function_at(binary, address) : NULL;

	free(resolver->name);
	free(resolver->signature);
	free(resolver->former);
	*symbol = (struct log_record){ .type = LOG_SYMBOL };
	symbol->numbers[SYMBOL_ID] = native->numbers[NATIVE_ID];
	symbol->strings[SYMBOL_FILE] = symbol->strings[SYMBOL_CALL_FILE] = log_text("");
	if (function) {
		binary_find_source(binary, function);
		resolver->signature = demangle_signature(function->symbol);
		resolver->name = demangle_names(function->symbol, &resolver->former);
		if (function->is_embedded || file->is_copy)
			memory_replace(&resolver->former,
				       binary_name_by_address(file->path, address));
		symbol->numbers[SYMBOL_START] = function->start;
		symbol->numbers[SYMBOL_LINE] = function->line;
		symbol->strings[SYMBOL_FILE] = log_text(function->file ? function->file : "");
		if (native->numbers[NATIVE_USE] != NATIVE_AS_FUNCTION)
			add_call(binary, function, native, symbol);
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

#include "utils/page/source.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "utils/base/file.h"
#include "utils/page/definition.h"
#include "utils/page/tables.h"

#define MAX_FILE_SIZE (16u << 20)
#define MAX_BYTES_READ (256u << 20)
#define MAX_EXCERPT_SIZE (16u << 10)
#define MAX_LINE_SIZE 400
#define TAB "    "

#define PYTHON_FILES "*.@(py|pyw|pyx|pxd|pxi)"
#define FILES_WITH_BRACES "*.@(c|h|cc|hh|cpp|hpp|cxx|hxx|c++|C|tcc|inl|ipp|cu|cuh|rs)"

struct source_file {
	char *text;
	size_t size;
	number_array lines; /* where each starts */
	bool is_python;
	bool is_newer;
};

static bool is_python_script(const char *text)
{
	return text[0] == '#' && text[1] == '!' && memmem(text, strcspn(text, "\n"), "python", 6);
}

static void free_file(struct source_file *file)
{
	if (!file)
		return;
	free(file->text);
	free(file->lines.items);
	free(file);
}

/* The path has no symbolic links, so its ending is the file's own. */
static struct source_file *read_file(struct sources *sources, const struct trace *trace,
				     const char *path)
{
	bool is_python = fnmatch(PYTHON_FILES, path, FNM_EXTMATCH) == 0;
	bool has_braces = fnmatch(FILES_WITH_BRACES, path, FNM_EXTMATCH) == 0;
	struct stat status;

	if ((!is_python && !has_braces && strchr(path_base(path), '.')) ||
	    stat(path, &status) != 0 || !status.st_size || status.st_size > MAX_FILE_SIZE ||
	    sources->bytes_read > MAX_BYTES_READ)
		return NULL;

	struct source_file *file = memory_zeroed(1, sizeof(*file));

	file->text = file_read(path, &file->size);
	sources->bytes_read += file->size;
	if (file->text)
		file->text[file->size] = '\0';
	if (!file->text || strlen(file->text) != file->size ||
	    !(is_python || has_braces || is_python_script(file->text))) {
		free_file(file);
		return NULL;
	}
	file->is_python = !has_braces;
	file->is_newer =
		trace->realtime && (uint64_t)status.st_mtime > trace->realtime / 1000000000;
	for (size_t at = 0; at < file->size; at += strcspn(file->text + at, "\n") + 1)
		*array_add(&file->lines) = (uint32_t)at;
	return file;
}

static const struct source_file *find_file(struct sources *sources, const struct trace *trace,
					   const char *name)
{
	uint32_t index = intern_add(&sources->paths, name, strlen(name));

	if (index == sources->files.count) {
		AUTO_FREE char *path = memory_format("%s/%s", *name == '/' ? "" : trace->cwd, name);
		AUTO_FREE char *real = realpath(path, NULL);

		*array_add(&sources->files) = real ? read_file(sources, trace, real) : NULL;
	}
	return sources->files.items[index];
}

/* As the definition has it: `add` of Cart.add, of shop::Cart<int>::add and of add.part.0. */
static char *bare_name(const struct function *function, bool is_python)
{
	const char *name =
		function->kind == FUNCTION_KIND_NATIVE ? function->name : function->qualname;
	const char *start = name, *end = NULL;

	if (is_python)
		return memory_string(strrchr(name, '.') ? strrchr(name, '.') + 1 : name);
	for (long angles = 0; *name && (angles || (*name != '.' && *name != '[')); name++) {
		if (*name == '<' && !angles++)
			end = name;
		angles -= *name == '>' && angles;
		if (*name == ':' && !angles) {
			start = name + 1;
			end = NULL;
		}
	}
	return memory_check(strndup(start, (size_t)((end ? end : name) - start)));
}

static void add_line(byte_array *lines, const char *line, size_t length)
{
	AUTO_FREE byte_array wide = { 0 };

	length -= length && line[length - 1] == '\r';
	array_reserve(&wide, 1);
	for (size_t i = 0; i < length && wide.count <= MAX_LINE_SIZE; i++)
		array_append(&wide, line[i] == '\t' ? TAB : line + i,
			     line[i] == '\t' ? strlen(TAB) : 1);

	AUTO_FREE char *clean = tables_clean_text((char *)wide.items, wide.count, MAX_LINE_SIZE);

	array_append(lines, clean, strlen(clean));
	array_append(lines, "\n", 1);
}

/* `size` is not 0. */
static char *clean_lines(const char *text, size_t size)
{
	byte_array lines = { 0 };
	size_t at = 0;

	do {
		size_t length = strcspn(text + at, "\n");

		add_line(&lines, text + at, length < size - at ? length : size - at);
		at += length + 1;
	} while (at < size);
	*array_last(&lines) = '\0';
	return (char *)lines.items;
}

struct excerpt sources_find(struct sources *sources, const struct trace *trace,
			    const struct function *function)
{
	const struct source_file *file =
		function->line ? find_file(sources, trace, function->file) : NULL;

	if (!file || function->line > file->lines.count)
		return (struct excerpt){ 0 };

	size_t start = file->lines.items[function->line - 1], left = file->size - start;
	size_t size = left < MAX_EXCERPT_SIZE ? left : MAX_EXCERPT_SIZE;

	/* A copy, so that no search for a blank or a line's end runs through a huge file. */
	AUTO_FREE char *text = memory_check(strndup(file->text + start, size));
	AUTO_FREE char *name = bare_name(function, file->is_python);
	size_t length = !*name		  ? 0
			: file->is_python ? definition_in_python(text, size, name)
					  : definition_in_braces(text, size, name);

	return (struct excerpt){
		.text = length ? clean_lines(text, length) : NULL,
		.is_cut = length == size && size < left,
		.is_newer = file->is_newer,
	};
}

void sources_free(struct sources *sources)
{
	array_for_each(file, &sources->files)
		free_file(*file);
	free(sources->files.items);
	intern_free(&sources->paths);
}

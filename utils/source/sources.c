#include "utils/source/sources.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "utils/base/file.h"
#include "utils/source/decode.h"
#include "utils/source/definition.h"

#define MAX_FILE_SIZE (16u << 20)
#define MAX_BYTES_READ (256u << 20)

#define PYTHON_FILES "*.@(py|pyw|pyx|pxd|pxi)"
#define R_FILES "*.[Rr]"
#define FILES_WITH_BRACES "*.@(c|h|cc|hh|cpp|hpp|cxx|hxx|c++|C|tcc|inl|ipp|cu|cuh|rs)"

#define NOT_SOURCE "is not a file of source code"

static bool is_python_script(const char *text)
{
	return text[0] == '#' && text[1] == '!' && memmem(text, strcspn(text, "\n"), "python", 6);
}

static bool is_newer(const struct stat *status, const struct trace *trace)
{
	__int128 changed = (__int128)status->st_mtim.tv_sec * 1000000000 + status->st_mtim.tv_nsec;

	return trace->realtime && changed > trace->realtime;
}

static const char *problem_of_errno(void)
{
	return errno == ENOENT || errno == ENOTDIR ? "does not exist" : "cannot be read";
}

/* Returns any problem. The path has no symbolic links, so its ending is the file's own. */
static const char *read_file(struct sources *sources, const struct trace *trace, const char *path,
			     struct source_file *file)
{
	bool is_python = fnmatch(PYTHON_FILES, path, FNM_EXTMATCH) == 0;
	bool has_braces = fnmatch(FILES_WITH_BRACES, path, FNM_EXTMATCH) == 0;
	bool is_r = fnmatch(R_FILES, path, 0) == 0;
	struct stat status;
	size_t size;

	if (!is_python && !has_braces && !is_r && strchr(path_base(path), '.'))
		return NOT_SOURCE;
	if (stat(path, &status) != 0)
		return problem_of_errno();
	if (!status.st_size)
		return "is empty";
	if (status.st_size > MAX_FILE_SIZE || sources->bytes_read > MAX_BYTES_READ)
		return "is too large";

	AUTO_FREE char *bytes = file_read(path, &size);

	if (!bytes)
		return problem_of_errno();
	sources->bytes_read += size;
	bytes[size] = '\0';
	if (strlen(bytes) != size || !(is_python || has_braces || is_r || is_python_script(bytes)))
		return NOT_SOURCE;
	file->is_python = !has_braces && !is_r;
	file->is_r = is_r;
	file->is_newer = is_newer(&status, trace);
	file->text = decode_source(bytes, file->is_python);
	file->size = strlen(file->text);
	for (size_t at = 0; at < file->size; at += strcspn(file->text + at, "\n") + 1)
		*array_add(&file->lines) = (uint32_t)at;
	return NULL;
}

const struct source_file *sources_open(struct sources *sources, const struct trace *trace,
				       const char *name)
{
	uint32_t index = intern_add(&sources->paths, name, strlen(name));

	if (index == sources->files.count) {
		struct source_file *file = memory_zeroed(1, sizeof(*file));
		AUTO_FREE char *path = memory_format("%s/%s", *name == '/' ? "" : trace->cwd, name);
		AUTO_FREE char *real = realpath(path, NULL);

		if (real)
			file->problem = read_file(sources, trace, real, file);
		else
			file->problem = *name == '<' ? "is not a file" : problem_of_errno();
		*array_add(&sources->files) = file;
	}
	return sources->files.items[index];
}

void sources_free(struct sources *sources)
{
	array_for_each(file, &sources->files) {
		free((*file)->text);
		free((*file)->lines.items);
		free(*file);
	}
	free(sources->files.items);
	intern_free(&sources->paths);
}

static const char *start_of(const struct source_file *file, uint32_t line)
{
	return line && line <= file->lines.count ? file->text + file->lines.items[line - 1] : NULL;
}

char *source_line(const struct source_file *file, uint32_t number)
{
	const char *start = start_of(file, number);

	return start ? memory_check(strndup(start, strcspn(start, "\n"))) : NULL;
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

size_t source_definition(const struct source_file *file, const struct function *function,
			 size_t most)
{
	const char *start = start_of(file, function->line);

	if (!start)
		return 0;

	/* A copy, so that no search for a blank or a line's end runs through a huge file. */
	size_t size = MIN(file->size - (size_t)(start - file->text), most);
	AUTO_FREE char *text = memory_check(strndup(start, size));
	AUTO_FREE char *name = bare_name(function, file->is_python);

	return file->is_r	 ? definition_in_r(text, size)
	       : !*name		 ? 0
	       : file->is_python ? definition_in_python(text, size, name)
				 : definition_in_braces(text, size, name);
}

bool source_defines_class(const struct source_file *file, const struct function *function)
{
	const char *start = start_of(file, function->line);
	AUTO_FREE char *name = bare_name(function, true);

	return start && *name && definition_is_class(start, strlen(start), name);
}

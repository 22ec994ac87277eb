#include "utils/record/command.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/prefix.h"

#define MAX_SHEBANG 4096
#define BLANKS " \t"
#define DEFAULT_PATH "/bin:/usr/bin"

static bool names_python(const char *word)
{
	return text_starts_with(path_base(word), "python");
}

/* The first word of a script's "#!" line, or NULL. strtok_r gives the others from `rest`. */
static const char *read_shebang(struct command *command, const char *script, char **rest)
{
	/* Even to open a pipe could take the script from Python, so only a regular file is read. */
	AUTO_CLOSE int fd = file_open(script, O_RDONLY);

	if (fd < 0)
		return NULL;

	char *line = command->storage = memory_zeroed(MAX_SHEBANG + 1, 1);

	if (pread(fd, line, MAX_SHEBANG, 0) < 2 || !text_starts_with(line, "#!"))
		return NULL;
	line[strcspn(line, "\r\n")] = '\0';
	return strtok_r(line + 2, BLANKS, rest);
}

/* Takes the words of "#!PYTHON …" or "#!env [-S] [NAME=VALUE …] PYTHON …". */
static bool add_shebang(struct command *command, const char *script)
{
	char *rest;
	const char *word = read_shebang(command, script, &rest);

	if (word && strcmp(path_base(word), "env") == 0) {
		do {
			if (strcmp(word, "-S") != 0)
				*array_add(&command->words) = word;
			word = strtok_r(NULL, BLANKS, &rest);
		} while (word && (strcmp(word, "-S") == 0 || strchr(word, '=')));
	}

	/* Without variables to set, env would only stand in the way. */
	if (!word || !names_python(word) || command->words.count == 1)
		command->words.count = 0;
	if (!word || !names_python(word))
		return false;
	for (; word; word = strtok_r(NULL, BLANKS, &rest))
		*array_add(&command->words) = word;
	return true;
}

static void add_interpreter(struct command *command, const struct record_options *options)
{
	const char *inline_source = options->module ? options->module : options->code;

	if (options->python && *options->python)
		*array_add(&command->words) = options->python;
	else if (inline_source || !options->arguments.count ||
		 !add_shebang(command, options->arguments.items[0]))
		*array_add(&command->words) = "python3";
	if (inline_source) {
		*array_add(&command->words) = options->module ? "-m" : "-c";
		*array_add(&command->words) = inline_source;
	}
}

/* 0, or the errno that exec would give. */
static int check_executable(const char *path)
{
	struct stat status;

	if (stat(path, &status) != 0 || access(path, X_OK) != 0)
		return errno;
	return S_ISREG(status.st_mode) ? 0 : EACCES;
}

static int search_path(struct command *command, const char *name)
{
	const char *folders = getenv("PATH");
	int cause = ENOENT;

	for (const char *at = folders ? folders : DEFAULT_PATH; *name; at++) {
		int length = (int)strcspn(at, ":");
		char *path = memory_format("%.*s/%s", length ? length : 1, length ? at : ".", name);
		int problem = check_executable(path);

		if (!problem) {
			command->path = path;
			return 0;
		}
		free(path);
		if (problem == EACCES)
			cause = EACCES;
		at += length;
		if (!*at)
			break;
	}
	return cause;
}

/* Whether the word names an interpreter, such as python3.12 or pyenv's shim, and not a script. */
static bool is_interpreter(const char *word)
{
	if (fnmatch("python*([0-9.])*([dmt])", path_base(word), FNM_EXTMATCH) != 0)
		return false;

	AUTO(command_free) struct command probe = { 0 };

	return strchr(word, '/') || access(word, F_OK) == 0
		       ? check_executable(word) == 0 && !add_shebang(&probe, word)
		       : search_path(&probe, word) == 0;
}

int command_failure(const char *name, int cause, struct error *error)
{
	size_t length = strlen(name);
	bool is_script = length > 3 && strcmp(name + length - 3, ".py") == 0;
	bool is_here = cause == ENOENT && !strchr(name, '/') && access(name, F_OK) == 0;

	error_set(error, "cannot run %s: %s%s", name,
		  is_here ? "it is not in PATH" : strerror(cause),
		  is_script ? "; to run it with Python, add --python"
		  : is_here ? "; for the file in this directory, put ./ before it"
			    : "");
	return cause == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

int command_resolve(struct command *command, const struct record_options *options,
		    struct error *error)
{
	*command = (struct command){ 0 };
	if (options->python && !*options->python && !options->module && !options->code &&
	    options->arguments.count && is_interpreter(options->arguments.items[0])) {
		error_set(error,
			  "%s is an interpreter, not a script; write --python=%s, with no space",
			  options->arguments.items[0], options->arguments.items[0]);
		return STATUS_FAILED;
	}
	if (options->python || options->module || options->code)
		add_interpreter(command, options);
	array_append(&command->words, options->arguments.items, options->arguments.count);
	if (!command->words.count) {
		error_set(error, "no command to record; see xtrace record --help");
		return STATUS_FAILED;
	}
	*array_add(&command->words) = NULL;
	command->words.count--;

	const char *name = command->words.items[0];
	int cause;

	if (strchr(name, '/')) {
		command->path = memory_string(name);
		cause = check_executable(name);
	} else {
		cause = search_path(command, name);
	}
	if (cause)
		return command_failure(name, cause, error);

	char *rest;
	const char *interpreter =
		command->storage ? NULL : read_shebang(command, command->path, &rest);

	if (!interpreter || !(cause = check_executable(interpreter)))
		return 0;

	AUTO_FREE char *both = memory_format("%s, the interpreter of %s", interpreter, name);

	return command_failure(both, cause, error);
}

void command_free(struct command *command)
{
	free(command->path);
	free(command->words.items);
	free(command->storage);
}

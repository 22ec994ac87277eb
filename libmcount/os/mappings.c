#include "libmcount/os/mappings.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "libmcount/os/descriptor.h"
#include "libmcount/os/sys.h"

#define BUFFER_SIZE ((size_t)4 * PATH_MAX)
#define DELETED " (deleted)"

struct search {
	bool (*visit)(const struct mapping *mapping, void *context);
	void *context;
	char *buffer; /* mapped, as it is too big for a signal handler's stack */
};

/* Moves past the number and the character that ends it. */
static uint64_t parse_number(const char **text, unsigned base)
{
	uint64_t value = 0;

	for (; **text && !strchr("-: ", **text); ++*text)
		value = value * base + (uint64_t)(**text <= '9' ? **text - '0' : **text - 'a' + 10);
	*text += **text != '\0';
	return value;
}

static void take_path(char *path, const char *listed)
{
	size_t length = strlen(listed);

	if (length > strlen(DELETED) && strcmp(listed + length - strlen(DELETED), DELETED) == 0)
		length -= strlen(DELETED);
	if (length < PATH_MAX)
		*(char *)mempcpy(path, listed, length) = '\0';
}

/* A line is "START-END MODE OFFSET MAJOR:MINOR INODE PATH". */
static bool take_line(const struct search *search, const char *line)
{
	struct mapping mapping = { .start = parse_number(&line, 16) };

	mapping.end = parse_number(&line, 16);
	mapping.is_closed = strncmp(line, "---", 3) == 0;
	line += strnlen(line, strlen("rwxp "));
	parse_number(&line, 16);

	uint64_t major = parse_number(&line, 16), minor = parse_number(&line, 16);

	/* Encode the device as st_dev does. */
	mapping.file.device = (minor & 0xff) | major << 8 | (minor >> 8) << 20;
	mapping.file.inode = parse_number(&line, 10);
	mapping.path = strchr(line, '/');
	return search->visit(&mapping, search->context);
}

static long read_lines(void *argument)
{
	const struct search *search = argument;
	long fd = sys(openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
	char *buffer = search->buffer;
	size_t held = 0;
	long length = 0;
	bool done = false;

	if (fd < 0)
		return fd;
	while (!done && (length = sys(read, fd, buffer + held, BUFFER_SIZE - held)) > 0) {
		char *line = buffer, *end = buffer + held + length, *newline;

		while (!done && (newline = memchr(line, '\n', (size_t)(end - line)))) {
			*newline = '\0';
			done = take_line(search, line);
			line = newline + 1;
		}
		held = (size_t)(end - line);
		memmove(buffer, line, held);
	}
	sys(close, fd);
	if (length < 0)
		return length;
	return done ? 0 : -ENOENT;
}

long mappings_each(bool (*visit)(const struct mapping *mapping, void *context), void *context)
{
	struct search search = { visit, context, sys_map(BUFFER_SIZE) };

	if (!search.buffer)
		return -ENOMEM;

	long result = descriptor_run(read_lines, &search);

	sys(munmap, search.buffer, BUFFER_SIZE);
	return result;
}

struct question {
	uintptr_t address;
	struct mapped_file *file;
	char *path;
};

static bool answer(const struct mapping *mapping, void *context)
{
	const struct question *question = context;

	if (question->address < mapping->start || question->address >= mapping->end)
		return false;
	*question->file = mapping->file;
	if (question->path && mapping->path)
		take_path(question->path, mapping->path);
	return true;
}

long mappings_find(uintptr_t address, struct mapped_file *file, char *path)
{
	return mappings_each(answer, &(struct question){ address, file, path });
}

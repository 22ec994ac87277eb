#include "utils/base/text_file.h"

#include <errno.h>
#include <string.h>

#include "utils/base/file.h"

/* A line ends with LF, CRLF or CR. Returns false at the end of the file, or at a NUL. */
static bool read_line(FILE *file, byte_array *line, bool *is_binary)
{
	int c;

	line->count = 0;
	while ((c = getc_unlocked(file)) > 0 && c != '\n' && c != '\r')
		*array_add(line) = (uint8_t)c;
	if (c == '\r' && (c = getc_unlocked(file)) != '\n')
		c = ungetc(c, file) == EOF ? EOF : '\r';
	array_add(line);
	*is_binary = c == '\0';
	return c > 0 || (c == EOF && line->count > 1);
}

bool text_file_read(FILE *file, const char *path, text_file_taker *take, void *context,
		    struct error *error)
{
	AUTO_FREE byte_array line = { 0 };
	struct error problem;
	size_t number = 1;
	bool valid = true, is_binary = false;

	if (!file)
		return error_set(error, "cannot read %s: %s", path, strerror(errno));
	for (; valid && read_line(file, &line, &is_binary); number++) {
		char *text = (char *)line.items;

		if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
			text += strlen(BYTE_ORDER_MARK);
		if (!take(context, text, number, &problem))
			valid = error_set(error, "%s:%zu: %s", path, number, problem.text);
	}
	if (ferror(file))
		valid = error_set(error, "cannot read %s: %s", path, strerror(errno));
	else if (is_binary)
		valid = error_set(error,
				  "%s:%zu: %s is not UTF-8 text; if it is UTF-16, save it as UTF-8",
				  path, number, path_base(path));
	fclose(file);
	return valid;
}

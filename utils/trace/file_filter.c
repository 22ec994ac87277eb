#include "utils/trace/file_filter.h"

#include <fnmatch.h>

#include "utils/base/file.h"
#include "utils/base/map.h"
#include "utils/base/nearest.h"

#define HIDE_SUFFIX "@hide"

struct file_pattern {
	struct pattern pattern; /* its mark is SELECT_ONLY or SELECT_HIDE */
	char *text;
};

typedef ARRAY(struct file_pattern) file_pattern_array;

static void free_patterns(file_pattern_array *patterns)
{
	array_for_each(item, patterns) {
		pattern_free(&item->pattern);
		free(item->text);
	}
	free(patterns->items);
}

/* A shell completes a path with "./" before it, and a folder's with a slash after it. */
static char *trim_glob(const char *text, size_t length)
{
	for (; length > 2 && strncmp(text, "./", 2) == 0; length -= 2)
		text += 2;
	while (length > 1 && text[length - 1] == '/')
		length--;
	return memory_check(strndup(text, length));
}

static bool compile(const struct filter *filter, file_pattern_array *patterns, struct error *error)
{
	array_for_each(given, &filter->files) {
		const char *at = strrchr(*given, '@');
		bool hides = at && strcmp(at, HIDE_SUFFIX) == 0;
		size_t length = hides ? (size_t)(at - *given) : strlen(*given);
		struct file_pattern item;
		char problem[128];

		if (!length)
			return error_set(error, "-L '%s' names no file", *given);
		item.text = filter->regex ? memory_check(strndup(*given, length))
					  : trim_glob(*given, length);
		if (!pattern_compile(&item.pattern, item.text, filter->regex,
				     hides ? SELECT_HIDE : SELECT_ONLY, problem, sizeof(problem))) {
			error_set(error, "'%s' is not a regular expression: %s", item.text,
				  problem);
			free(item.text);
			return false;
		}
		*array_add(patterns) = item;
	}
	return true;
}

/* A glob matches any run of whole names in the path, and so a file or a folder at any level. */
static bool matches(const struct pattern *pattern, const char *path)
{
	if (pattern->is_regex)
		return *path && pattern_matches(pattern, path);
	for (const char *at = path; *at; at = strchrnul(at, '/'), at += *at == '/')
		if (strcmp(pattern->text, at) == 0 ||
		    fnmatch(pattern->text, at, FNM_LEADING_DIR) == 0)
			return true;
	return false;
}

bool file_filter_check(const struct filter *filter, struct error *error)
{
	AUTO(free_patterns) file_pattern_array patterns = { 0 };

	return compile(filter, &patterns, error);
}

static bool is_hidden(const file_pattern_array *patterns, const char *path)
{
	unsigned given = 0, matched = 0;

	array_for_each(item, patterns) {
		given |= item->pattern.mark;
		matched |= matches(&item->pattern, path) ? item->pattern.mark : 0;
	}
	return (matched & SELECT_HIDE) || (given & ~matched & SELECT_ONLY);
}

void file_filter_mark(const struct filter *filter, const struct trace *trace, uint8_t *marks)
{
	AUTO(free_patterns) file_pattern_array patterns = { 0 };
	AUTO_FREE_MAP MAP(bool) hidden = { 0 }; /* by file */
	struct error unused;

	compile(filter, &patterns, &unused);
	for (size_t i = 0; patterns.count && i < trace->functions.count; i++) {
		const char *file = trace->functions.items[i].file;

		if (!map_find(&hidden, &file, sizeof(file)))
			*map_at(&hidden, &file, sizeof(file)) = is_hidden(&patterns, file);
		marks[i] |= *map_at(&hidden, &file, sizeof(file)) ? SELECT_HIDE : 0;
	}
}

static bool matches_any(const struct pattern *pattern, const struct trace *trace)
{
	array_for_each(function, &trace->functions)
		if (matches(pattern, function->file))
			return true;
	return false;
}

void file_filter_find_unused(const struct filter *filter, const struct trace *trace,
			     void (*warn)(const char *format, ...))
{
	AUTO(free_patterns) file_pattern_array patterns = { 0 };
	struct error unused;

	compile(filter, &patterns, &unused);
	array_for_each(item, &patterns) {
		if (matches_any(&item->pattern, trace))
			continue;

		struct nearest nearest = nearest_new(item->text, filter->regex);

		array_for_each(function, &trace->functions)
			if (*function->file)
				nearest_offer(&nearest, path_base(function->file),
					      function->is_own);
		warn("no function's file matches '%s'%s", item->text,
		     nearest_hint(&nearest, "; xtrace report --format csv lists the files").text);
	}
}

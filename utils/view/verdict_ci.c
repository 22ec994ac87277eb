#include "utils/view/verdict_ci.h"

#include "utils/base/file.h"

enum {
	CHOICE_JUNIT = 3,
	CHOICE_GITHUB
};

const char *const verdict_format_names[] = {
	"text", "json", "markdown", [CHOICE_JUNIT] = "junit", [CHOICE_GITHUB] = "github", NULL
};

void verdict_print_as(struct output *out, int choice, const struct comparison *comparison,
		      const struct verdict *verdict, uint64_t top)
{
	struct compared_view view =
		compared_view_new(out, choice < CHOICE_JUNIT ? choice : 0, comparison, top);

	out->colour &= choice < CHOICE_JUNIT;
	if (choice == CHOICE_JUNIT)
		verdict_print_junit(&view, verdict);
	else if (choice == CHOICE_GITHUB)
		verdict_print_github(&view, verdict);
	else
		verdict_print(&view, verdict);
}

bool verdict_logs_notes(int choice)
{
	return choice == CHOICE_GITHUB;
}

static char *make_title(const struct comparison *comparison, const struct failure *failure)
{
	const struct compared_function *functions = comparison->functions.items;

	if (failure->function == NO_FUNCTION)
		return memory_string(failed_rule_names[failure->rule]);
	return memory_format("%s: %s%s%s%s%s", failed_rule_names[failure->rule],
			     functions[failure->function].name, failure->caller ? " by " : "",
			     functions[failure->caller].name, failure->under ? " under " : "",
			     failure->under ? failure->under : "");
}

static char *make_text(struct compared_view *view, const struct failure *failure)
{
	struct output_capture capture;

	output_begin_capture(view->table.out, &capture);
	verdict_print_failure(view, failure);
	output_end_capture(view->table.out, &capture);
	*array_last(&capture.bytes) = '\0';
	return capture.bytes.items;
}

/* Takes the source as the place if it is a file of the repository. */
static bool try_place(struct told_failure *told, const char *project, const char *top,
		      struct source source)
{
	if (!source.file || *source.file == '<')
		return false;

	AUTO_FREE char *path = *source.file == '/' ? memory_string(source.file)
						   : memory_format("%s/%s", project, source.file);

	if (!path_is_inside(path, top))
		return false;
	told->file = memory_string(path + strlen(top) + (path[strlen(top)] == '/'));
	told->line = source.line;
	return true;
}

/* A library may be installed inside the repository, but is not part of it. */
static void find_place(struct told_failure *told, const struct comparison *comparison,
		       const struct failure *failure)
{
	const struct compared_function *functions = comparison->functions.items;
	const char *project = comparison->sides[AFTER].project;
	const struct source *line = failure->lines.sources, *caller = &failure->caller_source;
	bool is_library = functions[failure->caller].is_library;

	if (!project)
		return;

	AUTO_FREE char *top = path_checkout(project);

	if (failure->lines.count &&
	    !(is_library && line->file && caller->file && strcmp(line->file, caller->file) == 0) &&
	    try_place(told, project, top, *line))
		return;
	if (!is_library && try_place(told, project, top, *caller))
		return;
	if (!functions[failure->function].is_library &&
	    try_place(told, project, top, failure->source))
		return;
	for (uint32_t i = failure->path.count; i--;) {
		const struct compared_function *function = &functions[failure->path.functions[i]];

		if (!function->is_library && try_place(told, project, top, function->source))
			return;
	}
}

struct told_failure verdict_tell_failure(struct compared_view *view, const struct failure *failure)
{
	struct told_failure told = { .title = make_title(view->comparison, failure),
				     .text = make_text(view, failure) };

	find_place(&told, view->comparison, failure);
	return told;
}

void told_failure_free(struct told_failure *told)
{
	free(told->title);
	free(told->text);
	free(told->file);
}

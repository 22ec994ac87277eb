#include "utils/patch/choose.h"

#include <fnmatch.h>

#include "utils/format/pattern.h"
#include "utils/patch/answer.h"
#include "utils/patch/ifuncs.h"
#include "utils/symbols/demangle.h"

enum {
	MARK_PATCH = 1,
	MARK_UNPATCH = 2
};

struct choice {
	const struct patch_subject *subject;
	bool everything; /* --interpreter */
	bool exports;	 /* --libcall */
	ARRAY(struct pattern) patterns;
	ifunc_forms forms;
	struct answer answer;
};

static void add_patterns(struct choice *choice, const struct control *control, enum control_tag tag,
			 unsigned mark)
{
	for (const char *spec = NULL; (spec = control_string(control, tag, spec));) {
		const char *library = patch_spec_library(spec);
		char *text = memory_check(strndup(spec, (size_t)(library - spec)));
		struct pattern pattern;

		/* A -U without a library takes functions out of every one. */
		if ((patch_spec_applies(spec, choice->subject) ||
		     (tag == CONTROL_UNPATCH && !*library)) &&
		    pattern_compile(&pattern, text, control->regex, mark, NULL, 0))
			*array_add(&choice->patterns) = pattern;
		else
			free(text);
	}
}

/* These return twice or on another stack, or ask who called them. */
static bool needs_own_return(const char *symbol)
{
	static const char *const globs[] = {
		"*setjmp",	   "*longjmp*",	      "*vfork",	      "clone*",	      "__clone*",
		"syscall",	   "*getcontext",     "*setcontext",  "*swapcontext", "dl*open",
		"dl*sym",	   "dl_iterate_phdr", "_dl_*",	      "_Unwind_*",    "unw_*",
		"__unw_*",	   "_ULx86*",	      "_Ux86*",	      "*mcount*",     "__fentry__",
		"__cyg_profile_*", "__x86*",	      "__morestack*", "*_fcontext",   "slp_switch",
		"__gmon_start__",
	};

	for (size_t i = 0; i < COUNT_OF(globs); i++)
		if (fnmatch(globs[i], symbol, 0) == 0)
			return true;
	return false;
}

/* Patterns are tried on the name, the former name and the raw symbol. */
static unsigned marks_of(const struct choice *choice, const char *name,
			 const struct binary_function *symbol)
{
	const struct pattern *patterns = choice->patterns.items;
	size_t count = choice->patterns.count;

	if (!symbol || !count)
		return patterns_mark(patterns, count, name);

	char *former = symbol->is_embedded
			       ? binary_name_by_address(choice->subject->path, symbol->start)
			       : demangle_former_name(symbol->symbol);
	unsigned marks = patterns_mark_either(patterns, count, name, former) |
			 patterns_mark(patterns, count, symbol->symbol);

	free(former);
	return marks;
}

static void consider(struct choice *choice, const struct plan_function *function,
		     const struct binary_function *symbol)
{
	enum plan_verdict verdict = function->verdict;

	if (verdict == PLAN_NO_FUNCTION || (function->flags & PLAN_INSTRUMENTED) ||
	    (symbol && strstr(demangle_suffix(symbol->symbol), ".cold")))
		return;

	size_t count;
	const struct ifunc_form *form = array_range(&choice->forms, function->start, &count);
	char *name = form     ? demangle_name(form->name)
		     : symbol ? demangle_name(symbol->symbol)
			      : binary_name_by_address(choice->subject->path, function->start);
	unsigned marks = marks_of(choice, name, symbol);
	bool always = choice->everything || (marks & MARK_PATCH);

	if ((symbol || form) && verdict == PLAN_MAYBE_COLD)
		verdict = PLAN_PATCHABLE;

	/* A Python frame would open inside 2.7's call_trace, and outlive it. */
	if (choice->subject->is_interpreter &&
	    strncmp(name, "call_trace", strlen("call_trace")) == 0)
		verdict = PLAN_CALLS_HOOK;
	if (symbol && needs_own_return(symbol->symbol))
		verdict = PLAN_OWN_RETURN;
	if ((always || (choice->exports && (form || (symbol && symbol->is_exported)))) &&
	    !(marks & MARK_UNPATCH)) {
		if (verdict == PLAN_PATCHABLE) {
			answer_add(&choice->answer, function, verdict,
				   always ? 0 : PATCH_FROM_OUTSIDE);
		} else {
			char *line = memory_format("%s\t%s%s\n", plan_reason(verdict), name,
						   form ? " (one CPU's form)" : "");

			array_append(&choice->answer.text, line, strlen(line));
			free(line);
		}
	}
	free(name);
}

/* Goes through the plan and the symbols together, as either may have what the other lacks. */
static void consider_all(struct choice *choice, const struct binary *binary, const plan_t *plan)
{
	size_t count, next = 0;
	const struct binary_function *symbols = binary_functions(binary, &count);

	for (size_t i = 0; i <= plan->count; i++) {
		uint64_t start = i < plan->count ? plan->items[i].start : UINT64_MAX;

		for (; next < count && symbols[next].start < start; next++)
			consider(choice,
				 &(struct plan_function){ .start = symbols[next].start,
							  .verdict = PLAN_NO_UNWIND_INFO },
				 &symbols[next]);
		if (i == plan->count)
			break;

		/* A piece that starts in the middle of a symbol is no function of its own. */
		if (next < count && symbols[next].start == start)
			consider(choice, &plan->items[i], &symbols[next++]);
		else if (!binary_function_at(binary, start))
			consider(choice, &plan->items[i], NULL);
	}
}

/* The names follow the refusals. */
static void name_forms(struct choice *choice)
{
	struct answer *answer = &choice->answer;
	size_t count;

	array_add(&answer->text);
	array_for_each(patch, &answer->patches) {
		const struct ifunc_form *form = array_range(&choice->forms, patch->start, &count);
		char *name = form ? demangle_name(form->name) : NULL;

		if (name) {
			patch->name = (uint32_t)answer->text.count;
			array_append(&answer->text, name, strlen(name) + 1);
		}
		free(name);
	}
}

void *choose_patches(const struct control *control, const struct patch_subject *subject,
		     const struct image *image, const struct binary *binary, const plan_t *plan,
		     size_t *size)
{
	struct choice choice = {
		.subject = subject,
		.everything = control->interpreter && subject->is_interpreter,
		.exports = patch_is_libcall(control, subject),
	};

	answer_begin(&choice.answer);

	add_patterns(&choice, control, CONTROL_PATCH, MARK_PATCH);
	add_patterns(&choice, control, CONTROL_UNPATCH, MARK_UNPATCH);

	ifuncs_find(&choice.forms, image);
	consider_all(&choice, binary, plan);
	name_forms(&choice);
	free(choice.forms.items);

	array_for_each(pattern, &choice.patterns) {
		free((char *)pattern->text);
		pattern_free(pattern);
	}
	free(choice.patterns.items);
	return answer_finish(&choice.answer, 0, size);
}

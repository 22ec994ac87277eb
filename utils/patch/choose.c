#include "utils/patch/choose.h"

#include <fnmatch.h>

#include "utils/format/pattern.h"
#include "utils/format/prefix.h"
#include "utils/format/search.h"
#include "utils/patch/answer.h"
#include "utils/patch/ifuncs.h"
#include "utils/symbols/demangle.h"

enum {
	MARK_PATCH = 1,
	MARK_UNPATCH = 2
};

/* A -P or a -U that is about this binary. */
struct request {
	struct pattern pattern;
	enum effect_kind kind;
	size_t index;
	bool matches; /* the function that is being considered */
};

struct choice {
	struct control *control;
	const struct patch_subject *subject;
	bool everything; /* --interpreter */
	bool exports;	 /* --libcall */
	unsigned effect_of_exports;
	ARRAY(struct request) requests;
	ifunc_forms forms;
	struct answer answer;
};

static void add_requests(struct choice *choice, enum control_tag tag, enum effect_kind kind,
			 unsigned mark)
{
	const struct control *control = choice->control;
	size_t index = 0;

	for (const char *spec = NULL; (spec = control_string(control, tag, spec)); index++) {
		const char *library = patch_spec_library(spec);
		char *text = memory_check(strndup(spec, (size_t)(library - spec)));
		struct request request = { .kind = kind, .index = index };

		/* A -U without a library takes functions out of every one. */
		if ((patch_spec_applies(spec, choice->subject) ||
		     (tag == CONTROL_UNPATCH && !*library)) &&
		    pattern_compile(&request.pattern, text, control->regex, mark, NULL, 0))
			*array_add(&choice->requests) = request;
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
static unsigned match_requests(struct choice *choice, const char *name,
			       const struct binary_function *symbol)
{
	AUTO_FREE char *former =
		!symbol || !choice->requests.count ? NULL
		: symbol->is_embedded ? binary_name_by_address(choice->subject->path, symbol->start)
				      : demangle_former_name(symbol->symbol);
	unsigned marks = 0;

	array_for_each(request, &choice->requests) {
		request->matches = patterns_mark_either(&request->pattern, 1, name, former) ||
				   (symbol && pattern_matches(&request->pattern, symbol->symbol));
		marks |= request->matches ? request->pattern.mark : 0;
	}
	return marks;
}

/* An instrumented function is traced without a patch, and so -U cannot take it out. */
static void note_effects(struct choice *choice, bool is_export, bool is_asked,
			 enum plan_verdict verdict, bool is_instrumented)
{
	unsigned of_asking =
		EFFECT_MATCHED | (verdict == PLAN_PATCHABLE || is_instrumented ? EFFECT_TAKEN : 0);
	unsigned of_unpatch = is_asked && !is_instrumented ? EFFECT_TAKEN : 0;

	choice->effect_of_exports |= is_export ? of_asking : 0;
	array_for_each(request, &choice->requests)
		if (request->matches)
			effects_note(&choice->control->effects, request->kind, request->index,
				     request->kind == EFFECTS_OF_UNPATCH ? of_unpatch : of_asking);
}

static void consider(struct choice *choice, const struct plan_function *function,
		     const struct binary_function *symbol)
{
	enum plan_verdict verdict = function->verdict;

	if (verdict == PLAN_NO_FUNCTION ||
	    (symbol && strstr(demangle_suffix(symbol->symbol), ".cold")))
		return;

	size_t count;
	const struct ifunc_form *form = search_key(&choice->forms, function->start, &count);
	AUTO_FREE char *name =
		form	 ? demangle_name(form->name)
		: symbol ? demangle_name(symbol->symbol)
			 : binary_name_by_address(choice->subject->path, function->start);
	unsigned marks = match_requests(choice, name, symbol);
	bool always = choice->everything || (marks & MARK_PATCH);
	bool is_export = choice->exports && (form || (symbol && symbol->is_exported));
	bool is_instrumented = function->flags & PLAN_INSTRUMENTED;

	if ((symbol || form) && verdict == PLAN_MAYBE_COLD)
		verdict = PLAN_PATCHABLE;

	/* A Python frame would open inside 2.7's call_trace, and outlive it. */
	if (choice->subject->is_interpreter && text_starts_with(name, "call_trace"))
		verdict = PLAN_CALLS_HOOK;
	if (symbol && needs_own_return(symbol->symbol))
		verdict = PLAN_OWN_RETURN;
	note_effects(choice, is_export, always || is_export, verdict, is_instrumented);
	if (!(always || is_export) || is_instrumented || (marks & MARK_UNPATCH))
		return;
	if (verdict == PLAN_PATCHABLE) {
		answer_add(&choice->answer, function, verdict, always ? 0 : PATCH_FROM_OUTSIDE);
	} else {
		AUTO_FREE char *line = memory_format("%s\t%s%s\n", plan_reason(verdict), name,
						     form ? " (one CPU's form)" : "");

		array_append(&choice->answer.text, line, strlen(line));
	}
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
		const struct ifunc_form *form = search_key(&choice->forms, patch->start, &count);
		AUTO_FREE char *name = form ? demangle_name(form->name) : NULL;

		if (name)
			patch->name = answer_add_text(answer, name);
	}
}

void *choose_patches(struct control *control, const struct patch_subject *subject,
		     const struct image *image, const struct binary *binary, const plan_t *plan,
		     size_t *size)
{
	struct patch_subject named = *subject;

	named.soname = image_soname(image);

	struct choice choice = {
		.control = control,
		.subject = &named,
		.everything = patch_note(control, EFFECTS_OF_INTERPRETER, &named, 0),
		.exports = patch_note(control, EFFECTS_OF_LIBCALL, &named, 0),
	};

	answer_begin(&choice.answer);

	add_requests(&choice, CONTROL_PATCH, EFFECTS_OF_PATCH, MARK_PATCH);
	add_requests(&choice, CONTROL_UNPATCH, EFFECTS_OF_UNPATCH, MARK_UNPATCH);

	ifuncs_find(&choice.forms, image);
	consider_all(&choice, binary, plan);
	name_forms(&choice);
	free(choice.forms.items);

	patch_note(control, EFFECTS_OF_PATCH, &named, EFFECT_SEARCHED);
	patch_note(control, EFFECTS_OF_LIBCALL, &named, EFFECT_SEARCHED | choice.effect_of_exports);
	array_for_each(request, &choice.requests) {
		free((char *)request->pattern.text);
		pattern_free(&request->pattern);
	}
	free(choice.requests.items);
	return answer_finish(&choice.answer, 0, size);
}

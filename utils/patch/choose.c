#include "utils/patch/choose.h"

#include <fnmatch.h>

#include "arch/helper/decode.h"
#include "utils/base/parallel.h"
#include "utils/format/pattern.h"
#include "utils/format/prefix.h"
#include "utils/format/search.h"
#include "utils/patch/answer.h"
#include "utils/patch/ifuncs.h"
#include "utils/symbols/demangle.h"

/* How many candidates a thread takes at a time. */
#define SHARE 512

enum {
	MARK_PATCH = 1,
	MARK_UNPATCH = 2
};

/* A -P or a -U that is about this binary. */
struct request {
	struct pattern pattern;
	enum effect_kind kind;
	size_t index;
};

/* A function that the plan or the symbols have. */
struct candidate {
	uint64_t start;
	const struct plan_function *function; /* NULL without unwind information */
	const struct binary_function *symbol; /* or NULL */

	bool is_patched;
	uint8_t patch_flags;
	char *refusal; /* the line that says why, if it was asked for in vain */
};

/* What is worked out for one candidate. Names are slow to make, so that waits until they are
 * needed. */
struct hearing {
	uint64_t start;
	const struct binary_function *symbol;
	const struct ifunc_form *form;
	char *name;
	char *former;
	bool *matches; /* for each request */
};

struct choice {
	struct control *control;
	const struct patch_subject *subject;
	bool everything; /* --interpreter */
	bool exports;	 /* --libcall */
	_Atomic unsigned effect_of_exports;
	ARRAY(struct request) requests;
	ARRAY(struct candidate) candidates;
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

/* fnmatch() is slow on long symbols, so this first looks for the glob's first plain part. */
static bool matches_glob(const char *glob, const char *symbol)
{
	const char *part = glob + (*glob == '*');
	size_t length = strcspn(part, "*");

	return (part == glob ? strncmp(symbol, part, length) == 0
			     : memmem(symbol, strlen(symbol), part, length) != NULL) &&
	       fnmatch(glob, symbol, 0) == 0;
}

/* These return twice or on another stack, or ask who called them. */
static bool needs_own_return(const char *symbol)
{
	static const char *const globs[] = {
		"*setjmp",	"*longjmp*",  "*vfork",		 "clone*",
		"__clone*",	"syscall",    "*getcontext",	 "*setcontext",
		"*swapcontext", "dl*open",    "dl*sym",		 "dl_iterate_phdr",
		"_dl_*",	"_Unwind_*",  "unw_*",		 "__unw_*",
		"*mcount*",	"__fentry__", "__cyg_profile_*", "__morestack*",
		"*_fcontext",	"slp_switch", "__gmon_start__",	 ARCH_OWN_RETURN_GLOBS,
	};

	for (size_t i = 0; i < COUNT_OF(globs); i++)
		if (matches_glob(globs[i], symbol))
			return true;
	return false;
}

static void end_hearing(struct hearing *hearing)
{
	free(hearing->name);
	free(hearing->former);
	free(hearing->matches);
}

/* Also fills in the former name. */
static const char *name_of(const struct choice *choice, struct hearing *hearing)
{
	const struct binary_function *symbol = hearing->symbol;
	const char *path = choice->subject->path;

	if (hearing->name)
		return hearing->name;
	hearing->name = symbol ? demangle_names(symbol->symbol, &hearing->former)
			       : binary_name_by_address(path, hearing->start);
	if (hearing->form)
		memory_replace(&hearing->name, demangle_name(hearing->form->name));
	if (symbol && symbol->is_embedded)
		memory_replace(&hearing->former, binary_name_by_address(path, hearing->start));
	return hearing->name;
}

/* Patterns are tried on the raw symbol, the name and the former name. */
static unsigned match_requests(const struct choice *choice, struct hearing *hearing)
{
	unsigned marks = 0;

	hearing->matches = memory_zeroed(choice->requests.count, sizeof(bool));
	for (size_t i = 0; i < choice->requests.count; i++) {
		const struct pattern *pattern = &choice->requests.items[i].pattern;
		bool matches = hearing->symbol && pattern_matches(pattern, hearing->symbol->symbol);
		const char *name = matches ? NULL : name_of(choice, hearing);

		hearing->matches[i] =
			matches || patterns_mark_either(pattern, 1, name, hearing->former);
		marks |= hearing->matches[i] ? pattern->mark : 0;
	}
	return marks;
}

/*
 * A frame of Python or R would open inside one of these and outlive it, or close inside one. They
 * are Python 2.7's call_trace, and what makes calls for compiled code from R 4.4 on.
 */
static bool calls_hook(const struct choice *choice, struct hearing *hearing)
{
	const char *symbol = hearing->symbol ? hearing->symbol->symbol : "";

	return text_starts_with(symbol, "setup_bcframe_call") ||
	       text_starts_with(symbol, "finish_inline_closure_call") ||
	       (choice->subject->is_interpreter &&
		text_starts_with(name_of(choice, hearing), "call_trace"));
}

/* The verdict on a function that is asked for, now that its symbol is known. */
static enum plan_verdict revise(const struct choice *choice, struct hearing *hearing,
				enum plan_verdict verdict)
{
	if (hearing->symbol && needs_own_return(hearing->symbol->symbol))
		return PLAN_OWN_RETURN;
	if (calls_hook(choice, hearing))
		return PLAN_CALLS_HOOK;
	return (hearing->symbol || hearing->form) && verdict == PLAN_MAYBE_COLD ? PLAN_PATCHABLE
										: verdict;
}

static void note_effects(struct choice *choice, const struct hearing *hearing, unsigned of_asking,
			 unsigned of_unpatch)
{
	for (size_t i = 0; i < choice->requests.count; i++) {
		const struct request *request = &choice->requests.items[i];

		if (hearing->matches[i])
			effects_note(&choice->control->effects, request->kind, request->index,
				     request->kind == EFFECTS_OF_UNPATCH ? of_unpatch : of_asking);
	}
}

/* Decides on one candidate. Several threads do this at once. */
static void consider(void *context, size_t index)
{
	struct choice *choice = context;
	struct candidate *candidate = &choice->candidates.items[index];
	const struct plan_function *function = candidate->function;
	const struct binary_function *symbol = candidate->symbol;
	enum plan_verdict verdict = function ? function->verdict : PLAN_NO_UNWIND_INFO;

	if (verdict == PLAN_NO_FUNCTION ||
	    (symbol && strstr(demangle_suffix(symbol->symbol), ".cold")))
		return;

	size_t count;
	AUTO(end_hearing)
	struct hearing hearing = {
		.start = candidate->start,
		.symbol = symbol,
		.form = search_key(&choice->forms, candidate->start, &count),
	};
	unsigned marks = match_requests(choice, &hearing);
	bool always = choice->everything || (marks & MARK_PATCH);
	bool is_export = choice->exports && (hearing.form || (symbol && symbol->is_exported));
	bool is_instrumented = function && (function->flags & PLAN_INSTRUMENTED);

	if (!always && !is_export)
		return;
	verdict = revise(choice, &hearing, verdict);

	/* An instrumented function is traced without a patch, and so -U cannot take it out. */
	unsigned effect =
		EFFECT_MATCHED | (verdict == PLAN_PATCHABLE || is_instrumented ? EFFECT_TAKEN : 0);

	note_effects(choice, &hearing, effect, is_instrumented ? 0 : EFFECT_TAKEN);
	if (is_export)
		choice->effect_of_exports |= effect;
	if (is_instrumented || (marks & MARK_UNPATCH))
		return;
	candidate->is_patched = verdict == PLAN_PATCHABLE;
	candidate->patch_flags = always ? 0 : PATCH_FROM_OUTSIDE;
	if (!candidate->is_patched)
		candidate->refusal =
			memory_format("%s\t%s%s\n", plan_reason(verdict), name_of(choice, &hearing),
				      hearing.form ? " (one CPU's form)" : "");
}

static void add_candidate(struct choice *choice, uint64_t start,
			  const struct plan_function *function,
			  const struct binary_function *symbol)
{
	*array_add(&choice->candidates) =
		(struct candidate){ .start = start, .function = function, .symbol = symbol };
}

/* Goes through the plan and the symbols together, as either may have what the other lacks. */
static void list_candidates(struct choice *choice, const struct binary *binary, const plan_t *plan)
{
	size_t count, next = 0;
	const struct binary_function *symbols = binary_functions(binary, &count);

	for (size_t i = 0; i <= plan->count; i++) {
		uint64_t start = i < plan->count ? plan->items[i].start : UINT64_MAX;

		for (; next < count && symbols[next].start < start; next++)
			add_candidate(choice, symbols[next].start, NULL, &symbols[next]);
		if (i == plan->count)
			break;

		/* A piece that starts in the middle of a symbol is no function of its own. */
		if (next < count && symbols[next].start == start)
			add_candidate(choice, start, &plan->items[i], &symbols[next++]);
		else if (!binary_function_at(binary, start))
			add_candidate(choice, start, &plan->items[i], NULL);
	}
}

static void add_chosen(struct choice *choice)
{
	array_for_each(candidate, &choice->candidates) {
		if (candidate->is_patched)
			answer_add(&choice->answer, candidate->function, PLAN_PATCHABLE,
				   candidate->patch_flags);
		else if (candidate->refusal)
			array_append(&choice->answer.text, candidate->refusal,
				     strlen(candidate->refusal));
		free(candidate->refusal);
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
	list_candidates(&choice, binary, plan);
	parallel_for(choice.candidates.count, SHARE, consider, &choice);
	add_chosen(&choice);
	name_forms(&choice);
	free(choice.forms.items);
	free(choice.candidates.items);

	patch_note(control, EFFECTS_OF_PATCH, &named, EFFECT_SEARCHED);
	patch_note(control, EFFECTS_OF_LIBCALL, &named, EFFECT_SEARCHED | choice.effect_of_exports);
	array_for_each(request, &choice.requests) {
		free((char *)request->pattern.text);
		pattern_free(&request->pattern);
	}
	free(choice.requests.items);
	return answer_finish(&choice.answer, 0, size);
}

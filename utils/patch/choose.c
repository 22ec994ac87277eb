#include "utils/patch/choose.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "arch/helper/decode.h"
#include "utils/base/file.h"
#include "utils/format/pattern.h"
#include "utils/symbols/demangle.h"

#define TRAMPOLINE_ALIGNMENT 16

enum {
	MARK_PATCH = 1,
	MARK_UNPATCH = 2
};

typedef ARRAY(uint8_t) bytes_t;

struct choice {
	const struct patch_subject *subject;
	bool everything; /* --interpreter */
	bool exports;	 /* --libcall */
	ARRAY(struct pattern) patterns;
	struct arch_decoder *decoder;
	bytes_t patches, fixups, code, refusals;
};

static void append(bytes_t *bytes, const void *data, size_t size)
{
	array_reserve(bytes, bytes->count + size);
	if (size)
		memcpy(bytes->items + bytes->count, data, size);
	bytes->count += size;
}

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

static void add_patch(struct choice *choice, const struct plan_function *function,
		      bool from_outside)
{
	struct patch patch = { .start = function->start,
			       .from_outside = from_outside,
			       .length = function->length };
	struct arch_trampoline trampoline;

	while (choice->code.count % TRAMPOLINE_ALIGNMENT)
		array_add(&choice->code);
	if (!arch_make_trampoline(choice->decoder, function->original, function->length,
				  function->start, (uint32_t)choice->code.count, &trampoline))
		return;
	patch.trampoline = (uint32_t)(choice->code.count + trampoline.entry);
	memcpy(patch.original, function->original, sizeof(patch.original));
	append(&choice->patches, &patch, sizeof(patch));
	append(&choice->fixups, trampoline.fixups, trampoline.fixup_count * sizeof(patch_fixup));
	append(&choice->code, trampoline.code, trampoline.size);
}

static void consider(struct choice *choice, const struct plan_function *function,
		     const struct binary_function *symbol)
{
	enum plan_verdict verdict = function->verdict;

	if (verdict == PLAN_NO_FUNCTION || verdict == PLAN_INSTRUMENTED ||
	    (symbol && strstr(symbol->symbol, ".cold")))
		return;

	char *name = symbol ? demangle_name(symbol->symbol)
			    : memory_format("%s+0x%" PRIx64, path_base(choice->subject->path),
					    function->start);
	unsigned marks = patterns_mark(choice->patterns.items, choice->patterns.count, name) |
			 (symbol ? patterns_mark(choice->patterns.items, choice->patterns.count,
						 symbol->symbol)
				 : 0);
	bool always = choice->everything || (marks & MARK_PATCH);

	if (symbol && verdict == PLAN_MAYBE_COLD)
		verdict = PLAN_PATCHABLE;

	/* A Python frame would open inside 2.7's call_trace, and outlive it. */
	if (choice->subject->is_interpreter &&
	    strncmp(name, "call_trace", strlen("call_trace")) == 0)
		verdict = PLAN_CALLS_HOOK;
	if (symbol && needs_own_return(symbol->symbol))
		verdict = PLAN_OWN_RETURN;
	if ((always || (choice->exports && symbol && symbol->is_exported)) &&
	    !(marks & MARK_UNPATCH)) {
		if (verdict == PLAN_PATCHABLE) {
			add_patch(choice, function, !always);
		} else {
			char *line = memory_format("%s\t%s\n", plan_reason(verdict), name);

			append(&choice->refusals, line, strlen(line));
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

void *choose_patches(const struct control *control, const struct patch_subject *subject,
		     const struct binary *binary, const plan_t *plan, size_t *size)
{
	struct choice choice = {
		.subject = subject,
		.everything = control->interpreter && subject->is_interpreter,
		.exports = patch_is_libcall(control, subject),
		.decoder = arch_decoder_new(),
	};
	bytes_t file = { 0 },
		*parts[] = { &choice.patches, &choice.fixups, &choice.code, &choice.refusals };

	add_patterns(&choice, control, CONTROL_PATCH, MARK_PATCH);
	add_patterns(&choice, control, CONTROL_UNPATCH, MARK_UNPATCH);
	append(&choice.code, &(uint64_t){ 0 }, sizeof(uint64_t)); /* for the hook's address */
	consider_all(&choice, binary, plan);

	struct patch_header header = {
		.count = choice.patches.count / sizeof(struct patch),
		.fixup_count = choice.fixups.count / sizeof(patch_fixup),
		.code_size = choice.code.count,
		.refusals_size = choice.refusals.count,
	};

	append(&file, &header, sizeof(header));
	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		append(&file, parts[i]->items, parts[i]->count);
		free(parts[i]->items);
	}
	array_for_each(pattern, &choice.patterns) {
		free((char *)pattern->text);
		pattern_free(pattern);
	}
	free(choice.patterns.items);
	arch_decoder_free(choice.decoder);
	*size = file.count;
	return file.items;
}

#include "utils/patch/callables.h"

#include "utils/base/intern.h"
#include "utils/base/radix.h"
#include "utils/format/name.h"
#include "utils/format/search.h"
#include "utils/patch/answer.h"
#include "utils/patch/methods.h"

struct table {
	const plan_t *plan;
	bool is_interpreter;
	struct data data;
	method_array methods;
	ARRAY(uint64_t) exports;
	struct intern fused_names;
	struct answer answer;
	uint32_t reasons[PLAN_VERDICTS]; /* offsets in the text */
};

static void find_exports(struct table *table, const struct image *image)
{
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Data *symbols = elf_getdata(section_named(image->elf, ".dynsym", &header), NULL);

	for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++)
		if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF)
			*array_add(&table->exports) = symbol.st_value;
	radix_sort(&table->exports);
}

/*
 * Why the function's entries are not the calls of this method, if they are not. The interpreter
 * uses its methods' code wherever it suits it, and its compiler inlines some of those uses. A
 * profile-guided build even compares a pointer with its usual target, and inlines that.
 */
static enum plan_verdict judge_entries(const struct table *table,
				       const struct plan_function *function, size_t method_count,
				       unsigned flags)
{
	size_t pointers;

	data_pointers_to(&table->data, function->start, &pointers);
	if (table->is_interpreter && (function->flags & PLAN_ADDRESSED))
		return PLAN_MAYBE_INLINED;
	if (table->is_interpreter && (pointers > method_count || (function->flags & PLAN_DIRECT) ||
				      (flags & PATCH_EXPORTED)))
		return PLAN_ALSO_INTERNAL;

	/* A direct caller may pass anything, so the arguments cannot choose among names. */
	if ((function->flags & PLAN_FOLDED) ||
	    ((function->flags & PLAN_DIRECT) && (flags & PATCH_SHARED)))
		return PLAN_NOT_ONLY_CALLED;
	return function->verdict;
}

/*
 * Code recognises a method by its pointer to learn whether it is overridden. In the interpreter
 * that is so only for special methods, and the other uses of an address are its compiler's.
 */
static bool may_change_pointer(const struct table *table, const struct plan_function *function,
			       const struct method *method, unsigned flags)
{
	bool may_be_compared = (function->flags & PLAN_ADDRESSED) ||
			       function->verdict == PLAN_NO_UNWIND_INFO ||
			       (!table->is_interpreter && (flags & PATCH_EXPORTED));

	return !may_be_compared || (table->is_interpreter && strncmp(method->name, "__", 2) != 0);
}

/* Cython has two definitions of each method, one of them in no table. */
static bool is_shared(const struct method *methods, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (methods[i].has_several_owners ||
		    (i && (methods[i].owner || !methods[0].owner ||
			   strcmp(methods[i].name, methods[0].name) != 0)))
			return true;
	return false;
}

static struct patch *add_function(struct table *table, const struct plan_function *function,
				  enum plan_verdict verdict, unsigned flags)
{
	struct patch *patch = answer_add(&table->answer, function, verdict, flags);

	patch->refusal = table->reasons[verdict];
	return patch;
}

static void add_method(struct table *table, const struct plan_function *function,
		       const struct method *methods, size_t count, unsigned flags)
{
	flags |= PATCH_METHOD | (is_shared(methods, count) ? PATCH_SHARED : 0);
	if (intern_find(&table->fused_names, methods->name, strlen(methods->name)) != INTERN_ABSENT)
		flags |= PATCH_FUSED;

	enum plan_verdict verdict = judge_entries(table, function, count, flags);

	/* Operators reach it or not, depending on the class and on how warm the code is. */
	if (table->is_interpreter && methods->stands_for_slot)
		verdict = PLAN_ALSO_INTERNAL;
	else if (verdict != PLAN_PATCHABLE && may_change_pointer(table, function, methods, flags))
		flags |= PATCH_BY_POINTER;
	for (size_t i = 0; (flags & PATCH_BY_POINTER) && i < count; i++)
		*array_add(&table->answer.pointers) =
			(struct patch_pointer){ function->start, methods[i].place };

	AUTO_FREE char *name = memory_check(name_compose(methods->owner ? methods->owner : "",
							 name_unfused(methods->name), ""));
	struct patch *patch = add_function(table, function, verdict, flags);

	patch->name = answer_add_text(&table->answer, name);
	patch->convention = methods->convention;
	for (size_t i = 1; i < count; i++)
		if (methods[i].convention != methods->convention)
			patch->convention = 0;
}

static void consider(struct table *table, struct plan_function function)
{
	size_t count, pointers, exports;
	const struct method *methods = search_key(&table->methods, function.start, &count);

	data_pointers_to(&table->data, function.start, &pointers);
	search_key(&table->exports, function.start, &exports);

	unsigned flags = (function.flags & PLAN_INSTRUMENTED ? PATCH_INSTRUMENTED : 0) |
			 (exports ? PATCH_EXPORTED : 0) |
			 (function.flags & PLAN_DIRECT ? PATCH_DIRECT : 0);

	/* Python is only ever given the address of a whole function. */
	if (function.verdict == PLAN_MAYBE_COLD)
		function.verdict = PLAN_PATCHABLE;
	if (methods)
		add_method(table, &function, methods, count, flags);
	else if (pointers || exports || (function.flags & PLAN_ADDRESSED))
		add_function(table, &function, function.verdict, flags);
}

/* Goes through the plan and the methods together, as either may have what the other lacks. */
static void consider_all(struct table *table)
{
	const struct method *methods = table->methods.items;
	size_t next = 0, count = table->plan->count;

	for (size_t i = 0; i <= count; i++) {
		uint64_t start = i < count ? table->plan->items[i].start : UINT64_MAX;

		for (; next < table->methods.count && methods[next].function <= start; next++)
			if (methods[next].function < start &&
			    (!next || methods[next].function != methods[next - 1].function))
				consider(table,
					 (struct plan_function){ .start = methods[next].function,
								 .size = 1,
								 .verdict = PLAN_NO_UNWIND_INFO });
		if (i < count)
			consider(table, table->plan->items[i]);
	}
}

void *callables_make(const struct image *image, const plan_t *plan, bool is_interpreter,
		     uint64_t stamp, size_t *size)
{
	struct table table = { .plan = plan, .is_interpreter = is_interpreter };

	data_read(&table.data, image);
	methods_find(&table.methods, &table.data);
	find_exports(&table, image);
	array_for_each(method, &table.methods)
		if (name_unfused(method->name) != method->name)
			intern_string(&table.fused_names, name_unfused(method->name));
	answer_begin(&table.answer);
	for (enum plan_verdict verdict = 0; verdict < PLAN_VERDICTS; verdict++)
		table.reasons[verdict] = answer_add_text(&table.answer, plan_reason(verdict));
	consider_all(&table);

	intern_free(&table.fused_names);
	free(table.exports.items);
	free(table.methods.items);
	data_free(&table.data);
	return answer_finish(&table.answer, stamp, size);
}

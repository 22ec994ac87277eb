#include "libmcount/features/memory/binding.h"

#include <string.h>

#include "libmcount/code/apply.h"
#include "libmcount/core/process.h"
#include "libmcount/core/runtime.h"
#include "libmcount/os/lookup.h"

#define UNBOUND "cannot wrap some allocators, so --memory may lack their blocks or their frees"

#define FUNCTION_ALIGNMENT 16 /* usually */

static struct binding *const *updated;
static size_t updated_count;

/* Has each target that is to be replaced. A large program has half a million references. */
static bool sieve[4096];

const struct link_map *binding_find_definer(const char *name)
{
	const struct link_map *object = lookup_first_object();

	while (object && !lookup_in(object, name))
		object = object->l_next;
	return object;
}

/* An indirect function's symbol leads to its resolver, which has no name of its own. */
static bool is_direct(void *function)
{
	struct dl_phdr_info holder;

	return lookup_holder((uintptr_t)function, &holder) &&
	       lookup_name(&holder, (uintptr_t)function);
}

void binding_wrap(struct binding *table, const struct link_map *object)
{
	for (struct binding *row = table; row->name; row++) {
		const struct link_map *definer = object ? object : binding_find_definer(row->name);
		void *real = definer ? lookup_in(definer, row->name) : NULL;

		if (!real || real == row->wrapper)
			continue;
		__atomic_store_n(row->real, real, __ATOMIC_SEQ_CST);
		row->is_bound =
			is_direct(real) && lookup_redirect(definer, row->name, row->wrapper);
		if (!row->is_bound)
			process_gap(UNBOUND, 0);
	}
}

void binding_unwrap(struct binding *table)
{
	for (struct binding *row = table; row->name; row++)
		for (const struct link_map *object = lookup_first_object(); row->is_bound && object;
		     object = object->l_next)
			if (lookup_in(object, row->name) == row->wrapper)
				row->is_bound = !lookup_redirect(object, row->name, *row->real);
}

static void *outdated_target(const struct binding *row)
{
	return row->is_bound ? *row->real : row->wrapper;
}

static bool *sieve_place(const void *target)
{
	return &sieve[(uintptr_t)target / FUNCTION_ALIGNMENT % COUNT_OF(sieve)];
}

static void update_reference(const char *name, uintptr_t *place)
{
	void *target = (uintptr_t)place % sizeof(*place) ? NULL : (void *)*place;

	if (!target || !*sieve_place(target))
		return;
	for (size_t i = 0; i < updated_count; i++)
		for (const struct binding *row = updated[i]; row->name; row++)
			if (target == outdated_target(row) && strcmp(name, row->name) == 0 &&
			    !apply_pointer_anywhere(
				    place, (uintptr_t)(row->is_bound ? row->wrapper : *row->real)))
				process_gap(UNBOUND, 0);
}

/* The runtime's own imports are left alone, so its calls are never counted. */
void binding_update(struct binding *const *tables, size_t count)
{
	updated = tables;
	updated_count = count;
	for (size_t i = 0; i < count; i++)
		for (const struct binding *row = tables[i]; row->name; row++)
			*sieve_place(outdated_target(row)) = true;
	for (const struct link_map *object = lookup_first_object(); object; object = object->l_next)
		if (!runtime_contains((uintptr_t)object->l_ld))
			lookup_each_reference(object, update_reference);
}

#include "libmcount/features/r/r.h"

#include <string.h>

#include "libmcount/code/apply.h"
#include "libmcount/core/runtime.h"
#include "libmcount/features/r/calls.h"
#include "libmcount/features/r/routines.h"
#include "libmcount/os/lookup.h"

/* Every R exports this, for the programs that embed it. */
#define SIGN_OF_R "setup_Rmainloop"

/* Closures are recorded only if R has a binding for each of these. */
enum need {
	NEED_BEGIN = 1,
	NEED_END = 2,
	NEED_JUMP = 4,
	NEED_ALL = 7
};

enum source {
	SOURCE_R,
	SOURCE_API,   /* R's too, but other binaries call it. Such a hook stays in for good. */
	SOURCE_JUMP,  /* the runtime's wrapper, as the start of a struct r_jump */
	SOURCE_FIRST, /* whichever the loader would choose */
};

static const struct hook {
	const char *name;
	void *function;
	void *original; /* where that is kept */
	enum source source;
	enum need need;
} hooks[] = {
	{ "Rf_begincontext", r_on_begin_context, &r_originals.begin_context, SOURCE_R, NEED_BEGIN },
	{ "Rf_endcontext", r_on_end_context, &r_originals.end_context, SOURCE_R, NEED_END },
	{ "Rf_defineVar", r_on_assign, &r_originals.assign, SOURCE_R, 0 },
	{ "siglongjmp", r_on_jump, &r_originals.jump, SOURCE_JUMP, NEED_JUMP },
	{ "__longjmp_chk", r_on_checked_jump, &r_originals.checked_jump, SOURCE_JUMP, NEED_JUMP },
	{ "dlsym", r_on_dlsym, &r_original_dlsym, SOURCE_FIRST, 0 },
	{ "R_registerRoutines", r_on_register, &r_original_register, SOURCE_API, 0 },
	{ SIGN_OF_R, r_on_start_up, &r_originals.start_up, SOURCE_API, 0 },
};

static struct link_map binary; /* R's; `l_ld` is NULL if there is none */
static bool has_globals;

/* What the visitors of bindings go by, under the lock of patches. */
static struct {
	enum need found;
	bool is_hooking;
	bool has_failed;
} pass;

static void **original_of(const struct hook *hook)
{
	return hook->original;
}

static const struct hook *find_hook(const char *name)
{
	for (const struct hook *hook = hooks; hook < hooks + COUNT_OF(hooks); hook++)
		if (*name == *hook->name && strcmp(name, hook->name) == 0)
			return *original_of(hook) ? hook : NULL;
	return NULL;
}

static void note_binding(const char *name, uintptr_t *place UNUSED)
{
	const struct hook *hook = find_hook(name);

	if (hook)
		pass.found |= hook->need;
}

static void store(uintptr_t *place, void *function)
{
	if (*place != (uintptr_t)function && !apply_pointer_anywhere(place, (uintptr_t)function))
		pass.has_failed = true;
}

static void bind_in_r(const char *name, uintptr_t *place)
{
	const struct hook *hook = find_hook(name);
	bool is_for_closures = hook && (hook->need || hook->source == SOURCE_R);

	if (hook && (!is_for_closures || (pass.found == NEED_ALL && has_globals)))
		store(place, pass.is_hooking || hook->source == SOURCE_API ? hook->function
									   : *original_of(hook));
}

static void bind_in_user(const char *name, uintptr_t *place)
{
	const struct hook *hook = find_hook(name);

	if (hook && hook->source == SOURCE_API)
		store(place, hook->function);
}

static void set_hooked(bool is_hooking)
{
	process_lock_patches();
	pass.is_hooking = is_hooking;
	lookup_each_reference(&binary, bind_in_r);
	process_unlock_patches();
	if (is_hooking && (pass.found != NEED_ALL || !has_globals))
		process_gap("this R calls its own functions directly, as it does if it is linked "
			    "statically or with -Bsymbolic, so R's functions are left out; "
			    "Debian's and conda-forge's builds can be traced",
			    0);
	if (is_hooking && pass.has_failed)
		process_gap(
			"cannot bind R to xtrace, so its calls may be left out or nested wrongly",
			0);
}

static void take_binary(const struct link_map *object)
{
	binary = (struct link_map){ .l_addr = object->l_addr, .l_ld = object->l_ld };
	has_globals = r_find_globals(&binary);
	process_lock_patches();
	memset(&pass, 0, sizeof(pass));
	for (const struct hook *hook = hooks; hook < hooks + COUNT_OF(hooks); hook++) {
		*original_of(hook) = hook->source == SOURCE_JUMP ? lookup_own(hook->name)
				     : hook->source == SOURCE_FIRST
					     ? lookup_anywhere(hook->name)
					     : lookup_in(&binary, hook->name);
		if (hook->source == SOURCE_JUMP)
			lookup_next((void **)&((struct r_jump *)hook->original)->direct,
				    hook->name);
		if (hook->source == SOURCE_API && *original_of(hook))
			pass.has_failed |= !lookup_redirect(&binary, hook->name, hook->function);
	}
	lookup_each_reference(&binary, note_binding);
	process_unlock_patches();

	/* Only the unloading of a known module is announced. */
	modules_find((uintptr_t)binary.l_ld);
	set_hooked(true);
}

void r_meet(const struct link_map *object, bool is_starting UNUSED)
{
	if (!binary.l_ld && !recording_is_over() && lookup_in(object, SIGN_OF_R))
		take_binary(object);

	/* A binary that was loaded along with R has been bound to R's own functions. */
	if (binary.l_ld &&
	    (lookup_imports(object, SIGN_OF_R) || lookup_imports(object, "R_registerRoutines"))) {
		process_lock_patches();
		lookup_each_binding(object, bind_in_user);
		process_unlock_patches();
	}
}

void r_forget_range(uintptr_t start, uintptr_t end)
{
	r_routines_forget_range(start, end);
	if ((uintptr_t)binary.l_ld - start < end - start)
		binary.l_ld = NULL;
}

void r_begin_block(bool has_python UNUSED)
{
	if (!binary.l_ld)
		return;
	r_routines_note_unseen();
	set_hooked(true);
}

void r_end_block(void)
{
	if (binary.l_ld)
		set_hooked(false);
}

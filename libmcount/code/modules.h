/* The executable and libraries that hold traced functions. For use inside runtime_call(). */
#pragma once

#include <link.h>
#include <stddef.h>
#include <stdint.h>

#include "libmcount/core/thread.h"
#include "utils/format/log.h"
#include "utils/format/patch.h"
#include "utils/format/signature.h"

/* Patches from the helper, with their trampolines once those are in place. */
struct patch_set {
	struct patch_file file;
	char *trampolines;
	bool tried;
	size_t applied;	     /* how many of a chosen set are in the code */
	struct quiet *quiet; /* while they are applied to code that other threads may be in */
};

struct module {
	struct module *next;
	uint32_t number; /* 0 for code that is in no file */
	struct dl_phdr_info object;
	uintptr_t start;
	uintptr_t end; /* 0 once it is unloaded */
	uint64_t fingerprint;
	uint64_t stamp; /* of the file at its path; two files may have the same build id */
	struct log_string build_id; /* points into the module's own memory */
	const struct match_file *matches;
	size_t matches_size;
	uint64_t edition;   /* of the patterns that `matches` is for, or 0 */
	uint64_t traced_in; /* the latest edition in which a hook has met one of its functions */
	const char *path;

	bool is_spare;	    /* unloaded, and may be reused if the same file is loaded again */
	bool is_reloaded;   /* it has been reused, under the number that it had */
	bool has_functions; /* some of its functions are logged by address */
	uint32_t pinned_in; /* the process's serial when the recorder was last told of its file */

	struct patch_set chosen; /* by -P, --libcall and --interpreter */
	bool is_listed;		 /* in recording.patched, which goes on with `next_patched` */
	struct module *next_patched;

	struct patch_set callables;
	const struct callable *last_callable; /* the latest that has been hooked */
	bool has_methods;		      /* the methods among the callables are hooked */
	size_t patched;
};

/* The module that holds an address, logged on first sight. Never NULL. */
struct module *modules_find(uintptr_t address);

/* Call before logging a function by address. Pins the file, and matches the filters against it. */
void modules_need_names(struct thread *thread, struct module *module);

/* At the end of an in-process recording: pins the modules that earlier recordings have logged. */
void modules_pin_again(struct thread *thread);
bool modules_need_pins(void);

/*
 * Whether the loader's name for a module can serve as its path. It cannot if it is empty, as for
 * the executable, or relative to a directory that may have changed, or stands for a descriptor.
 */
bool modules_is_plain_path(const char *name);

/* Returns the newest module that has been seen. The others follow through `next`. */
struct module *modules_first(void);

/* Returns the module that holds an address, or NULL if unseen. Safe outside runtime_call() too. */
struct module *modules_known(uintptr_t address);

/* Returns the start of the segment that holds `address`. All memory between is readable. */
uintptr_t modules_code_start(const struct module *module, uintptr_t address);

/* The filters' marks for the function at an address. */
unsigned modules_marks(const struct module *module, uintptr_t address);

/* The signature of a function that -A or -R selects. */
const struct signature *modules_signature(const struct module *module, uintptr_t address);

/*
 * Forgets the modules that are no longer loaded. Then runs `function`, if any, with the patch lock
 * held and while no thread can unload a library. It must not load one, nor wait for a thread.
 * This enters runtime_call() itself, so it may be called from outside too.
 */
void modules_hold(void (*function)(void *), void *argument);

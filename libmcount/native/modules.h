/* The executable and libraries that hold traced functions. For use inside runtime_call(). */
#pragma once

#include <link.h>
#include <stddef.h>
#include <stdint.h>

#include "libmcount/thread.h"
#include "utils/format/log.h"
#include "utils/format/patch.h"
#include "utils/format/signature.h"

/* Patches from the helper, with their trampolines once those are in place. */
struct patch_set {
	struct patch_file file;
	char *trampolines;
	bool tried;
};

struct module {
	struct module *next;
	uint32_t number; /* 0 for code that is in no file */
	struct dl_phdr_info object;
	uintptr_t start;
	uintptr_t end; /* 0 once it is unloaded */
	uint64_t fingerprint;
	uint64_t stamp; /* of the file at its path; two files may have the same build id */
	struct log_string build_id; /* in its own memory */
	const struct match_file *matches;
	const char *path;

	bool is_spare; /* it is unloaded, and may stand for the same file if that is loaded again */
	bool is_reloaded;   /* it does so now, under the number that it had */
	bool has_functions; /* that are logged by address */
	uint32_t pinned_in; /* the process's serial when the recorder was last told of its file */

	struct patch_set chosen; /* by -P and its like */
	struct patch_set callables;
	bool is_writable; /* while the callables are being lifted or put back */
	bool has_methods; /* those among the callables are hooked */
	size_t patched;
};

/* The module that holds an address, logged on first sight. Never NULL. */
struct module *modules_find(uintptr_t address);

/* Before a function is logged by its address: sees to it that the file's names are read. */
void modules_need_names(struct thread *thread, struct module *module);

/* At the end of an in-process recording: the same for the modules that earlier ones have logged. */
void modules_pin_again(struct thread *thread);

/*
 * Whether a module's path is the loader's name for it. It is not for the executable, which has
 * none, nor for a name that is relative to an old directory or that stands for a descriptor.
 */
bool modules_is_plain_path(const char *name);

/* The newest of those that have been seen. The others follow through `next`. */
struct module *modules_first(void);

/* As modules_find() if it has been seen, else NULL. Safe outside runtime_call() too. */
struct module *modules_known(uintptr_t address);

/* The lowest address that can be read without a break up to `address`. */
uintptr_t modules_code_start(const struct module *module, uintptr_t address);

/* The filters' marks for the function at an address. */
unsigned modules_marks(const struct module *module, uintptr_t address);

/* Its signature, if -A or -R selects it, else NULL. */
const struct signature *modules_signature(const struct module *module, uintptr_t address);

/* Calls `forget` with the addresses of each module that is no longer loaded. */
void modules_drop_unloaded(void (*forget)(uintptr_t start, uintptr_t end));

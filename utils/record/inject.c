#include "utils/record/inject.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/common/attach.h"
#include "utils/base/file.h"
#include "utils/format/attach.h"
#include "utils/record/header.h"
#include "utils/record/procfs.h"
#include "utils/record/stub.h"
#include "utils/record/visit.h"

#define NAME_OF(symbol) TEXT_OF(symbol)
#define TEXT_OF(symbol) #symbol

#define MAX_STEPS 16
#define POLL_US 100

/* The loader matches libraries by path, so this is spelled unlike any that a program loads. */
#define MEMORY_PATH "/proc/self/fd/./../fd/%d"

/* The runtime's file, up to the end of what is loaded. */
struct image {
	char *bytes;
	size_t size;
	size_t identity_size; /* of its start, which has the headers and the build id */
};

/* What is written into the process, followed by the image if that is needed. */
struct parcel {
	struct machine_step steps[MAX_STEPS];
	uint64_t thread;
	char soname[sizeof(INJECT_SONAME)];
	char path_format[sizeof(MEMORY_PATH)];
	char problem_format[sizeof("%s")];
	char problem[512];
	char path[PATH_MAX];
};

struct packing {
	const struct host *host;
	struct parcel parcel;
	uint64_t place;
	size_t count;
};

#define PLACE_OF(packing, field) ((packing)->place + offsetof(struct parcel, field))

static bool read_image(struct image *image, const char *path, struct error *error)
{
	size_t size;

	image->bytes = file_read(path, &size);
	if (!image->bytes)
		return error_set(error, "cannot read %s: %s", path, strerror(errno));

	const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)image->bytes;
	bool has_segments = size >= sizeof(*header) &&
			    header->e_phoff + header->e_phnum * sizeof(ElfW(Phdr)) <= size;

	for (size_t i = 0; has_segments && i < header->e_phnum; i++) {
		const ElfW(Phdr) *segment =
			(const ElfW(Phdr) *)(image->bytes + header->e_phoff) + i;
		size_t end = segment->p_offset + segment->p_filesz;

		if (segment->p_type == PT_LOAD)
			image->size = MAX(image->size, end);
		if ((segment->p_type == PT_NOTE && end <= (size_t)getpagesize()) || i == 0)
			image->identity_size =
				segment->p_type == PT_NOTE
					? end
					: header->e_phoff + header->e_phnum * sizeof(*segment);
	}
	return (image->size && image->size <= size) || error_set(error, "%s is damaged", path);
}

static void free_image(struct image *image)
{
	free(image->bytes);
}

/* Returns the step's number. */
static size_t add_step(struct packing *packing, enum host_function function,
		       const uint64_t values[MACHINE_STEP_ARGUMENTS])
{
	struct machine_step *step = &packing->parcel.steps[packing->count];

	step->function = packing->host->functions[function];
	for (size_t i = 0; i < MACHINE_STEP_ARGUMENTS; i++) {
		step->values[i] = values[i];
		step->sources[i] = PLACE_OF(packing, steps[packing->count].values[i]);
	}
	return packing->count++;
}

#define ADD_STEP(packing, function, ...)                                                           \
	add_step(packing, function, (const uint64_t[MACHINE_STEP_ARGUMENTS]){ __VA_ARGS__ })

/* Makes an earlier step's result an argument of the latest. */
static void pass_result(struct packing *packing, size_t from, int argument)
{
	packing->parcel.steps[packing->count - 1].sources[argument] =
		PLACE_OF(packing, steps[from].result);
}

/* If an earlier step's result is not 0, the steps since are left out. */
static void skip_from(struct packing *packing, size_t from)
{
	packing->parcel.steps[from].skip =
		(packing->count - from - 1) * sizeof(struct machine_step);
}

static void add_loading(struct packing *packing, size_t image_size)
{
	size_t file = 0;

	if (image_size) {
		file = ADD_STEP(packing, HOST_SYSCALL, SYS_memfd_create, PLACE_OF(packing, soname),
				MFD_CLOEXEC);
		ADD_STEP(packing, HOST_SYSCALL, SYS_write, 0,
			 packing->place + sizeof(struct parcel), image_size);
		pass_result(packing, file, 1);
		ADD_STEP(packing, HOST_SNPRINTF, PLACE_OF(packing, path), PATH_MAX,
			 PLACE_OF(packing, path_format));
		pass_result(packing, file, 3);
	}

	/* Libraries that are loaded later announce themselves to whatever is global. */
	size_t loaded =
		ADD_STEP(packing, HOST_DLOPEN, PLACE_OF(packing, path), RTLD_NOW | RTLD_GLOBAL);
	size_t problem = ADD_STEP(packing, HOST_DLERROR, 0);

	ADD_STEP(packing, HOST_SNPRINTF, PLACE_OF(packing, problem),
		 sizeof(packing->parcel.problem), PLACE_OF(packing, problem_format));
	pass_result(packing, problem, 3);
	skip_from(packing, loaded);
	if (image_size) {
		ADD_STEP(packing, HOST_SYSCALL, SYS_close);
		pass_result(packing, file, 1);
	}
}

/* The first two steps are for a new thread alone. */
#define THREAD_STEPS 2

/*
 * A child that is forked in the middle of dlopen has a broken loader. fork takes the lock of the
 * list of streams, so that is held meanwhile. A library's constructor may take it too, so the
 * loader's own comes first.
 */
static void pack(struct packing *packing, size_t image_size)
{
	size_t self = ADD_STEP(packing, HOST_THREAD_SELF, 0);

	ADD_STEP(packing, HOST_THREAD_DETACH, 0);
	pass_result(packing, self, 0);
	ADD_STEP(packing, HOST_MUTEX_LOCK, packing->host->loader_locks);
	ADD_STEP(packing, HOST_LOCK_STREAMS, 0);

	/* Another xtrace may have come first. */
	size_t present =
		ADD_STEP(packing, HOST_DLOPEN, PLACE_OF(packing, soname), RTLD_NOW | RTLD_NOLOAD);

	add_loading(packing, image_size);
	skip_from(packing, present);
	ADD_STEP(packing, HOST_UNLOCK_STREAMS, 0);
	ADD_STEP(packing, HOST_MUTEX_UNLOCK, packing->host->loader_locks);
}

static bool await_steps(const struct packing *packing, struct error *error)
{
	const struct host *host = packing->host;
	uint64_t began = header_read_clock(CLOCK_MONOTONIC), is_done = 0;

	while (peer_read(&host->peer, PLACE_OF(packing, steps[packing->count].result), &is_done,
			 sizeof(is_done))) {
		if (is_done)
			return true;
		if (header_read_clock(CLOCK_MONOTONIC) - began > VISIT_PATIENCE)
			return error_set(error, "the loader of process %d stays locked; try later",
					 host->peer.pid);
		usleep(POLL_US);
	}
	return visit_report_gone(host, error);
}

/*
 * Loads the file at `path`, or else the image. Returns false if that could not be tried. If the
 * loader has refused, its message is left in `error`.
 */
static bool load(struct host *host, const char *path, const struct image *image,
		 struct error *error)
{
	const struct peer *peer = &host->peer;
	size_t image_size = path ? 0 : image->size, size = sizeof(struct parcel) + image_size;

	struct visit map = { host->functions[HOST_MMAP],
			     { 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			       (uint64_t)-1, 0 },
			     .request = NULL };

	if (!visit_make(host, &map, error))
		return false;
	if (map.result == (uintptr_t)MAP_FAILED)
		return error_set(error, "process %d has no memory to spare", peer->pid);

	struct packing packing = {
		.host = host,
		.place = map.result,
		.parcel = { .soname = INJECT_SONAME,
			    .path_format = MEMORY_PATH,
			    .problem_format = "%s" },
	};
	struct visit run = {
		.function = stub_address(host->stub, machine_stub_steps),
		.arguments = { PLACE_OF(&packing, steps[THREAD_STEPS]) },
		.thread_argument = PLACE_OF(&packing, steps),
		.thread_place = PLACE_OF(&packing, thread),
	};
	struct visit unmap = { .function = host->functions[HOST_SYSCALL],
			       .arguments = { SYS_munmap, packing.place, size } };
	char *problem = packing.parcel.problem;

	if (path)
		memcpy(packing.parcel.path, path, strnlen(path, PATH_MAX - 1));
	pack(&packing, image_size);
	if (!peer_write(peer, packing.place, &packing.parcel, sizeof(packing.parcel)) ||
	    !peer_write(peer, packing.place + sizeof(packing.parcel), image->bytes, image_size))
		return visit_report_gone(host, error);
	if (!visit_make(host, &run, error))
		return false;
	if (run.made_thread && (int)run.result)
		stpcpy(problem, "it cannot start another thread");
	else if (await_steps(&packing, error))
		peer_read(peer, PLACE_OF(&packing, problem), problem,
			  sizeof(packing.parcel.problem) - 1);
	else
		return false;
	if (!visit_make(host, &unmap, error))
		return false;
	error_set(error, "process %d cannot load xtrace's runtime: %s%s", peer->pid, problem,
		  strstr(problem, "GLIBC_")	    ? "; use an xtrace that is built for its glibc"
		  : strstr(problem, "No such file") ? "; mount /proc for it"
						    : "");
	return true;
}

/* To write past this limit would send the process a signal that kills. */
static bool may_write(pid_t pid, size_t size)
{
	struct procfs_text limits = procfs_read(pid, "limits");
	const char *line = strstr(limits.text, "Max file size");
	char *end, *number = line ? (char *)line + strlen("Max file size") : "";
	uint64_t limit = strtoull(number, &end, 10);

	return end == number || limit >= size;
}

static const struct peer_object *find_runtime(struct host *host)
{
	peer_refresh(&host->peer);
	return peer_library(&host->peer, INJECT_SONAME);
}

struct injected inject_find(const struct peer *peer)
{
	const struct peer_object *runtime = peer_library(peer, INJECT_SONAME);

	return (struct injected){ peer_symbol(peer, runtime, NAME_OF(ATTACH_ENTRY), NULL),
				  peer_symbol(peer, runtime, NAME_OF(ATTACH_STATUS), NULL) };
}

bool inject_runtime(struct host *host, const char *path, struct injected *injected,
		    struct error *error)
{
	const struct peer *peer = &host->peer;
	AUTO(free_image) struct image image = { 0 };
	AUTO_FREE char *as_seen = memory_format("/proc/%d/root%s", peer->pid, path);

	if (!read_image(&image, path, error))
		return false;

	/* Debuggers and profilers can make more of a file than of a copy in memory. */
	if (!find_runtime(host) && path_is_same(path, as_seen) && !load(host, path, &image, error))
		return false;
	if (!find_runtime(host) && !may_write(peer->pid, image.size))
		return error_set(error,
				 "process %d may not write a file of %zu bytes; raise that limit "
				 "with prlimit --fsize",
				 peer->pid, image.size);
	if (!find_runtime(host) && !load(host, NULL, &image, error))
		return false;

	const struct peer_object *runtime = find_runtime(host);
	AUTO_FREE char *start = memory_zeroed(image.identity_size, 1);

	if (!runtime)
		return peer_is_there(peer) ? false : visit_report_gone(host, error);
	*injected = inject_find(peer);
	if (injected->entry && peer_read(peer, runtime->start, start, image.identity_size) &&
	    memcmp(start, image.bytes, image.identity_size) == 0)
		return true;
	return error_set(error,
			 "process %d has another version of xtrace inside (%s); attach with that "
			 "one, or restart the process",
			 peer->pid, runtime->path);
}

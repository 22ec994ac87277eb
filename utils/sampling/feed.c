#include "utils/sampling/feed.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/layout.h"
#include "utils/format/stack_sample.h"

/* OpenBLAS's kernels alone take 30 KiB. The kernel's limit is just under 64. */
#define STACK_COPY_SIZE (48u << 10)
#define LARGEST_RECORD (STACK_COPY_SIZE + 128 + sizeof(struct registers))

/* Sizes of one CPU's buffer of samples. How much a user may lock varies, so several are tried. */
#define LARGEST_BUFFER ((size_t)8 << 20)
#define SMALLEST_BUFFER ((size_t)128 << 10)
#define ALL_BUFFERS ((size_t)64 << 20)
#define NEWS_SHARE 4

/* A larger buffer than holds this many nanoseconds of samples only takes longer to set up. */
#define AMPLE_CAPACITY 500000000u

#define MAX_SPARE_EVENTS 1024

/* How often a process's threads are listed, for those that began while others were opened. */
#define MAX_LISTINGS 8

#define PARANOID_FILE "/proc/sys/kernel/perf_event_paranoid"

static int open_event(const struct feed *feed, pid_t tid, int cpu, bool is_of_samples,
		      bool from_exec)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attributes),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.inherit = 1,
		.exclude_kernel = !feed->has_kernel,
		.exclude_hv = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};

	if (is_of_samples) {
		attributes.config = PERF_COUNT_SW_TASK_CLOCK;
		attributes.sample_period = feed->period;
		attributes.sample_type |=
			PERF_SAMPLE_ID | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attributes.sample_regs_user = ARCH_PERF_REGISTERS;
		attributes.sample_stack_user = STACK_COPY_SIZE;
		attributes.disabled = 1;
		attributes.enable_on_exec = from_exec;
	} else {
		attributes.mmap = attributes.mmap2 = attributes.mmap_data = 1;
		attributes.comm = attributes.comm_exec = attributes.task = 1;
		attributes.sample_id_all = 1;
	}
	return (int)syscall(SYS_perf_event_open, &attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static bool explain_refusal(int cause, struct error *error)
{
	char level[16] = "";

	file_read_start(PARANOID_FILE, level, sizeof(level) - 1);

	long paranoia = strtol(level, NULL, 10);

	if (cause == EMFILE)
		return error_set(error,
				 "each thread takes two descriptors for each CPU, and xtrace "
				 "may not open so many; raise ulimit -n");
	if (!*level && (cause == ENOSYS || cause == ENOENT))
		return error_set(error, "this kernel has no perf events");
	if (cause == EACCES && paranoia > 2)
		return error_set(error,
				 "kernel.perf_event_paranoid is %ld; set it to 2 with sysctl, or "
				 "give xtrace CAP_PERFMON",
				 paranoia);
	if (cause == EACCES)
		return error_set(error, "perf_event_open is denied; the process may be another "
					"user's or not dumpable, or a security module forbids it");
	if (cause == EPERM || cause == ENOSYS)
		return error_set(error, "perf_event_open is forbidden, probably by a seccomp "
					"filter; in Docker, add --cap-add PERFMON");
	return error_set(error, "perf_event_open failed: %s", strerror(cause));
}

/* Time in the kernel is sampled where that is allowed. */
static int open_first_event(struct feed *feed, pid_t tid, int cpu)
{
	feed->has_kernel = true;

	int fd = open_event(feed, tid, cpu, false, false);

	feed->has_kernel = fd >= 0;
	return fd >= 0 ? fd : open_event(feed, tid, cpu, false, false);
}

/* The first event of its kind and CPU owns the buffer. Returns 0 or an errno. */
static int add_event(struct feed *feed, pid_t tid, int cpu, bool is_of_samples, bool from_exec)
{
	int fd = feed->news_fds.count ? open_event(feed, tid, cpu, is_of_samples, from_exec)
				      : open_first_event(feed, tid, cpu);
	uint64_t id;

	if (fd < 0)
		return errno;
	if (is_of_samples)
		*array_add(&feed->sample_fds) = fd;
	else
		*array_add(&feed->news_fds) = fd;
	if (ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0)
		return errno;
	*map_at(&feed->origins, &id, sizeof(id)) = (uint32_t)tid;

	struct feed_buffer *buffer = array_at(&feed->buffers, 2 * (size_t)cpu + is_of_samples);

	if (buffer->page)
		return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, buffer->fd) == 0 ? 0 : errno;
	buffer->fd = fd;
	buffer->size = 1; /* to be mapped */
	return 0;
}

static void unmap_buffers(struct feed *feed)
{
	array_for_each(buffer, &feed->buffers) {
		if (buffer->page)
			munmap(buffer->page, buffer->size + (size_t)getpagesize());
		buffer->page = NULL;
	}
}

static bool holds_samples(const struct feed *feed, const struct feed_buffer *buffer)
{
	return (buffer - feed->buffers.items) % 2;
}

static bool map_buffers_of(struct feed *feed, size_t size)
{
	array_for_each(buffer, &feed->buffers) {
		if (!buffer->size)
			continue;
		buffer->size = holds_samples(feed, buffer)
				       ? size
				       : MAX(size / NEWS_SHARE, (size_t)getpagesize());

		void *page = mmap(NULL, buffer->size + (size_t)getpagesize(),
				  PROT_READ | PROT_WRITE, MAP_SHARED, buffer->fd, 0);

		if (page == MAP_FAILED)
			return false;
		buffer->page = page;
	}
	return true;
}

static bool map_buffers(struct feed *feed, struct error *error)
{
	for (size_t size = LARGEST_BUFFER; size >= SMALLEST_BUFFER; size /= 2) {
		if (size > LARGEST_BUFFER / 8 &&
		    (size * (feed->buffers.count / 2) > ALL_BUFFERS ||
		     size / 2 / LARGEST_RECORD * feed->period >= AMPLE_CAPACITY))
			continue;
		if (map_buffers_of(feed, size))
			return true;
		unmap_buffers(feed);
	}
	return error_set(error, "there is no lockable memory left for the kernel's buffers; raise "
				"ulimit -l or kernel.perf_event_mlock_kb");
}

static bool watch_thread(struct feed *feed, pid_t tid, bool from_exec, struct error *error)
{
	bool is_first = !feed->buffers.count;
	int cause = 0;

	for (int cpu = 0, cpus = (int)sysconf(_SC_NPROCESSORS_CONF); cpu < cpus && !cause; cpu++) {
		cause = add_event(feed, tid, cpu, false, from_exec);
		cause = cause ? cause : add_event(feed, tid, cpu, true, from_exec);
		cause = cause == ENODEV ? 0 : cause; /* the CPU is off */
	}
	if (cause == ESRCH && is_first)
		feed->buffers.count = 0;
	if (cause)
		return cause == ESRCH || explain_refusal(cause, error);
	return !is_first || map_buffers(feed, error);
}

bool feed_watch(struct feed *feed, pid_t pid, bool from_exec, struct error *error)
{
	AUTO_FREE char *folder = memory_format("/proc/%d/task", pid);
	size_t before = feed->tids.keys.count;

	intern_add(&feed->tids, &pid, sizeof(pid));
	if (!watch_thread(feed, pid, from_exec, error))
		return false;
	for (int i = 0; !from_exec && i < MAX_LISTINGS && feed->tids.keys.count > before; i++) {
		AUTO_FREE number_array tids = file_list_numbered(folder, "");

		before = feed->tids.keys.count;
		array_for_each(tid, &tids)
			if (intern_add_new(&feed->tids, tid, sizeof(*tid)) &&
			    !watch_thread(feed, (pid_t)*tid, false, error))
				return false;
	}
	return true;
}

void feed_close(struct feed *feed)
{
	unmap_buffers(feed);
	array_for_each(fd, &feed->sample_fds)
		close(*fd);
	array_for_each(fd, &feed->news_fds)
		close(*fd);
	array_for_each(event, &feed->spare)
		free(*event);
	free(feed->spare.items);
	free(feed->buffers.items);
	free(feed->news_fds.items);
	free(feed->sample_fds.items);
	free(feed->wrapped.items);
	map_free(&feed->origins);
	intern_free(&feed->tids);
	*feed = (struct feed){ 0 };
}

void feed_enable(const struct feed *feed, bool is_on)
{
	array_for_each(fd, &feed->sample_fds)
		ioctl(*fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

uint64_t feed_capacity(const struct feed *feed)
{
	size_t size = SMALLEST_BUFFER;

	array_for_each(buffer, &feed->buffers)
		size = MAX(size, buffer->size);
	return size / LARGEST_RECORD * feed->period;
}

/* The records, as linux/perf_event.h describes them for these attributes. */

struct stamp {
	uint32_t pid;
	uint32_t tid;
	uint64_t time;
};

struct sample_record {
	struct perf_event_header header;
	struct stamp stamp;
	uint64_t id;
	uint64_t abi; /* the rest is there only if this is not 0 */
	uint64_t registers[ARCH_REGISTERS];
	uint64_t room;
	char stack[]; /* then, unless `room` is 0, how much of it is filled */
};

struct mapping_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t address, length, offset;
	uint32_t major, minor;
	uint64_t inode, generation;
	uint32_t protection, flags;
	char path[];
};

struct name_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	char name[];
};

struct task_record {
	struct perf_event_header header;
	uint32_t pid, parent_pid, tid, parent_tid;
};

struct loss_record {
	struct perf_event_header header;
	uint64_t id, count;
};

static struct feed_event *allocate(struct feed *feed, enum feed_kind kind, size_t size)
{
	if (kind == FEED_SAMPLE && feed->spare.count)
		return feed->spare.items[--feed->spare.count];
	return memory_resize(NULL, 1,
			     sizeof(struct feed_event) +
				     (kind == FEED_SAMPLE ? STACK_COPY_SIZE : size) + 1);
}

void feed_release(struct feed *feed, struct feed_event *event)
{
	if (event->kind == FEED_SAMPLE && feed->spare.count < MAX_SPARE_EVENTS)
		*array_add(&feed->spare) = event;
	else
		free(event);
}

static struct feed_event *add(struct feed *feed, feed_events *events, enum feed_kind kind,
			      struct stamp stamp, const char *bytes, size_t size)
{
	struct feed_event *event = allocate(feed, kind, size);

	*event = (struct feed_event){
		.time = stamp.time, .kind = kind, .pid = stamp.pid, .tid = stamp.tid, .size = size
	};
	memcpy(event->bytes, bytes, size);
	event->bytes[size] = '\0';
	return *array_add(events) = event;
}

static void take_sample(struct feed *feed, const struct sample_record *record, feed_events *events)
{
	bool is_native = record->abi == PERF_SAMPLE_REGS_ABI_64;
	const uint32_t *origin = map_find(&feed->origins, &record->id, sizeof(record->id));
	uint64_t filled = 0;

	if (is_native && record->room)
		memcpy(&filled, record->stack + record->room, sizeof(filled));

	struct feed_sample *sample =
		&add(feed, events, FEED_SAMPLE, record->stamp, record->stack, filled)->sample;

	*sample = (struct feed_sample){
		.registers.known = is_native ? ALL_REGISTERS : 0,
		.origin = origin ? *origin : 0,
		.in_kernel = (record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) ==
			     PERF_RECORD_MISC_KERNEL,
	};
	if (is_native)
		arch_number_perf_registers(record->registers, sample->registers.values);
}

static void take_mapping(struct feed *feed, const struct mapping_record *record, struct stamp stamp,
			 feed_events *events)
{
	const char *path = record->path, *in_run = strstr(path, feed->run_name);
	uint32_t ring = in_run ? path_number(path_base(in_run), LAYOUT_RING) : 0;
	uint32_t log = in_run ? path_number(path_base(in_run), LAYOUT_LOG) : 0;

	if (record->protection & PROT_EXEC)
		add(feed, events, FEED_CODE, stamp, path, strlen(path))->mapping =
			(struct feed_mapping){ record->address, record->address + record->length,
					       record->offset,
					       makedev(record->major, record->minor),
					       record->inode };
	else if (ring || log)
		add(feed, events, ring ? FEED_RING : FEED_LOG, stamp, "", 0)->number = ring | log;
	else if (record->length == STACK_SIGN_SIZE && !record->inode &&
		 record->protection != (PROT_READ | PROT_WRITE))
		add(feed, events, FEED_SIGN, stamp, "", 0)->sign =
			(struct feed_sign){ record->address, record->protection };
}

static void take_news(struct feed *feed, const struct perf_event_header *header, struct stamp stamp,
		      feed_events *events)
{
	const struct name_record *name = (const void *)header;
	const struct task_record *task = (const void *)header;

	if (header->type == PERF_RECORD_MMAP2) {
		take_mapping(feed, (const void *)header, stamp, events);
	} else if (header->type == PERF_RECORD_COMM) {
		add(feed, events, header->misc & PERF_RECORD_MISC_COMM_EXEC ? FEED_EXEC : FEED_NAME,
		    (struct stamp){ name->pid, name->tid, stamp.time }, name->name,
		    strlen(name->name));
	} else if (header->type == PERF_RECORD_FORK || header->type == PERF_RECORD_EXIT) {
		struct feed_event *event =
			add(feed, events, header->type == PERF_RECORD_FORK ? FEED_FORK : FEED_EXIT,
			    (struct stamp){ task->pid, task->tid, stamp.time }, "", 0);

		event->parent.pid = task->parent_pid;
		event->parent.tid = task->parent_tid;
	} else if (header->type == PERF_RECORD_LOST) {
		add(feed, events, FEED_LOST_NEWS, stamp, "", 0);
	}
}

/* False if the record is too new. */
static bool take_record(struct feed *feed, struct feed_buffer *buffer,
			const struct perf_event_header *header, uint64_t until, feed_events *events)
{
	if (!holds_samples(feed, buffer)) {
		const struct stamp *end = (const void *)((const char *)header + header->size);

		if (end[-1].time < until)
			take_news(feed, header, end[-1], events);
		return end[-1].time < until;
	}
	if (header->type == PERF_RECORD_SAMPLE) {
		const struct sample_record *record = (const void *)header;

		if (record->stamp.time < until)
			take_sample(feed, record, events);
		return record->stamp.time < until;
	}
	if (header->type == PERF_RECORD_LOST)
		feed->lost += ((const struct loss_record *)header)->count;
	feed->was_throttled |= header->type == PERF_RECORD_THROTTLE;
	return true;
}

static const struct perf_event_header *
record_at(struct feed *feed, const struct feed_buffer *buffer, uint64_t position)
{
	const char *data = (const char *)buffer->page + getpagesize();
	size_t start = position & (buffer->size - 1), first_part = buffer->size - start;
	const struct perf_event_header *header = (const void *)(data + start);

	if (header->size <= first_part)
		return header;
	feed->wrapped.count = 0;
	array_append(&feed->wrapped, header, first_part);
	array_append(&feed->wrapped, data, header->size - first_part);
	return (const void *)feed->wrapped.items;
}

static void read_buffer(struct feed *feed, struct feed_buffer *buffer, uint64_t until,
			feed_events *events)
{
	uint64_t head = __atomic_load_n(&buffer->page->data_head, __ATOMIC_ACQUIRE);
	uint64_t at = buffer->page->data_tail;

	if (head != at && holds_samples(feed, buffer))
		buffer->was_full = head - at > buffer->size - LARGEST_RECORD;
	while (at < head) {
		const struct perf_event_header *header = record_at(feed, buffer, at);

		if (!take_record(feed, buffer, header, until, events))
			break;
		at += header->size;
	}
	__atomic_store_n(&buffer->page->data_tail, at, __ATOMIC_RELEASE);
}

static int compare_events(const void *left, const void *right)
{
	return ORDER((*(struct feed_event *const *)left)->time,
		     (*(struct feed_event *const *)right)->time);
}

void feed_read(struct feed *feed, uint64_t until, feed_events *events)
{
	size_t first = events->count;

	array_for_each(buffer, &feed->buffers)
		if (buffer->page)
			read_buffer(feed, buffer, until, events);
	if (events->count > first)
		qsort(events->items + first, events->count - first, array_item_size(events),
		      compare_events);
}

bool feed_may_have_lost(const struct feed *feed)
{
	array_for_each(buffer, &feed->buffers)
		if (buffer->was_full)
			return true;
	return false;
}

#include "utils/record/perf.h"

#include <errno.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/layout.h"

/* Sizes of one CPU's buffer. Any user may lock the usual one, unless other tools have done so. */
#define LARGEST_BUFFER ((size_t)2 << 20)
#define USUAL_BUFFER ((size_t)512 << 10)
#define SMALLEST_BUFFER ((size_t)64 << 10)
#define ALL_BUFFERS ((size_t)8 << 20)

/* With less room than this, the kernel may have dropped a record. */
#define MARGIN (PATH_MAX + 256)

/* What ends every record. */
struct sample_id {
	uint32_t pid;
	uint32_t tid;
	uint64_t time;
};

/* Before Linux 4.17, a preemption looks like any other switch. */
static bool kernel_tells_preemptions(void)
{
	struct utsname host = { 0 };
	char *end;

	uname(&host);

	long major = strtol(host.release, &end, 10);

	return major > 4 || (major == 4 && *end == '.' && strtol(end + 1, NULL, 10) >= 17);
}

static int open_event(pid_t pid, int cpu)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attributes),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.inherit = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.comm = 1,
		.task = 1,
		.mmap_data = 1,
		.sample_id_all = 1,
		.comm_exec = 1,
		.use_clockid = 1,
		.context_switch = 1,
		.clockid = CLOCK_MONOTONIC,
	};

	return (int)syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static size_t mapped_size(const struct perf *perf)
{
	return perf->size + (size_t)getpagesize();
}

void perf_close(struct perf *perf)
{
	array_for_each(buffer, &perf->buffers)
		munmap(*buffer, mapped_size(perf));
	free(perf->buffers.items);
	*perf = (struct perf){ 0 };
}

enum outcome {
	OPENED,
	REFUSED,
	TOO_LARGE
};

/* A mapping keeps its event alive, so that many CPUs take no descriptors. */
static enum outcome open_buffers(struct perf *perf, pid_t pid, int cpus)
{
	for (int cpu = 0; cpu < cpus; cpu++) {
		int fd = open_event(pid, cpu);

		if (fd < 0 && errno == ENODEV)
			continue;
		if (fd < 0)
			return REFUSED;

		void *buffer =
			mmap(NULL, mapped_size(perf), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

		close(fd);
		if (buffer == MAP_FAILED)
			return TOO_LARGE;
		*array_add(&perf->buffers) = buffer;
	}
	return perf->buffers.count ? OPENED : REFUSED;
}

bool perf_open(struct perf *perf, pid_t pid, const char *run_folder)
{
	int cpus = (int)sysconf(_SC_NPROCESSORS_CONF);
	enum outcome outcome = kernel_tells_preemptions() ? TOO_LARGE : REFUSED;
	size_t size = LARGEST_BUFFER;

	while (size > USUAL_BUFFER && size * (size_t)cpus > ALL_BUFFERS)
		size /= 2;
	for (; outcome == TOO_LARGE && size >= SMALLEST_BUFFER; size /= 2) {
		perf->size = size;
		perf->run_name = path_base(run_folder);
		outcome = open_buffers(perf, pid, cpus);
		if (outcome != OPENED)
			perf_close(perf);
	}
	return outcome == OPENED;
}

/* False for a record that says nothing of the kind. */
static bool find_kind(struct perf_event_header header, enum switch_entry_kind *kind)
{
	*kind = header.type == PERF_RECORD_EXIT ? SWITCH_ENTRY_GONE : SWITCH_ENTRY_RUNS;
	if (header.type == PERF_RECORD_SWITCH && header.misc & PERF_RECORD_MISC_SWITCH_OUT)
		*kind = header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? SWITCH_ENTRY_PREEMPTED
									  : SWITCH_ENTRY_BLOCKED;
	return header.type == PERF_RECORD_SWITCH || header.type == PERF_RECORD_EXIT ||
	       (header.type == PERF_RECORD_COMM && header.misc & PERF_RECORD_MISC_COMM_EXEC);
}

/* A record may wrap around the buffer's end, but only between its words. */
static void copy_out(const struct perf *perf, const char *data, uint64_t from, void *to,
		     size_t size)
{
	for (size_t done = 0; done < size; done += 8)
		memcpy((char *)to + done, data + ((from + done) & (perf->size - 1)), 8);
}

/* What follows the header of a PERF_RECORD_MMAP. */
struct mapping {
	uint32_t pid;
	uint32_t tid;
	uint64_t address;
	uint64_t length;
	uint64_t offset;
	char path[PATH_MAX + 2 * sizeof(struct sample_id)];
};

/* A thread maps its own ring, and so shows which number it has, whatever tid it knows itself by. */
static void read_mapping(const struct perf *perf, const char *data, uint64_t from, size_t size,
			 struct perf_batch *batch)
{
	struct mapping mapping;

	if (size <= offsetof(struct mapping, path) || size >= sizeof(mapping))
		return;
	copy_out(perf, data, from, &mapping, size);
	((char *)&mapping)[size] = '\0';

	const char *folder = strstr(mapping.path, perf->run_name);
	uint32_t thread = folder ? path_number(path_base(folder), LAYOUT_RING) : 0;

	if (thread)
		*array_add(&batch->owners) = (struct switch_owner){ thread, mapping.tid };
}

/*
 * The kernel tells of a loss only with the next record that fits, and there may be none. So any
 * buffer that has been nearly full counts as one.
 */
static void read_buffer(const struct perf *perf, struct perf_event_mmap_page *buffer,
			struct perf_batch *batch)
{
	const char *data = (const char *)buffer + getpagesize();
	uint64_t head = __atomic_load_n(&buffer->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = buffer->data_tail;
	struct perf_event_header header;
	struct sample_id id = { .time = 1 };
	enum switch_entry_kind kind;

	for (uint64_t at = tail; at < head; at += MAX(header.size, sizeof(header))) {
		copy_out(perf, data, at, &header, sizeof(header));
		if (header.type == PERF_RECORD_MMAP)
			read_mapping(perf, data, at + sizeof(header), header.size - sizeof(header),
				     batch);
		if (!find_kind(header, &kind))
			continue;
		copy_out(perf, data, at + header.size - sizeof(id), &id, sizeof(id));
		*array_add(&batch->entries) = (struct switch_entry){ id.time, id.tid, kind };
	}
	__atomic_store_n(&buffer->data_tail, head, __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&buffer->data_head, __ATOMIC_SEQ_CST) - tail > perf->size - MARGIN)
		batch->lost_from = batch->lost_from ? MIN(batch->lost_from, id.time) : id.time;
	batch->is_large |= head - tail > perf->size / 64;
}

void perf_read(struct perf *perf, struct perf_batch *batch)
{
	batch->entries.count = batch->owners.count = 0;
	batch->lost_from = 0;
	batch->is_large = false;
	array_for_each(buffer, &perf->buffers)
		read_buffer(perf, *buffer, batch);
}

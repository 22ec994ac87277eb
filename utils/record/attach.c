#include "utils/record/attach.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/attach.h"
#include "utils/format/scope.h"
#include "utils/record/background.h"
#include "utils/record/confinement.h"
#include "utils/record/family.h"
#include "utils/record/visit.h"

#define POLL_US 500
#define WATCH_NS 10000000u

/* How long a queued call may wait before the thread is visited again, as it may have blocked. */
#define QUEUED_NS 20000000u
#define LATER_NS 2000000u

/* How long a Python that is loaded but not running is given to start. */
#define START_NS 2000000000u

static atomic_bool is_told_to_stop;

static uint64_t now(void)
{
	return header_read_clock(CLOCK_MONOTONIC);
}

static bool is_to_stop(const struct attach *attach)
{
	return is_told_to_stop || (attach->control->paused & PAUSE_FOR_GOOD);
}

static bool enter(const struct attach *attach, pid_t pid, struct host *host,
		  struct injected *injected, struct error *error)
{
	return host_open(host, pid, error) &&
	       (attach->options->ignore_seccomp || confinement_check(&host->peer, error)) &&
	       inject_runtime(host, attach->install->runtime, injected, error);
}

bool attach_prepare(struct attach *attach, const struct record_options *options,
		    const struct install *install, struct error *error)
{
	attach->options = options;
	attach->install = install;

	/* A thread that xtrace has borrowed would stay stopped for as long as xtrace is. */
	signal(SIGTSTP, SIG_IGN);
	signal(SIGTTOU, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return enter(attach, (pid_t)MIN(options->pid, INT_MAX), &attach->host, &attach->injected,
		     error);
}

/* The runtime will ask these questions with the GIL held, so have the answers ready. */
static void prepare_answers(const struct attach *attach, const struct peer *peer)
{
	const struct peer_object *python = peer_exporter(peer, "Py_GetVersion");
	uint64_t headers = peer_auxiliary(peer, AT_PHDR);

	array_for_each(object, &peer->objects) {
		AUTO_FREE char *path = memory_format("/proc/%d/root%s", peer->pid, object->path);
		struct patch_subject binary = { object->path,
						object == peer_object_at(peer, headers),
						object == python, object->soname };
		const char roles[] = { binary.is_executable ? 'x' : '-',
				       binary.is_interpreter ? 'i' : '-', '\0' };

		if (is_to_stop(attach) || strcmp(object->soname, INJECT_SONAME) == 0 ||
		    object->start == peer_auxiliary(peer, AT_BASE))
			continue;
		if (patch_is_wanted(attach->control, &binary))
			broker_prepare(attach->broker, path, "patch", object->path, roles);
		if (python && !attach->options->no_libcall &&
		    (peer_mentions(peer, object, "Py") || peer_mentions(peer, object, "_Py")))
			broker_prepare(attach->broker, path, "callables", object->path, roles + 1);
	}
}

static bool report_outcome(const struct attach *attach, pid_t pid, struct attach_status *status,
			   struct error *error)
{
	status->problem[sizeof(status->problem) - 1] = '\0';
	return !status->problem[0] ||
	       error_set(error, "cannot record process %d: %s%s", pid, status->problem,
			 strcmp(status->problem, ATTACH_OUT_OF_REACH) == 0 &&
					 !broker_is_in_network_of(attach->broker, pid)
				 ? ", as it is in another network namespace; run xtrace in that "
				   "one (docker run --network container:NAME), or give it "
				   "CAP_SYS_ADMIN"
				 : "");
}

/* As a child that has been born since the recording began. */
static bool is_in_recording(const struct attach *attach, const struct peer *peer)
{
	return peer_maps_file(peer, path_base(attach->run_folder));
}

static bool begin(struct attach *attach, struct host *host, const struct injected *injected,
		  struct error *error)
{
	struct attach_request request = { .token = attach->header->first.monotonic,
					  .key = attach->broker->key };
	struct visit visit = { .function = injected->entry, .request = &request };
	pid_t pid = host->peer.pid;
	struct attach_status status;
	uint32_t slices = 0;

	memcpy(request.folder, attach->run_folder, strnlen(attach->run_folder, PATH_MAX - 1));
	if (is_in_recording(attach, &host->peer))
		return true;
	if (!ledger_admit(&attach->ledger, &host->peer, injected->status))
		return error_set(
			error,
			"process %d has numbered its functions in a recording of its own, so it "
			"can be recorded only alone",
			pid);
	prepare_answers(attach, &host->peer);

	/* A busy process may reach --max-size before it has told of its beginning. */
	for (uint64_t began = now(), next_visit = 0; !is_told_to_stop; usleep(POLL_US)) {
		if (!peer_read(&host->peer, injected->status, &status, sizeof(status)))
			return visit_report_gone(host, error);
		if (status.finished == request.token)
			return report_outcome(attach, pid, &status, error);
		if (attach->control->analyses || status.slices != slices)
			began = now();
		if (status.slices != slices && next_visit != UINT64_MAX)
			next_visit = MIN(next_visit, now() + LATER_NS);
		slices = status.slices;
		if (now() - began > VISIT_PATIENCE)
			return error_set(
				error,
				"for %u s, process %d has not let go of the GIL or come back to "
				"Python code; xtrace stacks shows what it is doing",
				(unsigned)(VISIT_PATIENCE / 1000000000), pid);
		if (now() < next_visit)
			continue;
		request.awaits_interpreter = now() - began < START_NS;
		if (!visit_make(host, &visit, error))
			return false;

		enum attach_answer answer = (enum attach_answer)(uint32_t)visit.result;

		visit.wants_main_thread |= answer == ATTACH_WANTS_MAIN_THREAD;
		next_visit = answer == ATTACH_TAKEN    ? UINT64_MAX
			     : answer == ATTACH_QUEUED ? now() + QUEUED_NS
						       : now() + LATER_NS;
	}
	return error_set(error, "stopped before process %d was being recorded", pid);
}

/* A child that is executing a program just now gets another try. One that has ended is no loss. */
static bool begin_child(struct attach *attach, pid_t pid)
{
	struct injected injected;
	struct error error;
	bool has_begun = false, was_replaced = true;

	for (int tries = 0; !has_begun && was_replaced && tries < 3; tries++) {
		struct host host;

		has_begun = enter(attach, pid, &host, &injected, &error) &&
			    begin(attach, &host, &injected, &error);
		was_replaced = host.peer.pid && !peer_is_there(&host.peer);
		peer_close(&host.peer);
	}
	if (!has_begun && family_is_alive(pid))
		*array_add(&attach->left_out) =
			memory_format("a child is left out: %s", error.text);
	return has_begun;
}

/* Each generation is listed once its parents are recorded, so that no child is born unseen. */
static size_t begin_descendants(struct attach *attach, number_array generation)
{
	size_t count = 0;

	while (generation.count) {
		number_array parents = generation;

		array_for_each(pid, &parents)
			count += begin_child(attach, (pid_t)*pid);
		generation = family_children(parents.items, parents.count);
		free(parents.items);
	}
	free(generation.items);
	return count;
}

/* Has the kernel mark control->attendant when the calling thread ends, however it does. */
static void attend(struct control *control)
{
	static struct robust_list_head head;
	static struct robust_list entry = { &head.list };

	head = (struct robust_list_head){ { &entry },
					  (char *)&control->attendant - (char *)&entry,
					  NULL };
	control->attendant = (uint32_t)syscall(SYS_gettid);
	syscall(SYS_set_robust_list, &head, sizeof(head));
}

static void number_above_family(struct attach *attach)
{
	AUTO_FREE number_array family = family_of(attach->host.peer.pid);
	struct peer peer;
	struct error unused;

	array_for_each(pid, &family) {
		if (peer_open(&peer, (pid_t)*pid, &unused))
			ledger_note(&attach->ledger, &peer, inject_find(&peer).status);
		peer_close(&peer);
	}
	attach->control->functions = attach->ledger.functions;
	attach->control->modules = attach->ledger.modules;
}

static void record(struct attach *attach)
{
	const struct record_options *options = attach->options;
	pid_t pid = attach->host.peer.pid;

	number_above_family(attach);
	attach->has_begun = begin(attach, &attach->host, &attach->injected, &attach->error);
	if (!attach->has_begun)
		return;

	number_array children = family_children(&(uint32_t){ (uint32_t)pid }, 1);
	size_t count = options->children ? begin_descendants(attach, children) : children.count;

	if (!options->children)
		free(children.items);
	if (options->on_attached)
		options->on_attached(options, count);
	for (uint64_t began = now(), passed = 0;
	     (!options->duration || passed < options->duration) && !is_to_stop(attach) &&
	     !in_process_has_ended(attach->watched, attach->control);
	     passed = now() - began)
		usleep((useconds_t)(MIN(options->duration - passed - 1, WATCH_NS) / 1000));
}

static void end(struct attach *attach)
{
	attach->ended_at = header_read_ticks(attach->header);
	control_pause(attach->control, PAUSE_ENDED, attach->ended_at);
	attach->control->doorbell++;
	syscall(SYS_futex, &attach->control->doorbell, FUTEX_WAKE, 1);
}

static void *run(void *argument)
{
	struct attach *attach = argument;

	attend(attach->control);
	record(attach);
	end(attach);
	return NULL;
}

static void on_signal(int number UNUSED)
{
	is_told_to_stop = true;
}

void attach_start(struct attach *attach)
{
	/* A second signal kills xtrace, which the process survives too. */
	const struct sigaction action = { .sa_handler = on_signal,
					  .sa_flags = (int)(SA_RESTART | SA_RESETHAND) };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
		sigaction(SIGHUP, &action, NULL);
	attach->has_thread = background_start(&attach->thread, run, attach);
	if (!attach->has_thread) {
		error_set(&attach->error, "cannot start a thread");
		end(attach);
	}
}

bool attach_finish(struct attach *attach, struct header *header, struct error *error)
{
	if (attach->has_thread)
		pthread_join(attach->thread, NULL);
	array_for_each(reason, &attach->left_out) {
		header_add_gap(header, attach->host.peer.pid, *reason);
		attach->control->gaps++;
	}
	*error = attach->error;
	return attach->has_begun;
}

void attach_free(struct attach *attach)
{
	peer_close(&attach->host.peer);
	array_for_each(reason, &attach->left_out)
		free((char *)*reason);
	free(attach->left_out.items);
	ledger_free(&attach->ledger);
}

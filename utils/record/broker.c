#include "utils/record/broker.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/checksum.h"
#include "utils/format/helper.h"
#include "utils/format/layout.h"
#include "utils/record/background.h"
#include "utils/record/freezer.h"
#include "utils/record/network.h"

#define LONGEST_FREEZE_MS 5000

struct ready_answer {
	struct ready_answer *next;
	uint64_t question;
	int fd;
};

/* One run of the helper. It has a thread of its own, which may outlast the broker. */
struct errand {
	struct broker_key key;
	int client;
	pid_t helper;
};

static bool make_key(struct broker_key *key, int folder)
{
	uint8_t random[(offsetof(struct broker_key, end) - sizeof(key->device)) / 2];
	struct stat status = { 0 };
	char text[sizeof(*key)];

	/* On overlayfs, a file's device may differ from its folder's. */
	AUTO_CLOSE int probe = openat(folder, LAYOUT_CONTROL, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	if (probe < 0 || fstat(probe, &status) != 0 ||
	    getrandom(random, sizeof(random), 0) != sizeof(random))
		return false;

	char *digits = text + sprintf(text, "%016" PRIx64, (uint64_t)status.st_dev);

	for (size_t i = 0; i < sizeof(random); i++)
		digits += sprintf(digits, "%02x", random[i]);
	memcpy(key, text, sizeof(*key));
	return true;
}

void broker_open(struct broker *broker, const char *run_folder, const struct install *install,
		 pid_t pid)
{
	struct sockaddr_un address;

	*broker = (struct broker){
		.install = install,
		.run_name = path_base(run_folder),
		.socket = -1,
		.folder = open(run_folder, O_PATH | O_DIRECTORY | O_CLOEXEC),
	};
	if (!make_key(&broker->key, broker->folder))
		return;

	socklen_t size = broker_address(&address, &broker->key);

	broker->socket = pid ? network_socket_beside(pid) : -1;
	broker->network = broker->socket >= 0 ? pid : getpid();
	if (broker->socket < 0)
		broker->socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (broker->socket >= 0 && bind(broker->socket, (struct sockaddr *)&address, size) != 0) {
		close(broker->socket);
		broker->socket = -1;
	}
}

bool broker_is_in_network_of(const struct broker *broker, pid_t pid)
{
	return network_is_shared(broker->network, pid);
}

/* Sends `fd` too, unless it is negative. */
static void reply(const struct broker_key *key, int client, int result, int fd)
{
	struct broker_reply answer = { .result = result };
	struct broker_message message;

	memcpy(answer.countersign, key->countersign, sizeof(answer.countersign));
	broker_pack(&message, &answer, sizeof(answer), &fd, fd >= 0);
	sendmsg(client, &message.header, MSG_NOSIGNAL | MSG_DONTWAIT);
}

/* The folder is held by its descriptor, so a later recording may move it. Sets errno. */
static int open_file(const struct broker *broker, const struct broker_request *request)
{
	int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW | (request->creates ? O_CREAT : 0);
	char name[32] = LAYOUT_CONTROL;

	if (request->service == BROKER_RUNTIME)
		return open(broker->install->runtime, O_RDONLY | O_CLOEXEC);
	if (request->service != BROKER_CONTROL)
		snprintf(name, sizeof(name), "%u%s", request->number,
			 broker_suffix(request->service));

	int fd = openat(broker->folder, name, flags, 0600);
	int error = fd >= 0 && request->size ? posix_fallocate(fd, 0, request->size) : 0;

	if (!error)
		return fd;
	close(fd);
	errno = error;
	return -1;
}

static void *wait_for_helper(void *argument)
{
	struct errand *errand = argument;
	int status;

	if (waitpid(errand->helper, &status, 0) < 0)
		status = -errno;
	reply(&errand->key, errand->client, status, -1);
	close(errand->client);
	free(errand);
	return NULL;
}

/* Returns an errno, or 0. */
static int spawn_helper(const struct install *install, struct broker_helper_request *request,
			char *copy, const int given[HELPER_FILES], pid_t *pid)
{
	char *words[] = { install->helper,
			  request->command,
			  request->path,
			  request->roles[0] ? request->roles : NULL,
			  copy,
			  NULL };
	char *environment[] = { install->libraries, NULL };
	posix_spawn_file_actions_t actions;
	int files[HELPER_FILES];

	posix_spawn_file_actions_init(&actions);

	/* Copies come first, as one file may have the number that another is to get. */
	for (int i = 0; i < HELPER_FILES; i++) {
		files[i] = fcntl(given[i], F_DUPFD_CLOEXEC, HELPER_FILES);
		posix_spawn_file_actions_adddup2(&actions, files[i], i);
	}

	int error = posix_spawn(pid, words[0], &actions, NULL, words, environment);

	for (int i = 0; i < HELPER_FILES; i++)
		close(files[i]);
	posix_spawn_file_actions_destroy(&actions);
	return error;
}

/* Returns the file that the helper will answer in, or -errno. */
static int start_helper(const struct broker *broker, struct broker_helper_request *request,
			int binary, char *copy, pid_t *helper)
{
	int answer = memfd_create("xtrace-answer", MFD_CLOEXEC);
	AUTO_CLOSE int control =
		open_file(broker, &(struct broker_request){ .service = BROKER_CONTROL });
	const int files[HELPER_FILES] = { [HELPER_BINARY] = binary,
					  [HELPER_ANSWER] = answer,
					  [HELPER_ERRORS] = answer,
					  [HELPER_CONTROL] = control };
	int error = answer < 0 || control < 0
			    ? errno
			    : spawn_helper(broker->install, request, copy, files, helper);

	if (error)
		close(answer);
	return error ? -error : answer;
}

static bool is_for_table(const char *command)
{
	return strcmp(command, "callables") == 0;
}

/* A checksum of all that an answer depends on. */
static uint64_t identify(const struct broker_helper_request *request, int binary)
{
	const char *const words[] = { request->command, request->roles,
				      is_for_table(request->command) ? "" : request->path };
	struct stat status = { 0 };

	fstat(binary, &status);

	uint64_t sum = checksum(1, (const uint64_t[]){ status.st_dev, status.st_ino }, 2);

	for (size_t i = 0; i < COUNT_OF(words); i++)
		sum = checksum_bytes(sum, words[i], strlen(words[i]) + 1);
	return sum;
}

static const struct ready_answer *find_ready(const struct broker *broker, uint64_t question)
{
	const struct ready_answer *ready = broker->answers;

	while (ready && ready->question != question)
		ready = ready->next;
	return ready;
}

void broker_prepare(struct broker *broker, const char *file, const char *command, const char *path,
		    const char *roles)
{
	AUTO_CLOSE int binary = file_open(file, O_RDONLY);
	struct broker_helper_request request = { 0 };

	snprintf(request.command, sizeof(request.command), "%s", command);
	snprintf(request.roles, sizeof(request.roles), "%s", roles);
	snprintf(request.path, sizeof(request.path), "%s", path);

	uint64_t question = identify(&request, binary);

	if (binary < 0 || find_ready(broker, question))
		return;

	/* The helper caches a plan by itself, but a table only where it is told to. */
	AUTO_FREE char *copy = broker->install->cache && is_for_table(command)
				       ? memory_format("%s/%016" PRIx64 ".callables",
						       broker->install->cache, question)
				       : NULL;
	pid_t helper = 0;
	int answer = start_helper(broker, &request, binary, copy, &helper), status = -1;

	if (answer < 0)
		return;
	if (waitpid(helper, &status, 0) < 0 || status) {
		close(answer);
		return;
	}

	struct ready_answer *ready = memory_zeroed(1, sizeof(*ready));

	*ready = (struct ready_answer){ broker->answers, question, answer };
	broker->answers = ready;
}

/* Analysis may take seconds, and other processes must not wait for their files meanwhile. */
static void run_helper(const struct broker *broker, struct broker_helper_request *request,
		       int client, int binary)
{
	request->command[sizeof(request->command) - 1] = '\0';
	request->roles[sizeof(request->roles) - 1] = '\0';
	request->path[sizeof(request->path) - 1] = '\0';

	const struct ready_answer *ready = find_ready(broker, identify(request, binary));

	if (ready) {
		reply(&broker->key, client, 0, ready->fd);
		reply(&broker->key, client, 0, -1);
		return;
	}

	pid_t helper = 0;
	int answer = start_helper(broker, request, binary, NULL, &helper);

	reply(&broker->key, client, MIN(answer, 0), answer);
	if (answer < 0)
		return;
	close(answer);

	struct errand *errand = memory_zeroed(1, sizeof(*errand));
	pthread_t waiter;

	*errand = (struct errand){ broker->key, fcntl(client, F_DUPFD_CLOEXEC, 0), helper };
	if (pthread_create(&waiter, NULL, wait_for_helper, errand) == 0)
		pthread_detach(waiter);
	else
		wait_for_helper(errand);
}

static void freeze(const struct broker *broker, int client, pid_t caller)
{
	AUTO(freezer_thaw) struct freezer freezer = { 0 };
	AUTO_CLOSE int list = memfd_create("xtrace-threads", MFD_CLOEXEC);
	struct ucred peer = { 0 };

	getsockopt(client, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });

	int result = freezer_freeze(&freezer, peer.pid, caller, broker->run_name);
	size_t size = freezer.places.count * sizeof(*freezer.places.items);

	if (result == 0 && !file_write(list, freezer.places.items, size))
		result = -errno;
	reply(&broker->key, client, result, size && result == 0 ? list : -1);
	if (result == 0)
		poll(&(struct pollfd){ client, POLLIN, 0 }, 1, LONGEST_FREEZE_MS);
}

static void serve(const struct broker *broker, struct broker_helper_request *whole,
		  const int files[BROKER_MAX_FILES])
{
	if (whole->request.service == BROKER_HELPER && files[1] >= 0) {
		run_helper(broker, whole, files[0], files[1]);
	} else if (whole->request.service == BROKER_FREEZE) {
		freeze(broker, files[0], (pid_t)whole->request.number);
	} else if (whole->request.service < BROKER_HELPER) {
		AUTO_CLOSE int fd = open_file(broker, &whole->request);

		reply(&broker->key, files[0], fd < 0 ? -errno : 0, fd);
	}
}

static void *serve_all(void *argument)
{
	const struct broker *broker = argument;

	while (__atomic_load_n(&broker->is_serving, __ATOMIC_ACQUIRE)) {
		struct broker_helper_request whole = { 0 };
		struct broker_message message;
		int files[BROKER_MAX_FILES];

		broker_expect(&message, &whole, sizeof(whole));
		if (recvmsg(broker->socket, &message.header, MSG_CMSG_CLOEXEC) < 0) {
			if (errno == EINTR)
				continue;
			break;
		}
		broker_unpack(&message, files);
		if (broker_secrets_match(whole.request.password, broker->key.password))
			serve(broker, &whole, files);
		for (int i = 0; i < BROKER_MAX_FILES; i++)
			close(files[i]);
	}
	return NULL;
}

void broker_start(struct broker *broker)
{
	broker->is_serving = broker->socket >= 0;
	if (broker->is_serving && !background_start(&broker->thread, serve_all, broker)) {
		broker->is_serving = false;
		close(broker->socket);
		broker->socket = -1;
	}
}

void broker_close(struct broker *broker)
{
	if (__atomic_exchange_n(&broker->is_serving, false, __ATOMIC_RELEASE)) {
		shutdown(broker->socket, SHUT_RDWR);
		pthread_join(broker->thread, NULL);
	}
	if (broker->install) {
		close(broker->socket);
		close(broker->folder);
	}
	for (struct ready_answer *ready; (ready = broker->answers); free(ready)) {
		broker->answers = ready->next;
		close(ready->fd);
	}
	broker->install = NULL;
}

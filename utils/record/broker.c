#include "utils/record/broker.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/helper.h"
#include "utils/format/layout.h"
#include "utils/record/background.h"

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

void broker_open(struct broker *broker, const char *run_folder, const struct install *install)
{
	struct sockaddr_un address;

	*broker = (struct broker){
		.install = install,
		.socket = -1,
		.folder = open(run_folder, O_PATH | O_DIRECTORY | O_CLOEXEC),
	};
	if (!make_key(&broker->key, broker->folder))
		return;

	socklen_t size = broker_address(&address, &broker->key);

	broker->socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (broker->socket >= 0 && bind(broker->socket, (struct sockaddr *)&address, size) != 0) {
		close(broker->socket);
		broker->socket = -1;
	}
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
			const int given[HELPER_FILES], pid_t *pid)
{
	char *words[] = { install->helper, request->command, request->path,
			  request->roles[0] ? request->roles : NULL, NULL };
	char *environment[] = { install->libraries, NULL };
	posix_spawn_file_actions_t actions;
	int files[HELPER_FILES];

	request->command[sizeof(request->command) - 1] = '\0';
	request->roles[sizeof(request->roles) - 1] = '\0';
	request->path[sizeof(request->path) - 1] = '\0';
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

/* Analysis may take seconds, and other processes must not wait for their files meanwhile. */
static void run_helper(const struct broker *broker, struct broker_helper_request *request,
		       int client, int binary)
{
	int answer = memfd_create("xtrace-answer", MFD_CLOEXEC);
	int control = open_file(broker, &(struct broker_request){ .service = BROKER_CONTROL });
	const int files[HELPER_FILES] = { [HELPER_BINARY] = binary,
					  [HELPER_ANSWER] = answer,
					  [HELPER_ERRORS] = answer,
					  [HELPER_CONTROL] = control };
	pid_t helper;
	int error = answer < 0 || control < 0
			    ? errno
			    : spawn_helper(broker->install, request, files, &helper);

	reply(&broker->key, client, -error, error ? -1 : answer);
	close(control);
	close(answer);
	if (error)
		return;

	struct errand *errand = memory_zeroed(1, sizeof(*errand));
	pthread_t waiter;

	*errand = (struct errand){ broker->key, fcntl(client, F_DUPFD_CLOEXEC, 0), helper };
	if (pthread_create(&waiter, NULL, wait_for_helper, errand) == 0)
		pthread_detach(waiter);
	else
		wait_for_helper(errand);
}

static void serve(const struct broker *broker, struct broker_helper_request *whole,
		  const int files[BROKER_MAX_FILES])
{
	if (whole->request.service == BROKER_HELPER && files[1] >= 0) {
		run_helper(broker, whole, files[0], files[1]);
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
	broker->install = NULL;
}

#include "utils/record/group_signal_probe.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/record/procfs.h"

#define POLL_MILLISECONDS 50

/* Any other request is the number of a signal. */
enum {
	REQUEST_WATCH = -1,
	REQUEST_REST = -2
};

static void close_all_but(int kept)
{
	AUTO_FREE number_array fds = file_list_numbered("/proc/self/fd", "");

	*array_add(&fds) = STDIN_FILENO; /* the list has no number 0 */
	array_for_each(fd, &fds)
		if ((int)*fd != kept)
			close((int)*fd);
}

/*
 * With xtrace's name, the probe would match `pkill xtrace` too, and that signal would be mistaken
 * for one to the group.
 */
static void change_name(void)
{
	AUTO_CLOSE int fd = open("/proc/self/cmdline", O_RDONLY);
	char buffer[4096];
	size_t size = 0;

	prctl(PR_SET_NAME, "group-witness");
	for (ssize_t length; fd >= 0 && (length = read(fd, buffer, sizeof(buffer))) > 0;)
		size += (size_t)length;

	/*
	 * Blanks the command line, which starts at program_invocation_name. Without AT_BASE, the
	 * dynamic loader was run as the program. Its own arguments then come first, and blanking
	 * `size` bytes from our name would run past the end.
	 */
	if (getauxval(AT_BASE))
		memset(program_invocation_name, 0, size);
}

static bool take_signal(int number)
{
	sigset_t only;

	sigemptyset(&only);
	sigaddset(&only, number);
	return sigtimedwait(&only, NULL, &(struct timespec){ 0 }) == number;
}

static bool has_message(int channel)
{
	return poll(&(struct pollfd){ channel, POLLIN, 0 }, 1, POLL_MILLISECONDS) != 0;
}

static _Noreturn void serve(int channel, pid_t parent, pid_t program)
{
	pid_t number = procfs_pid(program);
	bool watching = false;

	close_all_but(channel);
	change_name();
	for (int request;;) {
		while (watching && !has_message(channel))
			if (!procfs_is_stopped(number) && getppid() == parent)
				kill(parent, SIGCONT);
		if (read(channel, &request, sizeof(request)) != sizeof(request))
			_exit(0);
		if (request < 0)
			watching = request == REQUEST_WATCH;

		bool saw = request > 0 && take_signal(request);

		send(channel, &saw, sizeof(saw), MSG_NOSIGNAL);
	}
}

void group_signal_probe_start(struct group_signal_probe *probe, pid_t program)
{
	pid_t parent = getpid();
	int ends[2];

	*probe = (struct group_signal_probe){ 0 };
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
		return;

	/* The channel must not take the number of a standard stream that is closed. */
	int channel = fcntl(ends[0], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	pid_t pid = channel < 0 ? -1 : fork();

	if (pid == 0)
		serve(ends[1], parent, program);
	close(ends[0]);
	close(ends[1]);
	if (pid > 0)
		*probe = (struct group_signal_probe){ pid, channel };
	else if (channel >= 0)
		close(channel);
}

void group_signal_probe_end(struct group_signal_probe *probe)
{
	if (!probe->pid)
		return;
	kill(probe->pid, SIGKILL);
	waitpid(probe->pid, NULL, 0);
	close(probe->channel);
	probe->pid = 0;
}

static bool ask(const struct group_signal_probe *probe, int request)
{
	bool answer = false;

	if (!probe->pid || send(probe->channel, &request, sizeof(request), MSG_NOSIGNAL) < 0)
		return false;

	/* If the group was stopped and only xtrace was continued, the probe is still stopped. */
	while (!has_message(probe->channel)) {
		siginfo_t info = { 0 };

		if (waitid(P_PID, (id_t)probe->pid, &info, WSTOPPED | WNOHANG) == 0 && info.si_pid)
			kill(probe->pid, SIGCONT);
	}
	return read(probe->channel, &answer, sizeof(answer)) == sizeof(answer) && answer;
}

bool group_signal_probe_saw(const struct group_signal_probe *probe, int number)
{
	return ask(probe, number);
}

void group_signal_probe_watch(const struct group_signal_probe *probe, bool watching)
{
	ask(probe, watching ? REQUEST_WATCH : REQUEST_REST);
}

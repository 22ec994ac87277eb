/*
 * xtrace_record_begin() and xtrace_record_end() of xtrace.h, which start a recorder for a C program
 * and wait for it. python/xtrace/_recorder.py does the same for a Python program.
 */
#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "libmcount/core/recording.h"
#include "libmcount/entry/block.h"
#include "libmcount/entry/keeper.h"
#include "libmcount/os/lookup.h"
#include "libmcount/python/python.h"
#include "utils/format/layout.h"

#pragma GCC visibility push(default)
#include "include/xtrace.h"
#pragma GCC visibility pop

/* The recorder needs milliseconds. One that is stopped must not hold up the program for ever. */
#define PATIENCE_MS 30000
#define FROM_RUNTIME_TO_COMMAND "/../../bin/xtrace"

static struct keeper *keeper;
static char said[2 * PATH_MAX]; /* by the recorder */

static size_t count_words(const char *const *words)
{
	size_t count = 0;

	while (words && words[count])
		count++;
	return count;
}

/* Fills `said` with the command's messages, then any recorder's pid and run folder. */
static int run_command(const char *directory, const char *const *options)
{
	size_t given = count_words(options), inherited = count_words((const char **)environ);
	char command[PATH_MAX + sizeof(FROM_RUNTIME_TO_COMMAND)], host[32];
	const char *words[given + 6], *variables[inherited + 3];
	int ends[2], is_subreaper = 0;
	Dl_info own;

	dladdr(said, &own);
	if (!realpath(own.dli_fname, command))
		return errno;
	stpcpy(strrchr(command, '/'), FROM_RUNTIME_TO_COMMAND);
	memcpy(words, (const char *[]){ command, "record", "--in-process", "-d", directory },
	       5 * sizeof(*words));
	for (size_t i = 0; i <= given; i++)
		words[5 + i] = i < given ? options[i] : NULL;
	snprintf(host, sizeof(host), LAYOUT_HOST "=%d", getpid());
	variables[0] = host;
	variables[1] = LAYOUT_ENVIRONMENT "=";
	for (size_t i = 0; i <= inherited; i++)
		variables[2 + i] = i < inherited ? environ[i] : NULL;
	prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);

	int error = (int)-sys(pipe2, ends, O_CLOEXEC);

	if (error)
		return error;

	int writer = (int)sys(fcntl, ends[1], F_DUPFD_CLOEXEC, 3);
	size_t used = 0;

	error = xtrace_keeper_start_1(&keeper, (char **)words, (char **)variables,
				      (const int[]){ -1, writer, writer },
				      is_subreaper || getpid() == 1);
	close(writer);
	close(ends[1]);
	for (ssize_t length; (length = TEMP_FAILURE_RETRY(
				      read(ends[0], said + used, sizeof(said) - 1 - used))) > 0;)
		used += (size_t)length;
	said[used] = '\0';
	close(ends[0]);
	return error;
}

/* The recorder locks the header until the trace is whole. Returns its warnings, or NULL. */
static const char *wait_for_recorder(const char *run_folder)
{
	char path[PATH_MAX + 16];

	snprintf(path, sizeof(path), "%s/../" LAYOUT_HEADER, run_folder);

	long header = sys(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);

	for (int waited = 0; waited < PATIENCE_MS; waited++) {
		if (sys(flock, header, LOCK_SH | LOCK_NB) != -EWOULDBLOCK &&
		    xtrace_keeper_reap_1(&keeper))
			break;
		sys_sleep(1000);
	}
	sys(close, header);
	snprintf(path, sizeof(path), "%s/" LAYOUT_WARNINGS, run_folder);

	size_t length = sys_read_text(path, said, sizeof(said));

	sys(unlinkat, AT_FDCWD, path, 0);
	said[length ? length - 1 : 0] = '\0'; /* the last newline */
	return length ? said : NULL;
}

/* Ends the block, or with a folder begins one. It takes the GIL if Python is running. */
static const char *switch_block(const char *run_folder)
{
	int (*is_running)(void) = lookup_anywhere("Py_IsInitialized");
	int (*take_gil)(void) = lookup_anywhere("PyGILState_Ensure");
	void (*release_gil)(int) = lookup_anywhere("PyGILState_Release");
	bool has_python = is_running && take_gil && release_gil && is_running();
	int state = has_python ? take_gil() : 0;
	const char *problem = NULL;

	if (!run_folder)
		block_end();
	else if (has_python && !python_find())
		problem = "this xtrace cannot trace this Python; upgrade xtrace";
	else
		problem = block_begin(run_folder, has_python);
	if (has_python)
		release_gil(state);
	return problem;
}

const char *xtrace_record_begin(const char *directory, const char *const *options)
{
	if (!recording_is_over())
		return "a recording is on already";

	int error = run_command(directory, options);
	char *line = said;

	while (*line && !isdigit((unsigned char)*line))
		line += strcspn(line, "\n") + (strchr(line, '\n') != NULL);
	if (error)
		snprintf(said, sizeof(said), "cannot start the recorder: %s", strerror(error));
	if (error || !*line) {
		xtrace_keeper_reap_1(&keeper);
		said[strcspn(said, "\n")] = '\0';
		return said[0] ? said : "the recorder did not start";
	}

	pid_t recorder = (pid_t)strtol(line, &line, 10);
	const char *problem = switch_block(++line);

	if (problem) {
		if (strcmp(recording.folder, line) == 0 && !recording_is_over())
			switch_block(NULL);
		else
			kill(recorder, SIGKILL);
		wait_for_recorder(line);
	}
	return problem;
}

const char *xtrace_record_end(void)
{
	bool was_on = !recording_is_over();

	if (was_on && recording.control->in_process)
		switch_block(NULL);
	return was_on && recording_is_over() ? wait_for_recorder(recording.folder) : NULL;
}

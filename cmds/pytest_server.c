#include "cmds/pytest_server.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "cmds/pytest_judge.h"
#include "utils/base/json.h"
#include "utils/record/header.h"
#include "utils/record/in_process.h"
#include "utils/record/launch.h"

/* At most this much of an update is lost if this process is killed. In nanoseconds. */
#define SAVE_PERIOD 5000000000u

/* Each test needs the same large buffers, which would otherwise be faulted in anew. */
#define KEPT_MEMORY (32 << 20)

enum {
	FOLDER_ROOT,
	FOLDER_TEMPORARY,
	FOLDER_BASELINES
};

enum {
	WORD_COUNT,
	WORD_TICKET,
	WORD_TASK
};

struct server {
	struct pytest_judge judge;
	struct output out;
	struct json json;
	struct error error;
};

static bool answer_nothing(struct server *server)
{
	output_string(&server->out, "{}");
	return true;
}

/* PID OPTION... */
static bool record(struct server *server, char **words)
{
	const char *run_folder =
		recordings_start(&server->judge.recordings, (int)strtol(words[0], NULL, 10),
				 words + 1, &server->error);

	if (!run_folder)
		return false;

	/* Not JSON, as a path need not be UTF-8. */
	output_string(&server->out, run_folder);
	return true;
}

/* DIRECTORY */
static bool delete_recording(struct server *server, char **words)
{
	recordings_delete(&server->judge.recordings, words[0]);
	return answer_nothing(server);
}

static bool judge(struct server *server, char **words)
{
	return pytest_judge(&server->judge, words, &server->out, &server->error);
}

/* FILE */
static bool list_tests(struct server *server, char **words)
{
	const struct suite *suite =
		test_baselines_read(&server->judge.baselines, words[0], &server->error);

	if (!suite)
		return false;

	AUTO_FREE string_array tests = suite_list(suite);

	json_open(&server->json, "", '{');
	json_strings(&server->json, "tests", tests.items, tests.count);
	json_finish(&server->json);
	return true;
}

/* FILE TEST... */
static bool remove_tests(struct server *server, char **words)
{
	for (char **test = words + 1; *test; test++)
		if (!test_baselines_remove(&server->judge.baselines, words[0], *test,
					   &server->error))
			return false;
	return answer_nothing(server);
}

static bool save(struct server *server, char **words UNUSED)
{
	return test_baselines_save(&server->judge.baselines, &server->error) &&
	       answer_nothing(server);
}

static bool clean_up(struct server *server, char **words UNUSED)
{
	recordings_delete_all(&server->judge.recordings);
	return answer_nothing(server);
}

static const struct {
	const char *name;
	size_t words; /* at least */
	bool (*run)(struct server *server, char **words);
} tasks[] = {
	{ "record", 1, record },	 { "delete", 1, delete_recording },
	{ "judge", JUDGE_WORDS, judge }, { "list", 1, list_tests },
	{ "remove", 1, remove_tests },	 { "save", 0, save },
	{ "clean-up", 0, clean_up },
};

struct request {
	char **items; /* malloc'd, and then NULL */
	size_t count;
	size_t capacity;
};

static void request_free(struct request *request)
{
	array_for_each(word, request)
		free(*word);
	free(request->items);
}

static bool read_word(struct request *request)
{
	char **word = array_add(request);
	ssize_t length = getdelim(word, &(size_t){ 0 }, '\0', stdin);

	return length > 0 && !(*word)[length - 1];
}

static bool read_request(struct request *request)
{
	if (!read_word(request))
		return false;
	for (unsigned long left = strtoul(request->items[0], NULL, 10) + 1; left; left--)
		if (!read_word(request))
			return false;
	array_add(request);
	return request->count > WORD_TASK + 1;
}

static bool run_task(struct server *server, char **words, size_t count)
{
	for (size_t i = 0; i < COUNT_OF(tasks); i++)
		if (strcmp(words[0], tasks[i].name) == 0 && count > tasks[i].words)
			return tasks[i].run(server, words + 1);
	return error_set(&server->error, "the plugin and the command are of different releases");
}

static bool serve_one(struct server *server)
{
	AUTO(request_free) struct request request = { 0 };

	if (!read_request(&request))
		return false;
	server->json = (struct json){ .out = &server->out };
	output_string(&server->out, request.items[WORD_TICKET]);
	if (!run_task(server, request.items + WORD_TASK, request.count - WORD_TASK - 1)) {
		json_open(&server->json, "", '{');
		json_string(&server->json, "error",
			    *server->error.text ? server->error.text
						: "--help is not for the plugin");
		json_finish(&server->json);
	}
	output_bytes(&server->out, "", 1);
	output_flush(&server->out);
	return true;
}

static void serve(struct server *server)
{
	struct test_baselines *baselines = &server->judge.baselines;
	uint64_t saved_at = header_read_clock(CLOCK_MONOTONIC);

	/* The task "save" tells of a failure. */
	while (serve_one(server)) {
		if (header_read_clock(CLOCK_MONOTONIC) - saved_at < SAVE_PERIOD)
			continue;
		test_baselines_save(baselines, &server->error);
		saved_at = header_read_clock(CLOCK_MONOTONIC);
	}
	test_baselines_save(baselines, &server->error);
}

int pytest_server_run(char **folders)
{
	if (!folders[FOLDER_ROOT] || !folders[FOLDER_TEMPORARY] || !folders[FOLDER_BASELINES])
		return command_fail(PYTEST_SERVER_COMMAND " is for the pytest plugin");
	if (chdir(folders[FOLDER_ROOT]) != 0 || in_process_detach() < 0)
		return command_fail("cannot serve the pytest plugin: %s", strerror(errno));

	/* A recording goes by the path that its run folder has, which is free of links. */
	AUTO_FREE char *temporary = realpath(folders[FOLDER_TEMPORARY], NULL);
	AUTO_FREE struct server *server = memory_zeroed(1, sizeof(*server));

	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	launch_close_inherited();
	mallopt(M_MMAP_THRESHOLD, KEPT_MEMORY);
	mallopt(M_TRIM_THRESHOLD, KEPT_MEMORY);
	server->out.fd = STDOUT_FILENO;
	server->judge.recordings.folder = temporary ? temporary : folders[FOLDER_TEMPORARY];
	server->judge.baselines.folder = folders[FOLDER_BASELINES];
	serve(server);
	recordings_free(&server->judge.recordings);
	test_baselines_free(&server->judge.baselines);
	sources_free(&server->judge.sources);
	return 0;
}

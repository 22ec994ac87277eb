#include "cmds/pytest_recordings.h"

#include <errno.h>
#include <semaphore.h>
#include <unistd.h>

#include "cmds/arguments.h"
#include "utils/record/background.h"
#include "utils/record/datadir.h"
#include "utils/record/recorder.h"

#define DELETE_TRIES 400
#define DELETE_STEP_US 5000

struct test_recording {
	char *directory;
	char *run_folder;   /* NULL if the recorder could not start */
	string_array words; /* malloc'd, for the settings to point into */
	struct settings *settings;
	struct record_guest guest;
	pthread_t thread;
	bool is_running;
	sem_t has_started;
	struct record_result result;
	struct error error;
};

static void on_ready(void *context, const char *run_folder)
{
	struct test_recording *recording = context;

	recording->run_folder = memory_string(run_folder);
	sem_post(&recording->has_started);
}

static void *run_recorder(void *context)
{
	struct test_recording *recording = context;

	if (recorder_run(&recording->settings->record, &recording->result, &recording->error))
		sem_post(&recording->has_started);
	return NULL;
}

/* Whatever goes wrong, the series begins anew, and the host logs all its names again. */
static void wait_for_end(struct recordings *recordings, struct test_recording *recording)
{
	if (recording->is_running)
		pthread_join(recording->thread, NULL);
	recording->is_running = false;
	if (recording != recordings->latest)
		return;
	recordings->latest = NULL;
	if (!recording->run_folder || recording->result.has_gaps ||
	    !name_book_read(&recordings->book, recording->run_folder))
		recordings->host = 0;
}

static void join_series(struct recordings *recordings, struct test_recording *recording, int host)
{
	const struct record_options *options = &recording->settings->record;

	/* With these options the recorder itself needs the names. */
	if (recordings->latest || options->threshold || record_has_triggers(options))
		return;
	if (recordings->host != host)
		name_book_free(&recordings->book);
	recordings->host = host;
	recordings->latest = recording;
	recording->guest.known_names = recordings->book.records.count;
}

static bool prepare(struct test_recording *recording, int host, char **words, struct error *error)
{
	*array_add(&recording->words) = memory_string("--in-process");
	*array_add(&recording->words) = memory_format("--data=%s", recording->directory);
	for (; *words; words++)
		*array_add(&recording->words) = memory_string(*words);
	array_add(&recording->words);
	recording->settings =
		arguments_parse(&record_command, (char **)recording->words.items, error);
	if (!recording->settings)
		return false;
	recording->settings->record.host = host;
	recording->settings->record.guest = &recording->guest;
	return record_prepare(recording->settings, true, error);
}

static bool launch(struct test_recording *recording, struct error *error)
{
	recording->is_running = background_start(&recording->thread, run_recorder, recording);
	if (!recording->is_running)
		return error_set(error, "cannot start a thread for the recorder");
	while (sem_wait(&recording->has_started) != 0)
		;
	return recording->run_folder || error_set(error, "%s", recording->error.text);
}

const char *recordings_start(struct recordings *recordings, int host, char **words,
			     struct error *error)
{
	AUTO_FREE char *name = memory_format("%s/xtrace-XXXXXX", recordings->folder);

	if (!mkdtemp(name)) {
		error_set(error, "cannot write in %s: %s", recordings->folder, strerror(errno));
		return NULL;
	}

	struct test_recording *recording = memory_zeroed(1, sizeof(*recording));

	*array_add(&recordings->all) = recording;
	recording->directory = memory_string(name);
	recording->guest = (struct record_guest){ .on_ready = on_ready, .context = recording };
	sem_init(&recording->has_started, 0, 0);
	if (prepare(recording, host, words, error)) {
		join_series(recordings, recording, host);
		if (launch(recording, error))
			return recording->run_folder;
	}
	recordings_delete(recordings, name);
	return NULL;
}

static struct test_recording **find(const struct recordings *recordings, const char *directory)
{
	array_for_each(recording, &recordings->all)
		if (strcmp((*recording)->directory, directory) == 0)
			return recording;
	return NULL;
}

struct trace *recordings_open(struct recordings *recordings, const char *directory, bool has_ended,
			      struct error *error)
{
	struct test_recording **recording = find(recordings, directory);

	if (recording && has_ended)
		wait_for_end(recordings, *recording);
	return trace_open_with(
		directory, recording && (*recording)->guest.known_names ? &recordings->book : NULL,
		error);
}

/* NFS and FUSE keep a folder until a little after its files have been unmapped. */
static bool remove_deleted(struct recordings *recordings)
{
	size_t kept = 0;

	array_for_each(directory, &recordings->undeleted) {
		if (datadir_remove(*directory))
			free((char *)*directory);
		else
			recordings->undeleted.items[kept++] = *directory;
	}
	recordings->undeleted.count = kept;
	return !kept;
}

void recordings_delete(struct recordings *recordings, const char *directory)
{
	struct test_recording **place = find(recordings, directory),
			      *recording = place ? *place : NULL;

	if (!recording)
		return;
	recording->guest.is_cancelled = true;
	wait_for_end(recordings, recording);
	*place = recordings->all.items[--recordings->all.count];
	*array_add(&recordings->undeleted) = recording->directory;
	arguments_free(&record_command, recording->settings);
	array_for_each(word, &recording->words)
		free((char *)*word);
	free(recording->words.items);
	free(recording->run_folder);
	sem_destroy(&recording->has_started);
	free(recording);
	remove_deleted(recordings);
}

void recordings_delete_all(struct recordings *recordings)
{
	while (recordings->all.count)
		recordings_delete(recordings, recordings->all.items[0]->directory);
}

void recordings_free(struct recordings *recordings)
{
	recordings_delete_all(recordings);
	for (int tries = 0; !remove_deleted(recordings) && tries < DELETE_TRIES; tries++)
		usleep(DELETE_STEP_US);
	array_for_each(directory, &recordings->undeleted)
		free((char *)*directory);
	free(recordings->undeleted.items);
	free(recordings->all.items);
	name_book_free(&recordings->book);
}

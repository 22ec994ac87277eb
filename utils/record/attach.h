/*
 * The recorder's side of xtrace record -p, which begins a block in a running process from outside.
 * A thread of its own does that and keeps the time, since the recorder must already drain the first
 * process while the later ones are entered.
 */
#pragma once

#include "utils/record/broker.h"
#include "utils/record/header.h"
#include "utils/record/in_process.h"
#include "utils/record/inject.h"
#include "utils/record/ledger.h"

/* Starts zeroed. */
struct attach {
	const struct record_options *options;
	const struct install *install;
	struct host host;
	struct injected injected;

	/* The caller sets these before attach_start(). */
	struct control *control;
	struct broker *broker;
	const struct header *header;
	const struct in_process_host *watched;
	const char *run_folder;

	struct ledger ledger;
	pthread_t thread;
	bool has_thread;
	bool has_begun;
	uint64_t ended_at;     /* ticks */
	struct error error;    /* unless it has */
	string_array left_out; /* why some of --children are not recorded */
};

/* Refuses what cannot be done, and loads the runtime. */
bool attach_prepare(struct attach *attach, const struct record_options *options,
		    const struct install *install, struct error *error);

/* Sets PAUSE_ENDED once the time is up, the process has ended, or xtrace is told to stop. */
void attach_start(struct attach *attach);

/* For after that. Stores the gaps. False if the recording never began. */
bool attach_finish(struct attach *attach, struct header *header, struct error *error);

void attach_free(struct attach *attach);

/* The process that reads the trace, and the pipe from it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct reader {
	pid_t pid; /* 0 unless it has been started; the descriptors are open only then */
	int output;
	int messages;
	char error[2048]; /* not empty once anything has failed */
};

/* Both lists end with NULL. */
bool reader_start(struct reader *reader, char **words, char **environment);

/* Reads all of `size`, or sets the error from the process's last message. */
bool reader_read(struct reader *reader, void *bytes, size_t size);

/* Ends the process if it still runs. Returns its wait status, or 0 if that is not known. */
int reader_stop(struct reader *reader);

/* Sets the error from an errno, and returns false. */
bool reader_fail(struct reader *reader, const char *doing, int cause);

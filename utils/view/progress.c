#include "utils/view/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "utils/view/terminal.h"

#define DELAY_MS 500
#define INTERVAL_MS 100
#define BAR "####################"
#define BAR_WIDTH ((int)sizeof(BAR) - 1)
#define ERASE_REST "\033[K"

static uint64_t milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

void progress_start(struct progress *progress, struct output *out)
{
	struct stat status;
	uint64_t now = milliseconds();

	*progress = (struct progress){
		.is_wanted = terminal_is_capable(STDERR_FILENO),
		.start = now,
		.due = now + DELAY_MS,
	};
	if (isatty(out->fd) || fstat(out->fd, &status) != 0 || S_ISFIFO(status.st_mode) ||
	    S_ISSOCK(status.st_mode)) {
		out->on_first_write = progress_end;
		out->context = progress;
	}
}

/* A job in the background must not write over the shell's prompt. */
static bool is_in_background(void)
{
	pid_t owner = tcgetpgrp(STDERR_FILENO);

	return owner > 0 && owner != getpgrp();
}

static void erase(struct progress *progress)
{
	if (progress->is_shown && !is_in_background())
		fputs("\r" ERASE_REST, stderr);
	progress->is_shown = false;
}

static void draw(double share, uint64_t elapsed)
{
	uint64_t left =
		share > 0 ? (uint64_t)((double)elapsed * (1 - share) / share / 1000) + 1 : 0;
	struct winsize window;
	char line[96];
	int length = snprintf(line, sizeof(line), "xtrace: reading %2d%% [%-*.*s]",
			      (int)(100 * share), BAR_WIDTH, (int)(BAR_WIDTH * share), BAR);

	if (left)
		length += snprintf(line + length, sizeof(line) - (size_t)length,
				   " %" PRIu64 ":%02" PRIu64 " left", left / 60, left % 60);

	/* A line that wrapped could not be erased. */
	if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col &&
	    window.ws_col <= length)
		length = window.ws_col - 1;
	fprintf(stderr, "\r%.*s" ERASE_REST, length, line);
}

void progress_update(void *context, uint64_t done, uint64_t total)
{
	struct progress *progress = context;

	if (!progress->is_wanted || done >= total) {
		erase(progress);
		return;
	}

	uint64_t now = milliseconds();

	if (now < progress->due)
		return;
	progress->due = now + INTERVAL_MS;
	progress->is_shown = !is_in_background();
	if (progress->is_shown)
		draw((double)done / (double)total, now - progress->start);
}

void progress_end(void *context)
{
	struct progress *progress = context;

	erase(progress);
	progress->is_wanted = false;
}

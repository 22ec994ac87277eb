#include "utils/format/job.h"

#include <stddef.h>

#include "utils/format/proc.h"
#include "utils/macros.h"

#define MAX_DIGITS 9

/* A launcher comes before those that may have started it, as their variables are passed down. */
static const struct launcher {
	const char *rank;
	const char *size;
	const char *proof; /* one that must be set too, if the other two have common names */
	const char *shell; /* one that is set if the terminal is a user's shell in an allocation */
} launchers[] = {
	{ .rank = "XTRACE_RANK", .size = "XTRACE_RANKS" },
	{ "RANK", "WORLD_SIZE", .proof = "LOCAL_RANK" },
	{ "RANK", "WORLD_SIZE", .proof = "TORCHELASTIC_RUN_ID" },
	{ .rank = "OMPI_COMM_WORLD_RANK", .size = "OMPI_COMM_WORLD_SIZE" },
	{ "PMI_RANK", "PMI_SIZE", .shell = "SLURM_PTY_PORT" },

	/* A batch script has SLURM_PROCID and SLURM_NTASKS too, but only srun makes a step. */
	{ "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", .shell = "SLURM_PTY_PORT" },
};

static const char *find(char *const *environment, const char *name)
{
	for (; environment && *environment; environment++) {
		const char *at = *environment, *wanted = name;

		while (*wanted && *at == *wanted) {
			at++;
			wanted++;
		}
		if (!*wanted && *at == '=')
			return at + 1;
	}
	return NULL;
}

static bool read_number(char *const *environment, const char *name, uint32_t *number)
{
	const char *text = find(environment, name), *end = text;

	if (!text)
		return false;
	*number = (uint32_t)proc_number(&end);
	return !*end && end > text && end - text <= MAX_DIGITS;
}

struct job_place job_find_place(char *const *environment, bool (*has_terminal)(void))
{
	struct job_place place = { 0 };

	for (size_t i = 0; i < COUNT_OF(launchers) && !job_is_parallel(place); i++) {
		const struct launcher *launcher = &launchers[i];
		struct job_place found;

		if (read_number(environment, launcher->rank, &found.rank) &&
		    read_number(environment, launcher->size, &found.size) &&
		    found.rank < found.size &&
		    (!launcher->proof || find(environment, launcher->proof)) &&
		    !(launcher->shell && find(environment, launcher->shell) && has_terminal()))
			place = found;
	}
	return place;
}

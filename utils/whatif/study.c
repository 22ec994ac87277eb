#include "utils/whatif/study.h"

#include <math.h>

void study_begin(struct study *study)
{
	study->simulation = simulation_new(&study->program);
	study->factors = memory_zeroed(study->program.masks.count, sizeof(*study->factors));
}

void study_end(struct study *study)
{
	simulation_free(study->simulation);
	free(study->factors);
}

static double time_of(const struct study *study, uint32_t mark, bool is_measured)
{
	return is_measured ? (double)study->program.steps.items[mark].time
			   : study->scale * simulation_time_of(study->simulation, mark);
}

struct whatif_outcome study_outcome(const struct study *study, bool is_measured)
{
	double sum = 0, first = INFINITY, last = 0, count = (double)study->survey.instances.count;

	for (size_t i = 0; i < study->marks.count; i++) {
		double time = time_of(study, study->marks.items[i], is_measured);

		sum += i % 2 ? time : -time;
		first = fmin(first, time);
		last = fmax(last, time);
	}
	if (study->marks.count)
		return (struct whatif_outcome){ (uint64_t)fmin(fmax(sum / count, 0), 0x1p62),
						count * 1e9 / fmax(last - first, 1) };
	last = time_of(study, study->program.last_step, is_measured);
	return (struct whatif_outcome){ .time = (uint64_t)fmin(last, 0x1p62) };
}

struct whatif_outcome study_simulate(struct study *study, const double *percents, uint32_t cores,
				     bool keeps_cost)
{
	for (size_t i = 0; i < study->program.masks.count; i++) {
		study->factors[i] = 1;
		for (uint64_t mask = percents ? study->program.masks.items[i] : 0; mask;
		     mask &= mask - 1)
			study->factors[i] *= 1 - percents[__builtin_ctzll(mask)] / 100;
	}
	study->got_stuck |= !simulation_run(
		study->simulation, &(struct scenario){ study->factors, cores / 1000.0, keeps_cost,
						       study->marks.count > 0 });
	return study_outcome(study, false);
}

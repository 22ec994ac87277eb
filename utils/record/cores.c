#include "utils/record/cores.h"

#include <sched.h>
#include <unistd.h>

uint32_t cores_available(void)
{
	cpu_set_t allowed;
	long count = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
			     ? CPU_COUNT(&allowed)
			     : sysconf(_SC_NPROCESSORS_ONLN);

	return 1000 * (uint32_t)(count > 0 ? count : 1);
}

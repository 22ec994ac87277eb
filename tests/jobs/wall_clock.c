/* Preloaded, this puts the wall clock AHEAD nanoseconds ahead, which no namespace can do. */
#include <dlfcn.h>
#include <time.h>

#define SECOND 1000000000L

#ifndef AHEAD
#define AHEAD SECOND
#endif

int clock_gettime(clockid_t clock, struct timespec *time)
{
	static int (*real)(clockid_t, struct timespec *);

	if (!real)
		real = dlsym(RTLD_NEXT, "clock_gettime");

	int result = real(clock, time);

	if (result == 0 && clock == CLOCK_REALTIME) {
		time->tv_sec += (time->tv_nsec + AHEAD) / SECOND;
		time->tv_nsec = (time->tv_nsec + AHEAD) % SECOND;
	}
	return result;
}

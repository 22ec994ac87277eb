/* About 50 million calls, in a shape that strains one limit of a page. Build with -O0 -pg. */
#include <pthread.h>
#include <string.h>

static long fib(int n)
{
	return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

static void *in_thread(void *unused)
{
	fib(16);
	return unused;
}

static void threads(void)
{
	for (int i = 0; i < 16000; i++) {
		pthread_t thread;

		pthread_create(&thread, NULL, in_thread, NULL);
		pthread_join(thread, NULL);
	}
}

static void descend(int levels)
{
	fib(1);
	if (levels)
		descend(levels - 1);
}

static void right(int levels);

/* Each call has a path of its own. */
static void left(int levels)
{
	if (levels) {
		left(levels - 1);
		right(levels - 1);
	}
}

static void right(int levels)
{
	if (levels) {
		right(levels - 1);
		left(levels - 1);
	}
}

int main(int argc, char **argv)
{
	const char *shape = argc > 1 ? argv[1] : "";

	if (strcmp(shape, "threads") == 0) {
		threads();
	} else if (strcmp(shape, "deep") == 0) {
		for (int i = 0; i < 250; i++)
			descend(100000);
	} else if (strcmp(shape, "paths") == 0) {
		for (int i = 0; i < 12; i++)
			left(21);
	} else {
		fib(36);
		fib(30);
	}
	return 0;
}

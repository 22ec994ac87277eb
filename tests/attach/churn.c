/* As churn.py, in C. It aborts if anything is wrong. Usage: churn in-turn|apart */
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
#define BLOCKS 64

static volatile sig_atomic_t ticks;

/* A child that is forked during another thread's dlopen has a broken loader, traced or not. */
static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;

static void check(int holds, const char *what)
{
	if (!holds) {
		perror(what);
		abort();
	}
}

KEEP static unsigned add_up(const unsigned char *bytes, size_t size)
{
	unsigned sum = 0;

	while (size--)
		sum += *bytes++;
	return sum;
}

KEEP static void *allocate(void *unused)
{
	unsigned char *blocks[BLOCKS];

	for (size_t i = 0; i < BLOCKS; i++)
		blocks[i] = memset(malloc(i * i + 1), (int)i, i * i + 1);
	for (size_t i = 0; i < BLOCKS; i++) {
		check(add_up(blocks[i], i * i + 1) == i * (i * i + 1), "the heap");
		free(blocks[i]);
	}
	return unused;
}

KEEP static void open_library(void)
{
	void *library = dlopen("libm.so.6", RTLD_NOW);
	double (*root)(double) = library ? (double (*)(double))dlsym(library, "cbrt") : NULL;

	check(root && root(8) == 2 && dlclose(library) == 0, "dlopen");
}

KEEP static void *load(void *unused)
{
	pthread_mutex_lock(&loading);
	open_library();
	pthread_mutex_unlock(&loading);
	return unused;
}

KEEP static void *make_child(void *unused)
{
	int status = -1;

	pthread_mutex_lock(&loading);

	pid_t child = fork();

	if (child == 0) {
		open_library();
		allocate(NULL);
		_exit(0);
	}
	pthread_mutex_unlock(&loading);
	check(waitpid(child, &status, 0) == child && status == 0, "the child");
	return unused;
}

KEEP static void *start_thread(void *unused)
{
	pthread_t thread;

	check(pthread_create(&thread, NULL, allocate, NULL) == 0 && pthread_join(thread, NULL) == 0,
	      "the thread");
	return unused;
}

/* Only the signal may end this early. */
KEEP static void *doze(void *unused)
{
	sigset_t alarm, before;

	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	pthread_sigmask(SIG_BLOCK, &alarm, &before);
	check(nanosleep(&(struct timespec){ .tv_nsec = 300000 }, NULL) == 0, "nanosleep");
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return unused;
}

KEEP static void tick(int number)
{
	ticks += (sig_atomic_t)add_up((const unsigned char *)&number, sizeof(number));
}

static void *(*const works[])(void *) = { allocate, load, make_child, doze, start_thread };
#define WORKS (sizeof(works) / sizeof(*works))

static int is_over(void)
{
	return poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0) > 0;
}

static void *repeat(void *work)
{
	while (!is_over())
		(*(void *(*const *)(void *))work)(NULL);
	return NULL;
}

int main(int count, char **words)
{
	int is_apart = count > 1 && strcmp(words[1], "apart") == 0;
	pthread_t threads[WORKS];

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = tick, .sa_flags = SA_RESTART }, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 500 }, { 0, 500 } }, NULL);
	puts("ready");
	fflush(stdout);
	for (size_t i = 0; is_apart && i < WORKS; i++)
		pthread_create(&threads[i], NULL, repeat, (void *)&works[i]);
	for (size_t i = 0; is_apart && i < WORKS; i++)
		pthread_join(threads[i], NULL);

	/* In turn, the process never has a second thread. */
	for (size_t lap = 0; !is_over(); lap++)
		works[lap % (WORKS - 1)](NULL);
	puts("done");
	return 0;
}

/* Parsing what /proc says of a process. The runtime uses this too, so it is safe in signal
 * handlers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* The pids are those of the namespace that /proc was mounted for. */
struct proc_stat {
	uint64_t pid;
	uint64_t parent_pid;
	uint64_t birth; /* in clock ticks since boot; exec does not change it */
	char state;
};

/* Reads the digits at `*at`, and moves past them. */
static inline uint64_t proc_number(const char **at)
{
	uint64_t number = 0;

	for (; **at >= '0' && **at <= '9'; ++*at)
		number = number * 10 + (uint64_t)(**at - '0');
	return number;
}

/* For the text of /proc/PID/stat. Its second field is the name, in which anything may stand. */
static inline bool proc_parse_stat(const char *text, struct proc_stat *stat)
{
	const char *at = strrchr(text, ')');

	*stat = (struct proc_stat){ .pid = proc_number(&text) };
	for (int field = 3; at && (at = strchr(at, ' ')); field++) {
		at++;
		if (field == 3) {
			stat->state = *at;
		} else if (field == 4) {
			stat->parent_pid = proc_number(&at);
		} else if (field == 22) {
			stat->birth = proc_number(&at);
			return true;
		}
	}
	return false;
}

/* The number in a link such as "pid:[4026531836]", or 0. */
static inline uint64_t proc_parse_namespace(const char *link)
{
	const char *at = strchr(link, '[');

	if (!at)
		return 0;
	at++;
	return proc_number(&at);
}

struct proc_pids {
	uint64_t last;
	uint64_t before_last;
};

/*
 * For a line such as "\nNSpid:", which has a pid for each namespace from that of /proc down to the
 * process's own. Those that are not there are 0.
 */
static inline struct proc_pids proc_parse_pids(const char *text, const char *key)
{
	const char *at = strstr(text, key);
	struct proc_pids pids = { 0 };

	for (at = at ? at + strlen(key) : ""; *at == '\t';) {
		at++;
		pids.before_last = pids.last;
		pids.last = proc_number(&at);
	}
	return pids;
}

xtrace-info(1)

# NAME

xtrace-info - show the command, its processes and threads, and any losses

# SYNOPSIS

*xtrace info* [_options_]

# DESCRIPTION

Prints what was run, where and when, how it ended, the versions of xtrace, the
format and each Python, and everything that the trace lacks. It reads all the
events, so it also finds any damage.

The task tree gives each process with its origin (start, fork, exec or spawn),
and each thread that made calls. Processes that a wrapper ran on its way to the
program are only counted. The filters decide which threads and calls count.
A Python process has its version and hook, and then *direct* if any of its calls
could take the direct path; see *--hook* in *xtrace-record*(1).

*overhead* is the tracer's mean cost for each kind of call in this run, and all
that net times take off. It says "typically" if the costs are not from the
program's own Python. For a sampled clock, *sampled* gives for how long times came
from samples, and any that came late.

With *record --sample*, *stacks* gives the number of stack samples, the CPU time
that each stands for, how many were cut off, and how many threads have any. In
JSON, *stack_samples* has *period_ns*, *kernel* (whether time in the kernel
counts), *count*, *cut_off*, *threads* and *untraced_threads*, or is null.

*recordings* lists the data directories of a trace that has several, each with its
*path*, *host*, *start_ns* and *duration_ns*. The lines above it are then those of the
first, but the exit status is that of the first which failed.

*snapshots* lists the copies that *record --snapshot-on* has made, each with its
*path* and its *cause*.

For each patched binary it gives the number of functions that were patched, and
those that were refused, by reason.

# OPTIONS

See *xtrace*(1) for *-d*, *--times*, the filters, colour and the pager.

*--format* text|json
	JSON lists every process, with its *id*, *pid*, *parent* (an id), *origin*,
	*host*, *rank*, *command*, *python*, *hook*, *direct* and *threads*. An exec begins a new
	entry, and *process* is the *id* of the first in such a chain. Of
	*exit_status* and *signal*, at most one is not null. *patches* has each
	binary's *path*, *patched* and every *refused* function.

	*tracer_ns* is what net times take off. *overhead* has *python_call_ns*,
	*builtin_call_ns*, *native_call_ns*, *sync_ns* and *costs_are_timed*, or is null
	for a trace without net times. With *record --waits*, *waits* has them too.

# EXAMPLES

```
xtrace info -d xtrace.data.old
```

# SEE ALSO

*xtrace*(1)

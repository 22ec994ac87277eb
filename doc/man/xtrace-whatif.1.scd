xtrace-whatif(1)

# NAME

xtrace-whatif - predict what making a function faster would gain

# SYNOPSIS

*xtrace whatif* [*--speedup* _name_=_percent_]... [*--region* _name_] [_options_]

# DESCRIPTION

Simulates the threads and processes of a trace from *record --waits*, with some
functions made faster. The GIL, locks and cores go to whoever is ready, so things
may happen in another order than they did.

```
measured      1.338 s
baseline      1.268 s  without the tracer, on 2 cores
predicted  846.113 ms  with parse taking 50% less
gain            33.3%
```

*measured* is the recorded run, from its first event to the end of the launched
process. *baseline* is the simulation of it without the tracer's cost, and without
other programs on the cores. The gain is 100 × (1 - predicted / baseline).

A speed-up takes its share off the function's CPU time, its sleeps and its waits
for what is outside the trace, and off those of what it calls. A coroutine's awaits
count likewise, with the tasks and jobs that it hands on and awaits. Waits for other
traced threads and tasks last as long as those make them. Speed-ups of functions that call each other multiply.

With neither *--speedup* nor *--cores*, it ranks functions by the gain from
halving their time, and draws the gain of the first five against speed-up. It tries
the 64 with most time on a CPU, and on the critical path or in awaits. It passes over the main
module, the standard library's functions that only lead to the project's, and what
runs only inside a library's import.

Warnings say when a tenth of the run or more is in an outside service, in sleeps,
or in what looks like spinning, when the simulation of the recorded run is more
than a fifth off, and when the trace was recorded with *-t*, *-F*, *-N* or *-D*.
doc/waits.md has the method and its limits.

# OPTIONS

See *xtrace*(1) for *-d*, *--times*, colour and the pager.

*--speedup* _name_=_percent_
	Take from 0 to 100 percent off the functions that match the pattern. It can
	be given up to 64 times.

*--region* _name_
	Predict the mean latency and the throughput of the regions with this name,
	or if there is none, of the calls of that function. Throughput is their number
	over the time from the first one's start to the last one's end.

*--cores* _n_
	Predict a run on this many cores. The baseline has those that the recorded
	run could use, within its affinity and its cgroup's quota.

*--top* _n_
	Rank _n_ functions; the default is 15. Without it, fewer functions and
	speed-ups are tried in a trace with very many dependencies, and a warning says so.

*--match* glob|regex
	How the names of *--speedup* are written.

*--format* text|json
	What to write.

# JSON

*measured_ns*, *baseline_ns*, *predicted_ns*, *gain_percent*
	As above. With a region, they are of its latency.

*region*, *count*, *measured_per_second*, *baseline_per_second*, *predicted_per_second*
	Without a region, the first is null and the rest are absent.

*speedups*
	Each has *name* and *percent*.

*cores*, *tracer_ns*
	Those of the prediction, and the CPU time that was taken to be the tracer's.

*warnings*
	Sentences.

*functions*
	Of a ranking. Each has *id*, *name*, *kind*, *file*, *line*, *cpu_ns*,
	*speedup_percent* and *gain_percent*, and more pairs of those two in *curve*.

# EXIT STATUS

0, or 2 if the trace cannot be read or was recorded without *--waits*, or if a name
matches nothing.

# EXAMPLES

```
xtrace record --waits --python app.py
xtrace whatif
xtrace whatif --speedup shop.parse=50 --speedup 'json.*=20'
xtrace whatif --region request --speedup db.query=30 --format json
```

# SEE ALSO

*xtrace*(1), *xtrace-record*(1), *xtrace-waits*(1), *xtrace-view*(1)

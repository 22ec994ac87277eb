xtrace-check(1)

# NAME

xtrace-check - fail if calls have risen above a baseline or a budget

# SYNOPSIS

*xtrace check* [_options_] *--update* _baseline_ [*--* _command_ [_arguments_]]

*xtrace check* [_options_] [_baseline_] [*--* _command_ [_arguments_]]

*xtrace check* [_options_] *--against* _ref_ *--* _command_ [_arguments_]

# DESCRIPTION

Holds the calls of a trace to a baseline and to rules. Each failure names the
function, its caller, their source lines, both counts and the call path. Without a
baseline, only budgets and forbidden calls are judged.

If the trace has call sites, a failure also names the lines that made the calls.
Where a library made them, that is the project's line that led there. A command is
recorded with *--call-sites*, unless there is a time rule. Lines change no verdict.

With a command, or *-m* or *-c*, it first records into the data directory. It takes
the options of *xtrace-record*(1), except *--keep-slow* and those for attaching and
for snapshots. It sets *PYTHONHASHSEED* to 0 unless that is set. If the command
fails, so does the check, and no baseline is stored.

# WHAT IS COUNTED

The calls of the project's functions, and the calls that those make directly into
libraries, by caller and over all threads and processes. A function that a
library calls back counts under the nearest function of the project. Functions
with one name count as one. Regions, comprehensions and the making of a class are
part of the function around them.

Of what a library does for the project, two things are counted: each external call,
and a rough count of all its other calls. The rough count leaves out the modules that
wait and schedule, such as asyncio and threading.

A baseline from an earlier release may have a function under its former name
(see *xtrace*(1)). The function is then judged under that name, until *--update*
stores the new one. Rules match either name, unless several functions had the same
former name; then they match only that.

What differs between honest runs is left out:

*Imports*
	Importing is not counted. A module's body has no caller, and counts once however
	many processes run it. With *--during*, and in a trace from *xtrace.record()*, it
	does not count, since an earlier part of the run may have imported it.

*Collections*
	Garbage collections, *\_\_del\_\_*, and the standard library's callbacks for
	weak references are not counted, nor is what they call.

*Scheduling*
	What an event loop, a future or a worker process runs has no caller. A thread
	pool's initializer and the predicate of *Condition.wait_for* are not counted.

*Hashes*
	*\_\_hash\_\_* and the comparison methods have no caller and a rough count,
	rounded up to a power of 4. What they call is not counted.

*Builds*
	A native function loses a compiler's suffix such as .isra.0, and those with no
	symbol are one _library_*+?*. A builtin that the trace could not hook is left
	out. In a function that a library compiles from a string, a final \_123 becomes
	\_N.

*Other Pythons*
	Under another patch release, a private or special function of the standard
	library is not judged if only one side has it. In a trace from
	*xtrace.record()*, nor is such a builtin. Under another minor version, nor is
	any such function of the standard library.

# HOW IT IS JUDGED

The verdict comes from counts alone, in three steps. A fall never fails.

*Rises*
	A caller's calls of a function have risen if they are up by more than the
	tolerance, 20% + 3 by default, and the function's calls in all are up by as much.
	So calls may move between callers. A rise of the total that is spread over callers
	counts too. A rough count has risen at twice its bound, or 8 times for the inside
	of a library, and not below 1000. The 3 spare calls do not cover calls that make
	more than 10000 inside a library.

*Causes*
	A rise that follows from more calls of a function further up the stack belongs to
	that function. So do the other calls of the same loop. Each cause is one failure,
	which lists what rose with it.

*Weight*
	A cause weighs as much as all the calls that it adds, inside libraries too, less
	the calls that its caller no longer leads to. A cheap builtin, such as *len*, weighs
	an eighth of a call. The weight is held to the whole run, and to each test.

[[ *A cause fails if it*
:[ *And weighs*
|  Adds an external call
:  Anything
|  Doubles the calls of a known function
:  1% of the counted calls
|  Adds more than 5 calls of a known function
:  20% of all the work
|  Adds a few calls of a known function
:  The same, and 25 counted calls
|  Is anything else, such as a new helper
:  20% of all the work, and 1000 calls

A library's private or special function is not known to a new caller.
The last row of the table also holds for all the causes that pass, taken together. In one test of
a suite, a weight under 100 a case passes. A tolerance that you give for a pattern, or one that
is tighter than the default, is held to without weighing.

A note says if none of the baseline's own functions was called, or if it has times
and no time rule is given.

With *--exact*, every count but the rough ones must be the same, and each that is
not is a failure. Nothing is weighed, and the next two sections do not apply.

# EXTERNAL CALLS

These leave the process, so they are counted however deep in a library they are made.
Only the outermost on a stack counts. The calls of one kind are added up, and may not
rise at all; but a run may open one more file for every 20 that it had, up to 3.

[[ *Kind*
:[ *Calls*
|  sql
:  Statements and commits of sqlite3, psycopg, asyncpg, the MySQL drivers, DuckDB, SQLAlchemy and others
|  network
:  Requests of urllib, requests, httpx, aiohttp, gRPC, Redis and MongoDB; a socket's connect and send
|  subprocess
:  Popen, Process.start, system, fork and spawn
|  file
:  open, in Python and in C; a search of the installed packages
|  sleep
:  That of time, asyncio, trio, anyio and gevent

*--external* extends this table. *tolerance <sql> 5* loosens a kind, and *ignore <file>*
drops one; a tolerance without a pattern does not loosen them. The last two kinds count
only beneath a function of the project. None counts inside an import, a pool of processes,
a wait for a subprocess, or pytest's own work, and nor does a sleep with which a module
such as anyio lets other tasks run.

Only recorded calls can count. So a native program needs *--libcall*, as in
*--libcall libc*, and *--no-libcall* hides those that are written in C, such as sqlite3's.

# ORDINARY CHANGE

*Tests*
	In a run of pytest or unittest, each call belongs to the test that is running,
	in any thread or child. Only the tests that both sides have are compared, and a
	note counts the others. A test has changed if it has another number of cases, or
	if its source or a fixture's has changed by more than formatting. Of an autouse
	fixture that has changed, only its own calls are left out. A test may move to
	another file. Work that is done once, such as filling a cache, may move to or from
	a test that is not compared; that is neither a rise nor a fall.

	A fixture that tests share, with a *scope* or as *setUpClass*, counts as a test of
	its own. It is compared if it ran as often on both sides, which under pytest-xdist
	is a matter of chance.

*Names*
	A new function takes over the counts of one that is gone if it has the same last
	name, or mostly the same callers and callees. That covers a library's function that
	goes between C and Python.

*Upgrades*
	A private or special function that only one version of a library has is not
	judged. A failure that passes through a library whose version has changed says
	so, and beside any other failure a note lists such libraries.

# RULES

Each rule is an option, or a line of a rules file without the dashes. An option's
value is one argument, so quote it. Options come after the files, and of the
tolerances that match, the last wins.

A pattern is a glob on a function's name, or on what follows any dot in it:
*db.query* matches shop.db.query. *--match* does not apply.

A pattern that matches no function is noted, with the nearest names. For *forbid*,
that is none in the trace or the baseline. If one would match but for a slip, the
rule is refused with its line. Slips are parentheses as in *time.sleep()*, stray
punctuation, typographic quotes, invisible characters, a list of names, and quotes
around the whole rule. A pattern that matches as it is written has no slip, and nor
has one with a backslash, such as *load\\()* for a region that may not run. A rule
that is not UTF-8 is always refused.

*--tolerance* '[_pattern_] _percent_%+_calls_'
	The rise to allow. Either part of the sum may be left out. With a pattern, it
	also holds for new functions. With *--exact*, it allows a fall too.

*--budget* '_pattern_ _calls_ [*under* _pattern_]'
	At most so many calls of the matching functions together, in the whole trace.
	With *under*: in each one call of that function or region, and in the work that
	it hands on; see SCOPES. "at most 3 calls" may stand for 3.

*--budget* '_pattern_ _size_ [*allocated*|*retained*] [*under* _pattern_]'
	At most so many bytes, such as 5MB, 64KiB or 500 bytes. See BUDGETS OF BYTES.

*--forbid* '_pattern_ [*under* _pattern_]'
	A budget of no calls. Budgets see every call that the filters pass, also inside
	libraries, and whether or not it is ignored.

*--ignore* _pattern_
	Do not count these functions, nor, for the project's own, what they call. Give
	it to *--update* too.

*--external* '_pattern_ [_kind_]'
	These functions are external calls too. The kind is one word, such as sql, and
	external by default. Give it to *--update* too.

*--time* '_pattern_ [_percent_%+_time_]'
	Also judge the total time of each matching function. The command runs once to
	warm up, and then 5 times, and the baseline holds each run's time. It fails if
	every run is slower than every run of the baseline, and the median has risen by
	more than the tolerance (10% by default) plus the noise. That is three standard
	deviations, estimated from the median absolute deviations of both sides.

	Times are as recorded, unless *--update* is given *--times net*. The baseline
	remembers that, and a check that asks for the other kind cannot judge. A note
	says if a time is rough or estimated, or if only one side has a sampled clock.

*--exact*
	Demand the same call graph.

*--all-code*
	Count the calls inside libraries too. The baseline remembers this.

# SCOPES

The pattern after *under* is a budget's scope. A call of it spends what it calls at
any depth, but not inside a collection. Recursion is part of the outermost call, and
a generator's or coroutine's call includes its resumes.

A call also spends the work that it hands on, and what that work hands on, whether
or not it waits for it: tasks of asyncio, uvloop, anyio and trio, greenlets,
*threading*'s threads, and jobs for the thread pools of concurrent.futures, anyio,
trio and asgiref. With *--during*, such work counts even after the region has ended.
A call that runs an event loop spends the loop's other tasks too, except those of
another call of the scope.

A *worker* is a thread or a task that loops over a queue or a wait, accepts
connections, or runs an event loop for others. The call that starts one spends its
work only if the worker stops before the call ends, or if the call has put at least
as many items into queues as its workers have taken.

A budget that holds gets a note if calls may be missing from it:

- They are made by a worker that is not the scope's own, such as aiosqlite's thread.
  Put the budget on the function that feeds the queue.
- They are made by a loop's callback, in another process, or in a thread that
  *threading* did not start.
- The trace has no links, as one from the first release has not; or *-t*, *-C* or
  *--call* is given. A call then spends only what runs inside it, in its thread.
- Generators of one function were suspended at the same time in one task or thread.
  They cannot be told apart, so their mean is judged.

A greenlet belongs to the call that made it, not to one that switches to it. Workers
are known by the functions that they call, so *--no-libcall* hides one whose queue
is a *SimpleQueue*, and its work is then its starter's.

# BUDGETS OF BYTES

These limit what the matching functions allocate together, with all that they call,
whether or not it is freed. With *retained*, only the blocks that are still live at
the end count; see MEMORY in *xtrace-report*(1). With *under*, the limit is on each
one call of the scope, so 'load 5MB under load' holds every call of load to 5 MB.

A call has the bytes of the tasks and jobs that *--awaits* shows inside it. Each run of
a generator is a call of its own here. What *-N* leaves out is not counted, so
*-N '<import>'* keeps lazy imports out of a budget. The bytes of a call that *-t*
leaves out are its caller's, and a note says so.

A command is recorded with *--memory-step 1*, which makes every size exact, unless
*--memory* or another step is given. Sampled sizes are judged with a note. A trace
that was recorded without memory cannot be judged. Baselines hold no sizes.

# OPTIONS

See *xtrace*(1) for *-d*, *--times*, the filters, colour and the pager.

*--update*
	Store the baseline instead of comparing with it. Budgets are still judged, and
	if one is broken, nothing is stored. A file that is not a baseline is never
	replaced.

*--against* _ref_
	Compare with a run of this Git commit, in place of a baseline. See AGAINST A COMMIT.

*--rules* _file_
	Read rules from this file. It may be repeated.

*--runs* _n_
	Run the command _n_ times; only the first run gets standard input. *--update*
	marks the counts that differ as varying, and they are not judged. A check takes
	the fewest calls of any run, and the worst run for a budget.

*--format* text|json|markdown|junit|github
	What to write. Unless it is text or *-o* is given, the command's standard output
	goes to standard error. In Markdown, all text from the program is in code spans.
	For the last two, see CI FORMATS.

*-o*, *--output* _file_
	Write that format to this file, and text to standard output. It cannot be the
	baseline or a rules file.

*--top* _n_
	Only the first _n_ failures. The default is 20, or all in JSON and JUnit.

# AGAINST A COMMIT

*--against* runs the command in a temporary copy of the commit, in the folder that
matches the working directory, and then in the working tree. The first run serves as
the baseline. Budgets hold only the second. With *--runs* or a time rule, the sides
take turns. Both get standard input if that is a file, and otherwise neither does.

The copy is a repository of its own in *TMPDIR*, with the history, the tags and the
submodules that the checkout has set up. It is removed however xtrace ends. xtrace
writes nothing in the checkout or its repository, and runs no hook, though Git
fetches what a partial clone lacks. Without a time rule, it sets
*PYTHONDONTWRITEBYTECODE* unless that is set. No trace is kept, unless *-d* _dir_ is
given: the working tree's is then _dir_, and the commit's is _dir_.old.

The copy gets these from the checkout, where the commit has no such file:

- A link to each virtual environment. So both sides have the same libraries, and a
  command that installs changes them for good. *uv run* makes an environment of its own.
- Ignored files of up to 256 MB, such as a generated \_version.py or an extension
  that was built in place.
- Ignored folders that are in a package, have Python files, or end in .egg-info.
  Others, such as build/, stay behind; name a folder of data by its absolute path.
- Any file that the command names, such as a new benchmark.

A note names those that have run. Paths into the checkout are aimed at the copy: in
the command, in the environment, and in Python's imports, whichever kind of editable
install leads there. For the imports, *PYTHONPATH* gains a sitecustomize module, which
then runs the one that it hides.

Each trace is then searched for the wrong code. It cannot judge if:

- The commit ran a file of the working tree, as it does under *python -I*, or with a
  program that was built there.
- The commit ran a binary from the checkout, and a native source file has changed.
  Make the build a part of the command, as in *sh -c 'make && ./app'*.
- A side ran an installed copy of a module that has changed. Use *pip install -e*.
- The command fails in the commit.

# FILES

Baselines and rules files are lines of words, in UTF-8, with comments from *#*.
Line endings, a byte order mark, blank lines and extra spaces make no difference.
A word that has spaces goes in quotes. Double quotes understand \\", \\\\ and \\xNN.

*xtrace-baseline*(5) describes what a baseline holds.

A baseline notes the version of each library that is called. That comes from the
.dist-info or .egg-info beside the function's file, or from a native library's file
name. A Python library gets none if it was installed after the trace was recorded, if
the trace is from another host, or if two distributions claim the file.

A baseline has the options of the recording and the filters, and a check must have
the same ones. These may differ:

- *-d*, *--python*, *--hook*, *--project*, *--clock* and *--no-frameworks*;
- *--sample*, *--memory*, *--memory-step*, *--waits*, *--no-switches*, *--call-sites*,
  *--lines*, *--logs*, *--backtrace* and the options for values;
- *--paused*, *--keep-last*, *--max-size*, *--snapshot-on* and *--max-snapshots*;
- *--own-code*, *-r*, *--during*, *--tid* and *--pid*.

# JSON

The document has *version*, *complete*, *gaps*, *times*, *result* (passed, failed or
updated), *notes*, *hints* and *failures*, and for a sampled clock the members that
*xtrace-diff*(1) has. For each note, *hints* has an ending that suggests the
nearest names, or an empty one. Notes also go to standard error. A failure has
these members, which are null where they do not apply:

*rule*
	command, forbid, budget, bytes, calls, exact or time.

*message*
	The sentence that the text shows.

*function*, *file*, *line*, *caller*, *caller_file*, *caller_line*, *path*
	As in *xtrace-diff*(1). For a budget, they are of a call on the path that most of
	its calls took.

*call_file*, *call_line*
	Only if the trace has call sites: the line that made most of the calls.

*under*
	The function or region whose call broke a budget.

*before*, *after*, *limit*
	Calls, bytes, or median nanoseconds for a time. For the rule calls, the limit is that of
	the tolerance, or *before* if the function is new or is within it.

*weight*, *external*, *external_calls*
	What a cause adds: its weight in calls, and the kind and number of its external calls.

*test*
	The test in which it weighs too much, if it does not in the whole run.

*upgrade*
	Words for the libraries on its path whose versions have changed.

*consequences*
	What rose with it, each with *function*, *caller*, *before* and *after*.

# CI FORMATS

*junit*
	JUnit XML, with a test case for each failure, or one that passes. A case is named
	by its rule, function, caller and scope. Notes are in *system-out*.

*github*
	Workflow commands for GitHub Actions, which shows each failure as an error
	annotation and each note as a notice. They work only on standard output, so give
	no *-o*.

In both, a failure's file and line are those of the call if they are known, else of
the caller, else of the nearest function of the project. The path starts at the top
of the git checkout that holds the project. If the check cannot judge, neither is
written.

# EXIT STATUS

*0*
	It passed, or the baseline was stored.

*1*
	A regression, a broken rule or a failing command.

*2*
	It cannot judge: bad usage, a mistake in a file, a trace with no calls of the
	project, a gap that was not requested, or other options than the baseline's. Nor
	can it if a Python function is the project's on one side and a library's on the
	other, as when only one ran an installed copy; *--all-code* avoids that. A
	trace that is still being recorded is judged only with *--during*. Missing
	stack samples do not matter.

# EXAMPLES

```
xtrace check --update calls.baseline -- pytest -q
xtrace check calls.baseline --rules calls.rules -- pytest -q
xtrace check --against main -- pytest -q
xtrace check --budget 'db.query 3 under checkout' --forbid time.sleep
xtrace check --budget 'load 50MB' --budget 'handle 10kB retained' --python app.py
xtrace check --exact --format markdown -d after.data calls.baseline
```

# SEE ALSO

*xtrace*(1), *xtrace-baseline*(5), *xtrace-diff*(1), *xtrace-record*(1)

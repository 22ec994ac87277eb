xtrace-view(1)

# NAME

xtrace-view - write a page with a summary, a timeline and flame graphs

# SYNOPSIS

*xtrace view* [_options_] [_dir_]

*xtrace view* [_options_] _before_ _after_

# DESCRIPTION

Writes a trace as one HTML file, and opens it if there is a browser. The page
needs no server, and its content security policy forbids it any request.

*Summary*
	What *xtrace-summary*(1) says, beside the tabs; *u* hides or shows it. Click a
	finding, a row or a name to select that function. The timeline then zooms to
	its longest call. A comparison has no summary.

*Timeline*
	Each process, with a row for each thread, asyncio task and greenlet. A
	task's row has a solid bar while it runs and a dashed line while it is
	suspended, and names the place that created it. Regions are frames, and
	marks are flags. Click a row's name to see all its levels. A call that
	was recorded with *-A* or *-R* shows its arguments and result, and the
	records of *--logs* are flags too.

	The busiest process and thread come first. A thread that mostly waits for
	work, and does less than a twentieth of what the busiest does, is under a
	closed heading, as are a thread's tasks if it has more than 12. Frames that
	only wait for work are blank.

	With *record --waits*, a bar above each thread's calls shows its waits, in a
	colour for each state, and the calls turn grey meanwhile. An arrow leads from
	the thread that ended a wait, once the wait is wide enough or is selected. A
	selected wait names that thread and the call that it was in, and *g* goes
	there. A selected thread gives its time in each state.

	With *record --memory*, each process begins with a chart of its heap and its resident
	size, with a line at the high-water mark.

	With *--awaits*, each call is whole, with yellow *<await>* frames, and tasks
	have no rows. Work that was handed on lies below its caller if there is room,
	and otherwise in the first free row of the thread's concurrent work. There are
	then no waits.

*Flame graph*
	The calls of all threads, merged by path. Width is total time. Here and in
	the next tab, idle time is left out until *x* brings it back. With
	*--awaits*, a frame is as wide as all the work in it, which may be more than
	its own time.

	With *record --memory*, *m* changes the width in both tabs to the bytes that were
	allocated, retained, or live at the peak. See MEMORY in *xtrace-report*(1).

*Bottom-up*
	Each function's self time, with its callers below it.

*Difference*
	Only with two traces. The paths of both: red where they take longer in
	_after_, and blue where they take less. Functions are matched by name, so
	their lines may move. The table gains the changes, and the other tabs show
	_after_.

*Functions*
	The rows of *xtrace-report*(1). Click a heading to sort by it. *Busy self* is
	the self time that is not idle, and *l* leaves only the project's functions.
	*Elapsed* includes a coroutine's awaits, and \* marks a total with inherited
	time.

*What if*
	Only with *record --waits*. The ranking of *xtrace-whatif*(1), a chart of
	gain against speed-up, and the model's doubts. It is of the whole run,
	whatever the filters.

Python frames are blue, R frames teal, builtins green, native frames orange, regions purple and
garbage collections red. The project's frames have a strong colour and a bold
name, and those of libraries are pale; in lists, their swatches are hollow. The
project is as for *--own-code*, with regions and without a launcher's main module.

*Project first* (*l*) hides the library frames that only lead to the project's
code, such as a server's, from the timeline and the flame graph. What they call
takes their place. It is on at first if a stack is more than 20 frames deep.

A count of calls never includes resumes, which are named beside it. The selected
function stays selected in every tab, with its callers, callees and source
below. A search finds any part of the name of a function, a mark or a row, in
any case. What the trace lacks is told at the top. With *record --call-sites*,
each line of source has the time and the number of the calls that it made.

The table and the flame graphs have net times by default, and the top of the page
says how much was taken off and what is estimated. The timeline is always as
recorded, with a grey block for each long stretch of xtrace's own work.

Everything works by keyboard, and *?* lists the keys. The theme follows the
system's until *t* changes it.

# SIZE

A page is at most 20 MB. The figures of each function and path in it are always
exact. What a larger trace loses, the page says:

- Beyond a million frames and waits, the timeline merges short neighbours into
  striped blocks. To see them apart, choose a part of the run with *-r*.
- The timeline has the 10,000 busiest threads and tasks, up to 1,000 levels of
  each, and 50,000 marks.
- The 50,000 longest calls keep their values: 16 arguments, of 4 kB in all or
  200 bytes each.
- Each flame graph has the 200,000 paths with the most time, to 1,000 levels, or
  256 when bottom-up. One in bytes has a third as many.
- The charts of memory have 100,000 points together.
- The table has the 100,000 functions with the most time. Names are cut at 1,000
  bytes.

If that is still too large, all these counts shrink together.

# WHAT A PAGE REVEALS

It holds the traced command lines, the paths of source files, the text of marks and log records,
any recorded *values*, and the *source code* of the functions that it shows, read
when it is written. The command and the page both say if it holds the last two.

A trace can name any file. So source is taken only from a file of Python, Cython,
R, C, C++ or Rust whose line defines a function of that name (in R, any function),
and only to the end of that definition or for 16 kB. A lambda or a comprehension
gets its one line. The bodies of modules and classes are never included.

# OPTIONS

See *xtrace*(1) for *-d*, *--times* and the filters, which apply to both traces, and
for *--no-samples*. Sampled frames are in all but the timeline and a comparison.

*-o*, *--output* _file_
	The page to write. The default is _xtrace.html_. It appears whole or not at
	all. *-* is standard output, and a name that ends in _.gz_ is compressed;
	neither is opened.

*--weight* time|allocated|retained|peak, *--at-peak*
	Open the page on the flame graph in these bytes. A comparison has no sizes.

*--no-open*
	Do not start a browser.

*--no-source*
	Leave all source code out, and read no source file.

*--no-values*
	Leave recorded arguments and results out.

*--no-waits*
	Leave waits, CPU times and the What if tab out, which saves the time to work
	them out.

*--max-size* _size_
	Keep less detail, so that the page is at most this large, such as *5M*. More
	than the default of *20M* does not raise the counts above.

# ENVIRONMENT

*BROWSER*
	Commands to open the page with, separated by colons and tried in turn. *%s*
	stands for the file. Without it, *xdg-open* is used if *DISPLAY* or
	*WAYLAND_DISPLAY* is set.

# EXAMPLES

```
xtrace view
xtrace view --own-code --no-source -o checkout.html
xtrace view xtrace.data.old xtrace.data
```

# SEE ALSO

*xtrace*(1), *xtrace-summary*(1), *xtrace-tui*(1), *xtrace-export*(1)

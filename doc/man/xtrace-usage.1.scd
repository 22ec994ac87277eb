xtrace-usage(1)

# NAME

xtrace-usage - list what one package calls in another, and with what

# SYNOPSIS

*xtrace usage* *--from* _package_ *--to* _package_ [_options_]

# DESCRIPTION

Lists each function of one package that another calls directly, from Python,
Cython or C, most called first. Under it are its callers and, for calls whose
arguments were recorded with *-A*, each distinct signature. Types are enough, so
record with *--types-only* if values may be secret.

```
skimage made 120237 calls of 171 functions in numpy, 8530 (7.1%) from compiled code

     31443  numpy.ndarray.astype
     31051    with (numpy.ndarray, type)
       327    with (numpy.ndarray, type, copy=bool)
     30196    from skimage.graph._rag._add_edge_filter  .../graph/_rag.py:80
       106    from skimage.graph._mcp._offset_edge_map  .../graph/_mcp.cpython-311-x86_64-linux-gnu.so
```

A caller's place is where it is defined. In a trace from *record --call-sites* it
is the line of the call, and a caller is listed for each of its lines; in JSON,
those have *call_file* and *call_line* too. Compiled code
without DWARF has only its binary. Functions of one name share an entry.

If there are no such calls, a message says why, and the status is still 0.

# OPTIONS

See *xtrace*(1) for *--times*, the filters, colour and the pager.

*--from* _package_, *--to* _package_
	The package that calls, and the one that is called. See PACKAGES.

*-d*, *--data* _dir_
	A data directory. Give it several times to add up traces. A gap then names
	its directory.

*--top* _n_
	Only the _n_ most called functions. The totals stay those of all.

*--format* text|json|csv
	What to write.

# PACKAGES

[[ *Name*
:[ *Means*
|  numpy, numpy.linalg, numpy.ndarray
:  A package, module or class, by the name that is imported, and all inside it
|  \_\_main\_\_
:  The main script. With *-m*, that is in its own package too
|  builtins
:  The likes of sorted and str.join
|  libz, app
:  A binary, by its file's name up to a dot or a hyphen

A Python function is in the module that defines it, which may not be the one
that exports it. A native function is also in the package whose folder holds its
binary, and NumPy's C API is in *numpy*.

Where one package is inside the other, a function counts for the inner one
alone: *--from numpy.fft --to numpy* lists what numpy.fft needs from the rest.
The same name twice lists a package's calls of itself.

# DIRECT CALLS

A call is direct if no recorded function is between the two. Regions do not
count, nor do the frames that *record --interpreter* adds.

- What a builtin such as *sorted* calls back, what a garbage collection runs,
  and what an import runs are not direct calls. That includes the
  initialisation of an extension module.
- A generator or coroutine is called once, by whoever runs its first step.
  Frames that are resumed or inherited are callers, but not calls.
- Code that is not recorded counts as its caller. So a *cdef* function's calls
  are those of the *def* function above it, unless *-P* records it. If a
  subscript or an attribute of a C type calls a function, as
  *a.flags.writeable = False* calls *setflags*, the code that has it is the
  caller.
- The same holds for frames that a filter hides: *-H* looks through a wrapper.
  *-F* must keep the callers, so use it to choose among those. A harness is not
  hidden, as if *--all-frames* were given.

# SIGNATURES

A C callable's signature has the types that were passed by position, with
*self* first, and then its keywords in alphabetical order. A Python function's
has every parameter by name, however it was passed, and defaults too.

Where an argument was a short tuple or list, the types of its items follow the
signature, as in "arg1 holds int, str". *--types-only* records no items.

# JSON AND CSV

The document has *version*, *complete*, *gaps*, *from*, *to*, *calls*,
*compiled_calls* (those whose caller is not a Python function) and *functions*.
A function has:

*name*, *calls*
	As in the text.

*callers*
	Each with *name*, *kind*, *file*, *line* and *calls*.

*signatures*
	Each with *signature* (as in the text), *args* (a list of types), *keywords*
	(types by name) and *calls*. If short tuples or lists were passed, *items* has
	an object for each such *argument*, with the *types* that it held.

CSV has a row for each function, with those four columns. The last two are lists
of a count and a text, separated by "; ".

# EXAMPLES

How a part of scikit-image's tests uses NumPy:

```
xtrace record -A 'numpy.*' --python -m pytest --pyargs skimage.draw skimage.graph \\
	skimage.measure.tests.test_regionprops \\
	skimage.segmentation.tests.test_watershed -k 'not test_reproducibility'
xtrace usage --from skimage --to numpy
```

With scikit-image 0.25.2, NumPy 2.3.5 and Python 3.11, those 273 tests make
about 120,000 calls of 171 functions, and *7%* of the calls come from compiled
code. The tests are themselves in *skimage*, and their counts vary by about 1%
from run to run. In the same trace, *--from scipy* gives 92%, mostly calls of
NumPy's C API.

# SEE ALSO

*xtrace*(1), *xtrace-record*(1), *xtrace-graph*(1)

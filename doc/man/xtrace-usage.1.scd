xtrace-usage(1)

# NAME

xtrace-usage - list what one package calls in another, and with what

# SYNOPSIS

*xtrace usage* *--from* _package_ *--to* _package_ [_options_]

# DESCRIPTION

Lists each function of one package that another calls directly, from Python,
Cython or C, by its public name and most called first. Indexing of arrays and
tensors is among them, as *\_\_getitem\_\_* and *\_\_setitem\_\_*.

Under each function are its callers. For calls whose arguments were recorded
with *-A*, there are also the operators that made them, the keywords that they
passed, and each distinct form of call. Types are enough, so record with
*--types-only* if values may be secret.

```
skimage made 1472 calls of 76 functions in numpy, 201 (13.7%) from compiled code
Operators made at least 333 of the calls, and indexing 442

       329  numpy.ndarray.__getitem__
        54    with numpy.ndarray<float64, 1d>[slice, NoneType]
...
       104  numpy.multiply
        92    as operator *
        12    as operator *=
        54    with (numpy.ndarray<float64, 1d>, numpy.float64) as *
...
        82  numpy.arange
        81    passing dtype=
        81    with (int, dtype=type<numpy.float64>)
         1    with (int)
        54    from skimage.measure._moments.moments_central  .../measure/_moments.py:264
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
  are those of the *def* function above it, unless *-P* records it. If an
  attribute of a C type calls a function, as
  *a.flags.writeable = False* calls *setflags*, the code that has it is the
  caller.
- The same holds for frames that a filter hides: *-H* looks through a wrapper.
  *-F* must keep the callers, so use it to choose among those. A harness is not
  hidden, as if *--all-frames* were given.

# FORMS

A form has the types that the caller passed by position, with *self* first, and
then its keywords in alphabetical order. Defaults are left out, and what went
into \*args and \*\*kwargs is spelled out.

[[ *Written*
:[ *Means*
|  numpy.ndarray<int64, 2d>
:  An array or a tensor, with its dtype and its number of dimensions
|  type<float>, numpy.dtype<int8>
:  That class, or that dtype. With *--types-only*, only the type
|  (A, B) as \*=
:  An operator made the call
|  A[slice, int], A[B] = C
:  Indexing, and assigning to an index
|  axis?=int
:  The parameter was passed, but the trace does not say how
|  arg1 holds int, str
:  The items of short tuples and lists. *--types-only* records none

A Python function's keywords come from its caller's bytecode, so *axis=None* is
passed even if that is the default. The bytecode does not tell for a call with \*
or \*\*, from compiled code or through a wrapper in C, nor for a generator or a
function of over 48 parameters. Then the parameters that do not hold their
default object get "?=". Before Python 3.11, and in a trace from an older xtrace,
all of them do. A method's last positional argument counts as left out if it is
the default object. Before Python 3.11, a method that is called through its class,
as in *Base.f(self)*, seems to be passed its next parameter too.

NumPy's operators are told from calls of the same ufunc by name, in Cython too.
They show what NumPy really calls: *a \*\* 2* is *numpy.square*, *2 < a* is
*a > 2*, and the result of *a += b* is a third argument. Arithmetic on NumPy's
scalars calls no ufunc. In other packages, any call of a special method such as
*\_\_mul\_\_* counts as its operator. One that is another method's alias has
that method's name, so *-t* is *torch.Tensor.neg*, and is not counted as an
operator. A function with a decorator goes by the decorator's wrapper, as
*t \*\* 2* does in PyTorch.

# JSON AND CSV

The document has *version*, *complete*, *gaps*, *from*, *to*, *calls*,
*compiled_calls* (those whose caller is not a Python function), *described_calls*
(those whose arguments were recorded), *operator_calls*, *indexing_calls* and
*functions*. A function has:

*name*, *public_name*, *calls*
	The name by which it is defined, and then as in the text.

*callers*
	Each with *name*, *kind*, *file*, *line* and *calls*.

*signatures*
	The types as they were recorded, so a Python function's has every parameter by
	name, and defaults too. Each has *signature* (a text), *args* (a list of types), *keywords*
	(types by name) and *calls*. If short tuples or lists were passed, *items* has
	an object for each such *argument*, with the *types* that it held.

*forms*
	Each with *form* (as in the text), *operator* or null, *calls*, *arguments*, and
	*items* as above. An argument has *name*, *type*, and *passed*: "position",
	"keyword" or "unknown". An array also has *dtype* and *dimensions*, and a class
	or a dtype has its name as *value*.

*operators*, *keywords*
	Each with *name* and *calls*.

CSV has a row for each function, with the columns *name*, *calls*, *callers*,
*signatures*, *public_name*, *forms*, *operators* and *keywords*. A list is of a
count and a text, separated by "; ".

# EXAMPLES

How a part of scikit-image's tests uses NumPy:

```
xtrace record -A 'numpy.*' --call-sites --python -m pytest \\
	--pyargs skimage.draw skimage.graph skimage.measure.tests.test_regionprops \\
	skimage.segmentation.tests.test_watershed -k 'not test_reproducibility'
xtrace usage --from skimage --to numpy
```

The tests are themselves in *skimage*. In the same trace, *--from scipy* lists
mostly calls of NumPy's C API. To find the functions that are passed *out=*:

```
xtrace usage --from skimage --to numpy --format json |
	jq -r '.functions[] | select(any(.keywords[]; .name == "out")) | .public_name'
```

# SEE ALSO

*xtrace*(1), *xtrace-record*(1), *xtrace-graph*(1)

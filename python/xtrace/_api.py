"""The functions that programs call while they are being recorded.

The runtime knows this module by name, and leaves its frames out. What they call would be recorded,
so they call next to nothing.
"""

import os
import sys

from . import _runtime
from ._error import Error

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Optional, TypeVar

    from ._reading import Trace
    from ._recorder import Recorder

    Function = TypeVar("Function", bound=Callable[..., Any])


class record:
    """Records a `with` block into a data directory: every thread, and children started meanwhile.

    The options are those of `xtrace record`, as words ("-F", "shop.*") or as keywords
    (waits=True, arguments="numpy.*"). A list gives an option several times.

    The directory may have %h, %p and %r, and each rank of a job gets a folder of its own beneath
    it, as with -d. Once the block has begun, `directory` is where this process's trace is.
    """

    def __init__(
        self,
        directory: "str | os.PathLike[str]" = "xtrace.data",
        *options: str,
        **keywords: object,
    ) -> None:
        if isinstance(directory, str) and directory.startswith("-"):
            import warnings

            message = f"record() takes {directory!r} for the directory; options come after that"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        self.directory = os.path.abspath(os.fsdecode(directory))
        # A percent sign in the current folder's own path is no placeholder.
        here = "" if os.path.isabs(directory) else os.getcwd().replace("%", "%%")
        self._pattern = os.path.normpath(os.path.join(here, os.fsdecode(directory)))
        self._options = options
        self._keywords = keywords
        self._recorder: "Optional[Recorder]" = None
        self._run_folder = ""  # Each recording has one, with a random name.
        try:
            _runtime.load()
        except Error:
            return  # __enter__ will raise it.
        _use_methods_in_c()

    def __enter__(self) -> "record":
        from ._recorder import Recorder, words_for

        recorder = Recorder()
        try:
            recorder.start(self._pattern, [*words_for(self._keywords), *self._options])
            chosen = os.path.dirname(recorder.run_folder)
            if chosen != os.path.realpath(self.directory):
                self.directory = chosen
            problem = _runtime.begin(recorder.run_folder)
            if problem:
                raise Error(f"cannot record into {self.directory}: {problem}")
            recorder.has_begun = True
        except BaseException:
            recorder.finish()
            raise
        self._recorder, self._run_folder = recorder, recorder.run_folder
        return self

    def __exit__(self, *exception: object) -> None:
        self._finish()

    def _finish(self) -> None:
        recorder, self._recorder = self._recorder, None
        if recorder:
            _runtime.end()
            recorder.finish()
            recorder.pass_on_warnings()

    def load(self, *, times: "Optional[str]" = None) -> "Trace":
        """What this block recorded, as from xtrace.load().

        The next recording into the same directory moves it to DIRECTORY.old, or to
        DIRECTORY/old if the directory cannot be renamed, where it is still
        found. After one more it is gone, and this raises Error.
        """
        from ._reading import Trace

        directory = self._find()
        # One more call would misplace its warnings.
        trace = Trace(directory, [] if times is None else [f"--times={times}"])
        if self._find() != directory:
            raise Error(f"the trace in {directory} was replaced while it was being read")
        return trace

    def _find(self) -> str:
        if not self._run_folder:
            raise Error("nothing has been recorded yet; use this in a `with` statement first")
        real, run = os.path.split(self._run_folder)
        for directory in self.directory, real, real + ".old", real + "/old", real + "/single.old":
            if os.path.isdir(os.path.join(directory, run)):
                return directory
        raise Error(
            f"this recording's trace in {self.directory} was replaced or removed; "
            "to keep several, give each a directory of its own"
        )


def recording() -> "Optional[str]":
    """The data directory of the recording that this process is in, or None."""
    return _runtime.directory()


def start() -> None:
    """Records this process again after stop(), or for the first time under --paused."""
    _runtime.start()


def stop() -> None:
    """Stops recording this process, in all its threads, and takes the hooks out."""
    _runtime.stop()


def mark(text: str) -> None:
    """Puts a text, cut to 1,024 bytes, at this point of the trace."""
    if type(text) is not str and not isinstance(text, str):
        raise TypeError(f"xtrace.mark() takes a str, not {type(text).__name__}")
    _runtime.mark(text)


class region:
    """A named frame around a `with` block, or around each call of a decorated function."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        if type(name) is not str and not isinstance(name, str):
            raise TypeError(f"xtrace.region() takes a name, not {type(name).__name__}")
        self.name = name

    def __enter__(self) -> "region":
        _runtime.begin_region(self.name)
        return self

    def __exit__(self, *exception: object) -> None:
        _runtime.end_region(self.name)

    def __call__(self, function: "Function") -> "Function":
        from ._wrap import wrap

        return wrap(function, self)  # type: ignore[no-any-return]


def _use_methods_in_c() -> None:
    """A Ctrl-C in a block's last operation would be raised as a Python __exit__ began."""
    for owner, name, function in (
        (record, "__exit__", _runtime.exit_record),
        (region, "__enter__", _runtime.enter_region),
        (region, "__exit__", _runtime.exit_region),
    ):
        setattr(owner, name, _runtime.as_method(function))


def around_function(function: "Any", around: region) -> "Any":
    def wrapper(*arguments: object, **keywords: object) -> object:
        with around:
            return function(*arguments, **keywords)

    return wrapper


def around_generator(function: "Any", around: region) -> "Any":
    def wrapper(*arguments: object, **keywords: object) -> "Any":
        with around:
            return (yield from function(*arguments, **keywords))

    return wrapper


def around_coroutine(function: "Any", around: region) -> "Any":
    async def wrapper(*arguments: object, **keywords: object) -> object:
        with around:
            return await function(*arguments, **keywords)

    return wrapper


def _first_step(inner: "Any") -> "Any":
    """The wrapper closes it. An event loop that knew of both would close them at the same time."""
    hooks = sys.get_asyncgen_hooks()
    try:
        sys.set_asyncgen_hooks(None, lambda generator: None)
        return inner.__anext__()
    finally:
        sys.set_asyncgen_hooks(*hooks)


def around_async_generator(function: "Any", around: region) -> "Any":
    async def wrapper(*arguments: object, **keywords: object) -> "Any":
        inner = function(*arguments, **keywords)
        step = _first_step(inner)
        with around:
            while True:
                try:
                    item = await step
                except StopAsyncIteration:
                    return
                try:
                    sent = yield item
                except GeneratorExit:
                    await inner.aclose()
                    raise
                except BaseException as error:
                    step = inner.athrow(error)
                else:
                    step = inner.__anext__() if sent is None else inner.asend(sent)

    return wrapper


if _runtime.is_connected:
    _use_methods_in_c()

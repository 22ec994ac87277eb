"""A notebook's cells, whose code has the names of files that do not exist."""

import linecache
import os
import re
import shutil
import sys
from contextlib import ExitStack, contextmanager, suppress
from typing import Dict, Iterator


def _labels() -> Dict[str, str]:
    """Such as "In[3]", by the names of the files."""
    try:
        describe = sys.modules["IPython"].get_ipython().compile.format_code_name
    except (KeyError, AttributeError):
        return {}
    found = {name: describe(name) for name in list(linecache.cache)}
    return {name: words[1] for name, words in found.items() if words}


def labels_by_base_name() -> Dict[str, str]:
    return {os.path.basename(name): label for name, label in _labels().items()}


def name_cells(text: str) -> str:
    labels = labels_by_base_name()
    return re.sub(r"(?<![^ (])[^ (]+(?=:\d)", lambda file: labels.get(file[0], file[0]), text)


@contextmanager
def cells_on_disk() -> Iterator[None]:
    """Lets a command read their source. It may be secret, so it stays no longer than that."""
    with ExitStack() as undo:
        with suppress(OSError):
            ours = set()
            for name in filter(os.path.isabs, _labels()):
                folder = os.path.dirname(name)
                if folder not in ours:
                    os.mkdir(folder, 0o700)  # If it is there, the kernel's debugger fills it.
                    undo.callback(shutil.rmtree, folder, ignore_errors=True)
                    ours.add(folder)
                with open(name, "x", encoding="utf-8", errors="replace") as file:
                    file.writelines(linecache.getlines(name))
                os.utime(name, (0, 0))  # or it would seem to have changed since the recording
        yield

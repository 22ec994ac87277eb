# exit: 0
# calls: leaf=2 copy=1
"""Code objects are replaced, marshalled and compared after they have run."""

import dis
import marshal
import types


def leaf():
    return 1


def other():
    return 2


code = leaf.__code__
leaf()
loaded = marshal.loads(marshal.dumps(code))
print(loaded == code, hash(loaded) == hash(code), types.FunctionType(loaded, {})())
names = {"co_qualname": "copy"} if hasattr(code, "co_qualname") else {}
other.__code__ = code.replace(co_name="copy", **names)
print(other(), [instruction.opname for instruction in dis.get_instructions(code)])

# exit: 0
# calls: leaf=1 Importer.exec_module=1 made=1
"""An import hook makes a module from a subclass of the module type."""

import importlib.util
import sys
import types


def leaf():
    return 1


class Module(types.ModuleType):
    pass


class Importer:
    def find_spec(self, name, path, target=None):
        return importlib.util.spec_from_loader(name, self) if name == "virtual" else None

    def create_module(self, spec):
        return Module(spec.name, doc="documented")

    def exec_module(self, module):
        exec("def made(): return __name__, __doc__", vars(module))


sys.meta_path.insert(0, Importer())
print(importlib.import_module("virtual").made(), leaf(), types.ModuleType.__init__)

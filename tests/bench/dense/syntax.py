"""The standard library's visitors over a syntax tree."""

import ast
import inspect
import pprint

tree = ast.parse(inspect.getsource(pprint))
print(len(ast.unparse(tree)), sum(1 for _ in ast.walk(tree)))

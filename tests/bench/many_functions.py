"""A program that calls many functions of the standard library. It takes a count of rounds."""

import ast
import difflib
import inspect
import io
import pprint
import sys
import tokenize

text = inspect.getsource(difflib)
for _ in range(int(sys.argv[1])):
    tree = ast.parse(text)
    ast.unparse(tree)
    pprint.pformat(ast.dump(tree)[:20000].split())
    list(tokenize.generate_tokens(io.StringIO(text).readline))
    difflib.SequenceMatcher(None, text[:4000], text[1000:5000]).ratio()

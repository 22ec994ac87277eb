"""The syntax trees of a package of the standard library: very many small objects that stay."""

import ast
import asyncio
from pathlib import Path

sources = [path.read_text() for path in sorted(Path(asyncio.__file__).parent.glob("*.py"))]
trees = [ast.parse(source) for source in sources]
codes = [compile(tree, "module", "exec") for tree in trees]

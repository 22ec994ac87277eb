"""The packages whose history history.py judges, and the regressions that it seeds in them.

The packages were chosen for quick suites and for variety. The releases are the ten latest that the
index offered, without pre-releases. The seeds were chosen by reading the code, and kept if the
suite still passed and made more calls. No seed was dropped for being missed.
"""

from typing import NamedTuple

from gate.seeds import Seed

PYTHON = "3.11"

# Every list of requirements is whole, and is installed without looking at dependencies.
BUILD_TOOLS = """
    setuptools==84.2.1 flit_core==3.12.0 poetry-core==2.5.0 hatchling==1.33.0 packaging==26.4
    pathspec==1.1.1 pluggy==1.7.0 tomlkit==0.15.3 trove-classifiers==2026.9.21.13
    """
TEST_TOOLS = "pytest==8.3.5 iniconfig==2.3.1 packaging==26.4 pluggy==1.7.0 PyYAML==6.0.5"

PYTEST = "-m pytest -q --tb=short -p no:cacheprovider tests"


class Package(NamedTuple):
    name: str
    releases: str
    # By the first release that has them. Later releases keep them until the next entry.
    libraries: dict[str, str] = {}
    # The interpreter's arguments.
    suite: str = PYTEST
    # Tests that fail in some release. No release runs them, so that they cause no change.
    deselected: str = ""
    # Changes to the last release.
    seeds: dict[str, Seed] = {}


def before(file: str, line: str, added: str, function: str) -> Seed:
    return Seed(file, line, added + line, function)


TRIO = """
    trio==0.35.0 attrs==26.1.0 idna==3.22 outcome==1.3.0.post0 sniffio==1.3.1
    sortedcontainers==2.4.0
    """

JINJA2 = Package(
    "jinja2",
    "3.0.1 3.0.2 3.0.3 3.1.0 3.1.1 3.1.2 3.1.3 3.1.4 3.1.5 3.1.6",
    # The MarkupSafe that was current when each release came out.
    libraries={
        "3.0.1": "MarkupSafe==2.0.1",
        "3.1.0": "MarkupSafe==2.1.1",
        "3.1.3": "MarkupSafe==2.1.3",
        "3.1.4": "MarkupSafe==2.1.5",
        "3.1.5": "MarkupSafe==3.0.2" + TRIO,
    },
    # In 3.0.1 it fails, traced or not, on the tracebacks of Python 3.11.
    deselected="tests/test_debug.py::TestDebug::test_runtime_error",
    seeds={
        "a lost cache": Seed(
            "src/jinja2/lexer.py", "_lexer_cache.get(key)", "None", "jinja2.lexer.Lexer.__init__"
        ),
        "parsing twice": before(
            "src/jinja2/environment.py",
            "                source = self._parse(source, name, filename)\n",
            "                self._parse(source, name, filename)\n",
            "jinja2.environment.Environment._parse",
        ),
        "a new helper for each template": Seed(
            "src/jinja2/environment.py",
            "        return Parser(self, source, name, filename).parse()\n",
            """
        self._refuse_overrides(str(source))
        return Parser(self, source, name, filename).parse()

    def _refuse_overrides(self, source):
        import unicodedata

        for line in source.splitlines():
            for char in line:
                if unicodedata.bidirectional(unicodedata.normalize("NFC", char)[0]) == "RLO":
                    raise ValueError(line)
""",
            "jinja2.environment.Environment._refuse_overrides",
        ),
        "a file read for each template": before(
            "src/jinja2/environment.py",
            '        return compile(source, filename, "exec")',
            "        import importlib.metadata\n"
            '        source += "\\n# Jinja " + importlib.metadata.version("jinja2")\n',
            "importlib.metadata.version",
        ),
    },
)

SQLITE_LIBRARIES = """
    click==8.5.1 click-default-group==1.2.4 python-dateutil==2.9.0.post0 six==1.17.0
    sqlite-fts4==1.0.3 tabulate==0.10.0 hypothesis==6.179.0 sortedcontainers==2.4.0
    """

SQLITE_UTILS = Package(
    "sqlite-utils",
    "3.38 3.39 3.39.1 4.0 4.1 4.1.1 4.2 4.2.1 4.2.2 4.4",
    libraries={
        "3.38": SQLITE_LIBRARIES,
        "4.2": SQLITE_LIBRARIES + "typing_extensions==4.15.0",  # imported, but not declared
        "4.2.1": SQLITE_LIBRARIES,
    },
    # The tests of the command line and of the manual are left out for their time. Hypothesis's
    # profile fixes its seed.
    suite=PYTEST + " --ignore-glob=*/test_cli*.py --ignore=tests/test_docs.py"
    " --hypothesis-profile=ci",
    seeds={
        "a query for each row": Seed(
            "sqlite_utils/db.py",
            "        for row in cursor:\n            yield dict(zip(columns, row))\n\n    def pks_",
            """
        for row in cursor:
            types = self.columns_dict
            yield {k: bytes(v) if types.get(k) is bytearray else v for k, v in zip(columns, row)}

    def pks_""",
            "sqlite_utils.db.Queryable.columns_dict",
        ),
        "a summary made inside its loop": before(
            "sqlite_utils/utils.py",
            "    return types_for_column_types(all_column_types)\n",
            "        types_for_column_types(all_column_types)\n",
            "sqlite_utils.utils.types_for_column_types",
        ),
        "a new helper that runs SQL": Seed(
            "sqlite_utils/db.py",
            "                        raise\n        return result\n",
            """                        raise
        self._verify()
        return result

    def _verify(self):
        self.db.conn.execute("PRAGMA quick_check").fetchall()
""",
            "sqlite_utils.db.Table._verify",
        ),
    },
)

MARKDOWN = Package(
    "markdown",
    "3.10 3.10.1 3.10.2 3.10.3 3.11 3.11.1 3.11.2 3.11.3 3.11.4 3.11.5",
    suite="-m unittest discover tests",
    seeds={
        "a lost cache": Seed(
            "markdown/util.py",
            "@lru_cache(maxsize=None)\n",
            "",
            "markdown.util.get_installed_extensions",
        ),
        "sorting for each lookup": Seed(
            "markdown/util.py", "if not self._is_sorted:", "if True:", "list.sort"
        ),
        "a pattern compiled for each use": Seed(
            "markdown/inlinepatterns.py",
            "return self.compiled_re\n",
            "return re.compile(self.compiled_re.pattern, self.compiled_re.flags)\n",
            "re.compile",
        ),
    },
)

CLICK = Package(
    "click",
    "8.2.1 8.3.0 8.3.1 8.3.2 8.3.3 8.4.0 8.4.1 8.4.2 8.5.0 8.5.1",
    seeds={
        "the parser built twice": before(
            "src/click/core.py",
            "        opts, args, param_order = parser.parse_args(args=args)\n",
            "        ctx._opt_prefixes.update(self.make_parser(ctx)._opt_prefixes)\n",
            "click.core.Command.make_parser",
        ),
        "a message made before it is needed": before(
            "src/click/core.py",
            "        opts, args, param_order = parser.parse_args(args=args)\n",
            "        self._usage_for_errors = self.get_usage(ctx)\n",
            "click.core.Command.get_usage",
        ),
        "a file opened for each parameter": before(
            "src/click/core.py",
            "            _, args = param.handle_parse_result(ctx, opts, args)\n",
            """
            try:
                with open(".clickrc") as file:
                    ctx.meta["settings"] = file.read()
            except OSError:
                pass
""",
            "io.open",
        ),
    },
)

SQLPARSE = Package(
    "sqlparse",
    "0.4.3 0.4.4 0.5.0 0.5.1 0.5.2 0.5.3 0.5.4 0.5.5 0.6.0 0.6.1",
    seeds={
        "lexing twice": before(
            "sqlparse/engine/filter_stack.py",
            "            stream = lexer.tokenize(sql, encoding)\n",
            "            if isinstance(sql, str):\n"
            "                self.size = len(list(lexer.tokenize(sql)))\n",
            "sqlparse.lexer.Lexer.get_tokens",  # tokenize() only makes this generator
        ),
        "a deep copy of each statement": before(
            "sqlparse/engine/filter_stack.py",
            "                    stmt = grouping.group(stmt)\n",
            "                    import copy\n"
            "                    self.ungrouped = copy.deepcopy(stmt)\n",
            "copy.deepcopy",
        ),
        "a substitution for each word": Seed(
            "sqlparse/lexer.py",
            "val = value.upper()",
            "val = re.sub(' +', ' ', value).upper()",
            "re.sub",
        ),
    },
)

TOMLKIT = Package(
    "tomlkit",
    "0.12.5 0.13.0 0.13.1 0.13.2 0.13.3 0.14.0 0.15.0 0.15.1 0.15.2 0.15.3",
    seeds={
        "a list in place of a dict": Seed(
            "tomlkit/container.py",
            "        if key is not None and key in self._map:\n            current_idx =",
            "        if key is not None and key in list(self._map):\n            current_idx =",
            "tomlkit.items.SingleKey.__eq__",
        ),
        "a new helper for each document": Seed(
            "tomlkit/api.py",
            "    return Parser(string).parse()\n",
            """
    return _check_round_trip(Parser(string).parse())

def _check_round_trip(document):
    document._is_stable = Parser(document.as_string()).parse().as_string() == document.as_string()
    return document
""",
            "tomlkit.api._check_round_trip",
        ),
        "the line found for each value": before(
            "tomlkit/parser.py",
            "        val = self._parse_value()\n",
            "        self._position = self._src._to_linecol()\n",
            "tomlkit.source.Source._to_linecol",
        ),
    },
)

# The judge's limits may be fitted to the first set. The second shows how they do on other code, so
# it is judged only after a change to the judge is settled.
SETS = {
    "tuning": [JINJA2, SQLITE_UTILS, MARKDOWN],
    "held-out": [CLICK, SQLPARSE, TOMLKIT],
}

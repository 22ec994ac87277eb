"""The standard library's recursive-descent parser of TOML."""

import tomllib

table = '[[server]]\nname = "alpha"\nports = [8000, 8001]\nlimits = { cpu = 1.5, spare = true }\n'
print(len(tomllib.loads(table * 500)["server"]))

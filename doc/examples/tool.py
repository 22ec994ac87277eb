"""A command that is slow even to print its version."""

import argparse

import postcodes

parser = argparse.ArgumentParser()
parser.add_argument("--version", action="version", version="1.0")
parser.add_argument("postcode")
print(postcodes.district(parser.parse_args().postcode))

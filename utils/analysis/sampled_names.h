/* Names of C++ and Rust functions that people can read. */
#pragma once

/*
 * Without the arguments of templates and generics, and with the type of a Rust method in place of
 * its trait: "<a::Map<K> as b::Sink>::push::{{closure}}" gives "a::Map::push::{closure}". Malloc'd.
 */
char *sampled_names_shorten(const char *name);

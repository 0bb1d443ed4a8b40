"""The built-in samplers, one in each module. A module here is part of the hash of those that import it."""

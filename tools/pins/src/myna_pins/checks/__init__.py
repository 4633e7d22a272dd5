"""Finds damage that git does not flag. An alarm blocks a release, so it has to be certain."""

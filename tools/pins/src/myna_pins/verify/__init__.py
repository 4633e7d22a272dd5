"""Builds an assembled tree, demonstrates its features and compares its tests with the base's."""

"""Keeps an upstream tag plus ordered pinned commits buildable. The interface is the command."""

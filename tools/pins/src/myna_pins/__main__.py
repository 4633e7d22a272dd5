"""Runs the command as `python -m myna_pins`."""

from .cli import main

raise SystemExit(main())

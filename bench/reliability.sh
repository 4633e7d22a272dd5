#!/bin/sh
# Runs the stress and fault scenarios at full length, which takes about 45 minutes.
# Arguments go to pytest: `-k "not level"` leaves out the soak of 30 minutes.
set -eu
cd "$(dirname "$0")/.."
ulimit -n "$(ulimit -Hn)"
MYNA_FULL_LENGTH=1 exec "${PYTEST:-.venv/bin/pytest}" -m "slow or not slow" -raP --durations=10 \
  tests/server/test_server_load.py tests/server/test_server_faults.py \
  tests/server/test_write_faults.py tests/server/test_server_limits.py \
  tests/server/test_server_soak.py "$@"

#!/usr/bin/env bash
# Holds a lock across the rest of a script, as `exec 9>file; flock 9` does on one host.
set -euo pipefail

# shellcheck source=dist/caslock-hold.bash
. caslock-hold.bash

# The lock is released when the script and its children have ended. A loss stops them all.
caslock_hold -w 5m deploy

echo "deploying with token $caslock_token; press Enter to finish"
head -n 1 >/dev/null # Stands for the work.

#!/usr/bin/env bash
# Holds a lock across the rest of a script, as `exec 9>file; flock 9` does on one host.
set -euo pipefail

# Ends the script and its children. The coprocess that calls it is one of them.
# shellcheck disable=SC2046 # One argument for each child.
stop() { trap '' TERM; kill $$ $(pgrep -P $$); }

# The lock is released when the script ends, however it does.
coproc lock {
    # If a signal to the whole group ended the coprocess, bash would close the input of hold.
    trap : HUP TERM USR1 USR2 ALRM
    # 75 is a loss, and from 128 on a crash.
    caslock hold -w 5m deploy || (($? != 75 && $? < 128)) || stop
}
disown # So that a bare `wait` leaves it out.
read -r token <&"${lock[0]}"

echo "deploying with token $token; press Enter to finish"
head -n 1 >/dev/null # Stands for the work.

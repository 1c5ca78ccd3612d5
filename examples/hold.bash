#!/usr/bin/env bash
# Holds a lock across the rest of a script, as `exec 9>file; flock 9` does on one host.
set -euo pipefail

# The lock is released when the script ends, however it does. A loss ends it and its children.
# shellcheck disable=SC2046 # One argument for each child.
coproc lock { caslock hold -w 5m deploy || (($? != 75)) || kill $$ $(pgrep -P $$); }
disown # So that a bare `wait` leaves it out.
read -r token <&"${lock[0]}"

echo "deploying with token $token"
read -r -p 'Press Enter to finish: '

#!/usr/bin/env bash
# Holds a lock across the rest of a script, as `exec 9>file; flock 9` does on one host.
set -euo pipefail

# A loss ends this script. The lock is released when the script ends, however it does.
coproc lock { caslock hold -w 5m deploy || kill $$; }
read -r token <&"${lock[0]}"

echo "deploying with token $token"
read -r -p 'Press Enter to finish: '

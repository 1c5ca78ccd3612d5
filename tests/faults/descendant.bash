#!/usr/bin/env bash
# descendant.bash FOLDER NAME [stubborn|closed]...
#
# Stands for the work under a lock. It adds NAME to FOLDER/log every 20 ms, until FOLDER/go is gone.
# TERM, INT and HUP let it do so ten more times, or for ever if it is stubborn.
folder=$1 name=$2 rounds=6000
trap '((rounds > 10)) && rounds=10' HUP INT TERM
if [[ $* == *stubborn* ]]; then trap '' HUP INT TERM; fi
if [[ $* == *closed* ]]; then
    for ((number = 0; number < 64; ++number)); do eval "exec $number>&-"; done
    exec <>/dev/null >&0 2>&0
fi

exec {idle}<>"$folder/idle"
echo $$ >>"$folder/pids"
while ((rounds-- > 0)) && [[ -e $folder/go ]]; do
    echo "$name" >>"$folder/log"
    read -r -t 0.02 -u "$idle"
done

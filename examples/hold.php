<?php
// Works under a lock from PHP. Any language that can start a process does the same.

$holder = proc_open(['caslock', 'hold', '-w', '5m', 'deploy'], [['pipe', 'r'], ['pipe', 'w']], $pipes);
$token = fgets($pipes[1]);
if ($token === false) {
    exit(proc_close($holder)); // 1 if the lock stayed busy.
}

echo "deploying with token $token";
// Its output ends if the lock is lost, so wait for that beside the work, which here is our input.
[$ready, $none] = [[STDIN, $pipes[1]], null];
stream_select($ready, $none, $none, null);

fclose($pipes[0]); // Releases.
exit(proc_close($holder)); // 75 if the lock was lost.

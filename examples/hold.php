<?php
// Works under a lock from PHP. Any language that can start a process does the same.

// With --guard, a loss stops this process and all that it starts.
$command = ['caslock', 'hold', '--guard', (string) getmypid(), '-w', '5m', 'deploy'];
$holder = proc_open($command, [['pipe', 'r'], ['pipe', 'w']], $pipes);
$token = fgets($pipes[1]);
if ($token === false) {
    exit(proc_close($holder)); // 1 if the lock stayed busy.
}

// Children must inherit the pipe, so that the lock outlasts them. They inherit only a copy.
$pipe = 'pipe:[' . fstat($pipes[0])['ino'] . ']';
$numbers = array_filter(scandir('/dev/fd'), fn ($number) => @readlink("/dev/fd/$number") === $pipe);
$copy = fopen('php://fd/' . current($numbers), 'w');

echo "deploying with token $token";
system('head -n 1 >/dev/null'); // Stands for the work.

fclose($copy);
fclose($pipes[0]);
exit(proc_close($holder)); // Waits for the release.

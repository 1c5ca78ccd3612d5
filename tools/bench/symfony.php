<?php
// Takes and releases one lock through Symfony's PdoStore, and prints the cycles a second.
// Usage: BENCH_DSN=... BENCH_USER=... BENCH_PASSWORD=... php symfony.php TABLE WARM_UP SECONDS

declare(strict_types=1);

require 'Symfony/Component/Lock/autoload.php';

use Symfony\Component\Lock\LockFactory;
use Symfony\Component\Lock\Store\PdoStore;

[, $table, $warmUp, $seconds] = $argv;
$pdo = new PDO(getenv('BENCH_DSN'), getenv('BENCH_USER'), getenv('BENCH_PASSWORD'));
$driver = $pdo->getAttribute(PDO::ATTR_DRIVER_NAME);
if ($driver === 'pgsql') {
    // The store prepares each statement anew, which would cost three round trips in place of one.
    $pdo->setAttribute(PDO::PGSQL_ATTR_DISABLE_PREPARES, true);
} elseif ($driver === 'sqlite') {
    $pdo->exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL');
}

// The lease is the store's. One given to the lock would cost an UPDATE after each INSERT.
$store = new PdoStore($pdo, ['db_table' => $table], initialTtl: 30);
$lock = (new LockFactory($store))->createLock('bench.0', ttl: null);

$rate = function (float $seconds) use ($lock): float {
    $start = hrtime(true);
    $cycles = 0;
    do {
        $lock->acquire() or throw new RuntimeException('the lock is busy');
        $lock->release();
        ++$cycles;
        $elapsed = (hrtime(true) - $start) / 1e9;
    } while ($elapsed < $seconds);
    return $cycles / $elapsed;
};
$rate((float) $warmUp);
echo $rate((float) $seconds), "\n";

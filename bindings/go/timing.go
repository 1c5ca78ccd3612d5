package caslock

import "time"

const (
	defaultTimeout = 5 * time.Second
	defaultLease   = 30 * time.Second
	minLease       = time.Second

	// briefTry is how long failures are still retried once a wait is over. A pool may hold many
	// stale connections.
	briefTry = time.Second
	// lettingGoTime is how long a caller that gives up waits for the database to hear of it.
	lettingGoTime = 250 * time.Millisecond
	maxRetryPause = 250 * time.Millisecond
	// Timers stand still during a suspend, so the deadline is looked at this often.
	maxWatchPause = time.Second
)

// leaseDeadline allows for clocks that differ in rate, and for one that counts whole milliseconds.
func leaseDeadline(askedAt, lease time.Duration) time.Duration {
	return askedAt + lease - lease/100 - 10*time.Millisecond
}

func renewalInterval(lease time.Duration) time.Duration { return least(lease/8, 10*time.Second) }

// renewalLimit leaves a holder whose statement hangs time for another on a new connection.
func renewalLimit(lease time.Duration) time.Duration { return lease / 5 * 2 }

// pollPause grows with the wait. The head of the queue has 1.5 s to take its turn, and only the
// first of a client's waiters is likely to be the head.
func pollPause(waited time.Duration, first bool) time.Duration {
	if first {
		return least(time.Millisecond+waited/4, 100*time.Millisecond)
	}
	return least(10*time.Millisecond+waited, 750*time.Millisecond)
}

// backoff doubles from 1 ms.
func backoff(failures int, limit time.Duration) time.Duration {
	if failures > 10 {
		return limit
	}
	return least(time.Millisecond<<failures, limit)
}

func least(a, b time.Duration) time.Duration {
	if a < b {
		return a
	}
	return b
}

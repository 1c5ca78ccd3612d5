package caslock;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Decides when each waiter polls. It keeps the waiters of one name from filling the pool, which
 * renewals and releases need too. The order that counts is the database's.
 */
final class Waiters {
    /**
     * Only so many poll. The database's queue is short, and those it turns away lose their order.
     */
    private static final int MAX_PLACES = 32;
    /** The head of the queue has 1.5 s to call. Only a line's first is likely to be the head. */
    private static final long LONGEST_PAUSE_OF_FIRST = TimeUnit.MILLISECONDS.toNanos(100);
    private static final long LONGEST_PAUSE = TimeUnit.MILLISECONDS.toNanos(750);

    private final ReentrantLock guard = new ReentrantLock();
    private final Map<String, Line> lines = new HashMap<>();

    /** `waiters` has the oldest first. Those in `gate` want to poll, and do so one at a time. */
    private record Line(List<Waiter> waiters, Queue<Waiter> gate) {}

    Waiter join(String name, long end) {
        var waiter = new Waiter(name, end);
        guarded(() -> {
            waiter.line =
                lines.computeIfAbsent(name, key -> new Line(new ArrayList<>(), new ArrayDeque<>()));
            waiter.line.waiters.add(waiter);
            if (waiter.line.waiters.size() <= MAX_PLACES) waiter.wake();
        });
        return waiter;
    }

    /** After a release, which may have made it the first one's turn. */
    void wakeFirst(String name) {
        guarded(() -> {
            Line line = lines.get(name);
            if (line != null) line.waiters.get(0).wake();
        });
    }

    private void guarded(Runnable action) {
        guard.lock();
        try {
            action.run();
        } finally {
            guard.unlock();
        }
    }

    final class Waiter implements AutoCloseable {
        private final String name;
        private final Condition changed = guard.newCondition();
        private Line line;
        private long end;
        /** When it was last woken. The pauses grow from then. */
        private long wokenAt;
        private long nextPoll;
        private boolean placed;
        private boolean woken;
        private boolean queued;

        private Waiter(String name, long end) {
            this.name = name;
            this.end = end;
        }

        /**
         * Returns when it is time to poll. The last try, at the end of the wait, passes the gate.
         */
        void awaitTurn() throws InterruptedException {
            guard.lockInterruptibly();
            try {
                for (long now; (now = System.nanoTime()) - end < 0;) {
                    boolean due = placed && now - nextPoll >= 0;
                    if (due && mayPoll()) break;
                    long left = end - now;
                    changed.awaitNanos(placed && !due ? Math.min(nextPoll - now, left) : left);
                }
                woken = false;
            } finally {
                guard.unlock();
            }
        }

        /** The poll has left it in the database's queue. */
        void polled() {
            guarded(() -> {
                queued = true;
                leaveGate();
                long now = System.nanoTime();
                long waited = now - wokenAt;
                long pause = isFirst()
                    ? Math.min(Call.FIRST_PAUSE + waited / 4, LONGEST_PAUSE_OF_FIRST)
                    : Math.min(10 * Call.FIRST_PAUSE + waited, LONGEST_PAUSE);
                nextPoll = woken ? now : now + pause;
            });
        }

        /** Ends the wait early. */
        void cancel() {
            guarded(() -> {
                end = System.nanoTime();
                changed.signal();
            });
        }

        @Override
        public void close() {
            guarded(() -> {
                leaveGate();
                List<Waiter> rest = line.waiters;
                int place = rest.indexOf(this);
                rest.remove(place);
                if (rest.isEmpty()) {
                    lines.remove(name);
                    return;
                }
                if (place == 0) rest.get(0).wake();
                if (place < MAX_PLACES && rest.size() >= MAX_PLACES)
                    rest.get(MAX_PLACES - 1).wake();
            });
        }

        /** Its first poll lines up at the gate here, so that waiters queue in their order. */
        private void wake() {
            if (!placed) line.gate.add(this);
            placed = true;
            woken = true;
            wokenAt = System.nanoTime();
            nextPoll = wokenAt;
            changed.signal();
        }

        /** One whose turn may be next does not wait at the gate. */
        private boolean mayPoll() {
            if (queued && isFirst()) {
                leaveGate();
                return true;
            }
            if (!line.gate.contains(this)) line.gate.add(this);
            return line.gate.peek() == this;
        }

        private boolean isFirst() {
            return line.waiters.get(0) == this;
        }

        private void leaveGate() {
            if (line.gate.remove(this) && !line.gate.isEmpty()) line.gate.peek().changed.signal();
        }
    }
}

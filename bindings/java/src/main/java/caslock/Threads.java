package caslock;

import java.lang.System.Logger.Level;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedTransferQueue;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** The background threads. They are daemons and end when idle, so nothing has to stop them. */
final class Threads {
    private static final long IDLE_SECONDS = 10;
    private static final long TICK = TimeUnit.MILLISECONDS.toNanos(100);
    private static final ScheduledThreadPoolExecutor TIMER = timer();
    private static final ExecutorService LISTENERS = pool("listener", Integer.MAX_VALUE);
    private static volatile long nextTick = System.nanoTime();

    private Threads() {}

    /**
     * `time` is of System.nanoTime(). The task must not block: it would delay every loss signal.
     */
    static Future<?> at(long time, Runnable task) {
        long now = System.nanoTime();
        // The timer's thread is woken for each task that becomes its next. Most are cancelled long
        // before they are due, so an empty task ahead of them saves three wake-ups for each lock.
        if (now - nextTick >= 0) {
            nextTick = now + TICK;
            TIMER.schedule(() -> {}, TICK, TimeUnit.NANOSECONDS);
        }
        return TIMER.schedule(task, time - now, TimeUnit.NANOSECONDS);
    }

    /**
     * Returns whether `future` ended by `time`. An interrupt stays set, and does not end the wait.
     */
    static boolean await(Future<?> future, long time) {
        boolean interrupted = false;
        try {
            while (true) {
                try {
                    future.get(time - System.nanoTime(), TimeUnit.NANOSECONDS);
                    return true;
                } catch (InterruptedException e) {
                    interrupted = true;
                } catch (ExecutionException | TimeoutException e) {
                    return future.isDone();
                }
            }
        } finally {
            if (interrupted) Thread.currentThread().interrupt();
        }
    }

    /** For the application's code, which may block. */
    static void aside(Runnable task) {
        LISTENERS.execute(task);
    }

    static void warn(String message) {
        aside(() -> System.getLogger("caslock").log(Level.WARNING, message));
    }

    /** Starts a thread only if none is idle, and queues only once there are `size`. */
    static ExecutorService pool(String name, int size) {
        var queue = new HandOff();
        return new ThreadPoolExecutor(0, size, IDLE_SECONDS, TimeUnit.SECONDS, queue, daemons(name),
            (task, full) -> queue.put(task));
    }

    private static final class HandOff extends LinkedTransferQueue<Runnable> {
        private static final long serialVersionUID = 1;

        @Override
        public boolean offer(Runnable task) {
            return tryTransfer(task);
        }
    }

    private static ScheduledThreadPoolExecutor timer() {
        var timer = new ScheduledThreadPoolExecutor(1, daemons("timer"));
        timer.setRemoveOnCancelPolicy(true);
        timer.setKeepAliveTime(IDLE_SECONDS, TimeUnit.SECONDS);
        timer.allowCoreThreadTimeOut(true);
        return timer;
    }

    /** They inherit no thread-locals, where a caller may keep its transaction. */
    private static ThreadFactory daemons(String name) {
        return task -> {
            var thread = new Thread(null, task, "caslock-" + name, 0, false);
            thread.setDaemon(true);
            return thread;
        };
    }
}

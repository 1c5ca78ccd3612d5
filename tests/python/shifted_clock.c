// Preloaded, it moves SQLite's clock by $CLOCK_SHIFT seconds. libfaketime would also move the
// timers of the guard.
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>

int gettimeofday(struct timeval* restrict tv, void* restrict tz) {
    (void)tz;
    const char* shift = getenv("CLOCK_SHIFT");
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    tv->tv_sec = now.tv_sec + (shift == NULL ? 0 : strtol(shift, NULL, 10));
    tv->tv_usec = now.tv_nsec / 1000;
    return 0;
}

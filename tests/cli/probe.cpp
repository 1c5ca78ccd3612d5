// A command that tells what happens to it. It echoes its input and ends with it. It reports the
// signals that a program may catch, with the time in microseconds, and outlives them.
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <ctime>

int main() {
    sigset_t caught;
    sigemptyset(&caught);
    for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH}) {
        sigaddset(&caught, signal);
    }
    sigprocmask(SIG_BLOCK, &caught, nullptr);
    std::array<pollfd, 2> events{{{signalfd(-1, &caught, 0), POLLIN, 0}, {0, POLLIN, 0}}};
    dprintf(1, "started %d\n", getpid());

    while (poll(events.data(), events.size(), -1) > 0) {
        if (signalfd_siginfo info{}; events[0].revents != 0) {
            if (read(events[0].fd, &info, sizeof info) <= 0) break;
            timespec now{};
            clock_gettime(CLOCK_REALTIME, &now);
            dprintf(1, "signal %u at %ld%06ld\n", info.ssi_signo, now.tv_sec, now.tv_nsec / 1000);
            continue;
        }
        std::array<char, 256> text{};
        if (read(0, text.data(), text.size() - 1) <= 0) return 0;
        dprintf(1, "%s", text.data());
    }
    return 1;
}

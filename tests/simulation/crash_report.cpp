#include "simulation/crash_report.hpp"

#include <sys/time.h>
#include <unistd.h>

#include <atomic>

namespace caslock::simulation {
namespace {

// Of CPU time, so that a busy machine does not look like an endless loop.
constexpr time_t most_seconds_for_a_seed = 30;

std::atomic<const std::string*> crash_text;

void print_crash_text(int signal) {
    const auto& text = *crash_text.load();
    [[maybe_unused]] const auto written = write(STDERR_FILENO, text.data(), text.size());
    raise(signal);
}

void set_cpu_timer(time_t limit) {
    const itimerval timer{.it_interval = {}, .it_value = {.tv_sec = limit, .tv_usec = 0}};
    setitimer(ITIMER_VIRTUAL, &timer, nullptr);
}

}  // namespace

CrashReport::CrashReport(std::string text) : text_{std::move(text)} {
    crash_text = &text_;
    struct sigaction action {};
    action.sa_handler = print_crash_text;
    action.sa_flags = static_cast<int>(SA_RESETHAND);
    for (std::size_t i = 0; i < signals.size(); ++i) sigaction(signals[i], &action, &earlier_[i]);
    set_cpu_timer(most_seconds_for_a_seed);
}

CrashReport::~CrashReport() {
    set_cpu_timer(0);
    for (std::size_t i = 0; i < signals.size(); ++i) sigaction(signals[i], &earlier_[i], nullptr);
}

}  // namespace caslock::simulation

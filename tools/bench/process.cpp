#include "process.hpp"

#include "support/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <thread>

namespace bench {
namespace {

constexpr std::chrono::seconds child_limit = std::chrono::minutes{10};

using caslock::test::checked;

std::string describe_end(int status) {
    return WIFSIGNALED(status) ? fmt::format("died of signal {}", WTERMSIG(status))
                               : fmt::format("exited with {}", WEXITSTATUS(status));
}

}  // namespace

Child::Child(const std::function<void()>& work) : pid_{checked(fork(), "fork")} {
    if (pid_ != 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(static_cast<unsigned>(child_limit.count()));
    try {
        work();
    } catch (const std::exception& error) {
        std::string_view{error.what()}.copy(error_->data(), error_->size() - 1);
        _exit(1);
    }
    _exit(0);
}

Child::~Child() {
    if (pid_ == 0) return;
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
}

bool Child::ended(int wait_options) {
    if (pid_ == 0) return true;
    int status = 0;
    if (checked(waitpid(pid_, &status, wait_options), "waitpid") == 0) return false;
    pid_ = 0;
    if (status == 0) return true;
    throw std::runtime_error{error_->front() != '\0' ? error_->data()
                                                     : "a process " + describe_end(status)};
}

void Child::join() { ended(0); }

void Child::expect_running() {
    if (ended(WNOHANG)) throw std::runtime_error{"a process ended early"};
}

void Child::await(const std::function<bool()>& reached) {
    while (!reached()) {
        expect_running();
        std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
}

Gate::Gate() : descriptor_{checked(eventfd(0, EFD_CLOEXEC), "eventfd")} {}

void Gate::wait() const {
    pollfd readable{descriptor_.get(), POLLIN, 0};
    checked(poll(&readable, 1, -1), "poll");
}

void Gate::open() const { checked(eventfd_write(descriptor_.get(), 1), "eventfd_write"); }

Finished run_program(std::vector<std::string> arguments) {
    std::vector<char*> argv(arguments.size() + 1);
    for (std::size_t i = 0; i < arguments.size(); ++i) argv[i] = arguments[i].data();
    std::array<int, 2> output{};
    checked(pipe2(output.data(), O_CLOEXEC), "pipe");
    posix_spawn_file_actions_t actions{};
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);

    const auto start = Clock::now();
    pid_t pid = 0;
    const int error = posix_spawnp(&pid, argv[0], &actions, nullptr, argv.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(output[1]);
    Finished finished;
    std::array<char, 4096> buffer{};
    for (ssize_t size = 0; (size = read(output[0], buffer.data(), buffer.size())) > 0;) {
        finished.output.append(buffer.data(), static_cast<std::size_t>(size));
    }
    close(output[0]);
    if (error != 0) {
        throw std::system_error{error, std::generic_category(), "cannot run " + arguments[0]};
    }

    int status = 0;
    rusage used{};
    checked(wait4(pid, &status, 0, &used), "wait4");
    finished.took = Clock::now() - start;
    finished.peak_bytes = 1024.0 * static_cast<double>(used.ru_maxrss);
    if (status != 0) throw std::runtime_error{arguments[0] + " " + describe_end(status)};
    return finished;
}

std::string command_path() { return caslock::test::built_path("bin/caslock"); }

Usage usage() {
    double mapped_pages = 0;
    double resident_pages = 0;
    std::ifstream{"/proc/self/statm"} >> mapped_pages >> resident_pages;
    const auto threads = std::distance(std::filesystem::directory_iterator{"/proc/self/task"}, {});
    return {resident_pages * getpagesize(), static_cast<double>(threads),
            Seconds{static_cast<double>(std::clock()) / CLOCKS_PER_SEC}};
}

}  // namespace bench

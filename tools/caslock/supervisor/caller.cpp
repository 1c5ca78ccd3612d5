#include "supervisor/caller.hpp"

#include "output/errors.hpp"

#include <fmt/core.h>

#include <csignal>
#include <utility>

namespace caslock::cli {
namespace {

ProcessTree tree_of_caller(pid_t pid) {
    if (kill(pid, 0) != 0 || !stat_of(pid)) {
        throw_usage_error(fmt::format(
            "--guard: process {} is not in /proc, or is another user's: give the id of the process "
            "that starts caslock",
            pid));
    }
    const std::string input = name_of_descriptor(STDIN_FILENO);
    // The name of anything else could be in a stranger's environment too.
    if (!input.starts_with("pipe:")) {
        throw_usage_error("--guard needs an unnamed pipe as standard input, as popen makes");
    }
    ProcessTree tree{pid};
    tree.ignore_existing();
    tree.add(pid);
    tree.add_by_signs(' ' + input + ' ', input);
    return tree;
}

}  // namespace

Caller::Caller(pid_t pid, Duration grace)
    : pid_{pid}, grace_{grace}, tree_{tree_of_caller(pid)}, guard_{tree_, {.grace = grace}} {
    tree_.ignore(guard_.pid());
}

Duration Caller::proceed(LeaseClock::time_point deadline) {
    guard_.update(deadline, false);
    tree_.watch();
    return has_let_go_ ? std::chrono::milliseconds{50} : tree_.next_watch() - LeaseClock::now();
}

bool Caller::guard_has_acted() {
    guard_.receive();
    return guard_.dead() || guard_.state() == GuardState::stopping;
}

void Caller::stop(LeaseClock::time_point deadline) {
    guard_.update(deadline, true);
    // A few rounds, since one may miss a process that is forked during it.
    for (int round = 0; round < 5 && guard_.dead(); ++round) tree_.kill_all();
}

bool Caller::has_ended() {
    if (!std::exchange(has_let_go_, true)) {
        tree_.scan();
        tree_.ignore(pid_);
    }
    tree_.scan();
    if (tree_.alive(Reach::session)) return false;
    if (!interrupted_ || !tree_.alive(Reach::all)) return true;
    tree_.stop(grace_);
    return false;
}

}  // namespace caslock::cli

#include "supervisor/process_tree.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <utility>

namespace caslock::cli {

using namespace std::chrono_literals;

/// One pass over /proc. A process may fork and end while it is read, so the listing is repeated
/// until it has nothing new.
class ProcessTree::Scan {
public:
    explicit Scan(const ProcessTree& tree) : tree_{tree} {
        for (int round = 0; round < 8 && read_new(); ++round) {
            while (!unjudged_.empty()) judge(unjudged_.begin()->first);
        }
    }

    std::map<pid_t, Known> known;
    Members members;

private:
    bool read_new() {
        bool any_new = false;
        for (const auto& [pid, inode] : list_processes()) {
            if (known.contains(pid)) continue;
            // A stranger never becomes a descendant.
            if (const auto old = tree_.known_.find(pid); old != tree_.known_.end() &&
                                                         old->second.kind != Kind::member &&
                                                         old->second.inode == inode) {
                known.insert(*old);
                continue;
            }
            any_new = tried_.insert(pid).second || any_new;
            if (auto stat = stat_of(pid)) unjudged_.insert({pid, {std::move(*stat), inode}});
        }
        return any_new;
    }

    /// Judges its ancestors first. The line is followed in a loop, since it may be very long.
    void judge(pid_t pid) {
        std::vector<decltype(unjudged_)::node_type> line;
        for (auto next = unjudged_.extract(pid); next; next = unjudged_.extract(pid)) {
            pid = next.mapped().first.parent;
            line.push_back(std::move(next));
        }
        for (; !line.empty(); line.pop_back()) {
            const auto& [stat, inode] = line.back().mapped();
            add(line.back().key(), stat, inode);
        }
    }

    void add(pid_t pid, const ProcessStat& stat, ino_t inode) {
        const auto found = known.find(stat.parent);
        const Known* parent = found == known.end() ? nullptr : &found->second;
        const auto kind = kind_of(pid, stat, parent);
        if (!kind) return;
        const bool nested =
            *kind == Kind::member && ((parent != nullptr && parent->nested) ||
                                      stat.name == guard_name || stat.name == witness_name);
        known.insert({pid, {*kind, stat.started, inode, nested}});
        if (*kind != Kind::member) return;
        members.push_back({pid, stat.group, stat.zombie, stat.session == tree_.session_, nested});
    }

    /// Nothing if its parent has just ended, or is hidden.
    [[nodiscard]] std::optional<Kind> kind_of(pid_t pid, const ProcessStat& stat,
                                              const Known* parent) const {
        if (pid == own_pid_) return Kind::ignored;
        if (const auto old = tree_.known_.find(pid);
            old != tree_.known_.end() && old->second.started == stat.started) {
            return old->second.kind;
        }
        if ((parent != nullptr && parent->kind == Kind::member) || tree_.has_sign(pid, stat)) {
            return Kind::member;
        }
        if (parent == nullptr && stat.parent != 0) return std::nullopt;
        return Kind::stranger;
    }

    const ProcessTree& tree_;
    const pid_t own_pid_{getpid()};
    std::set<pid_t> tried_;
    std::map<pid_t, std::pair<ProcessStat, ino_t>> unjudged_;
};

ProcessTree::ProcessTree(pid_t caller)
    : session_{getsid(caller)}, shared_groups_{getpgid(caller)} {}

void ProcessTree::ignore_existing() {
    for (const auto& [pid, inode] : list_processes()) {
        const auto stat = stat_of(pid);
        if (!stat) continue;
        known_[pid] = {Kind::ignored, stat->started, inode, false};
        if (stat->session == session_) shared_groups_.insert(stat->group);
    }
}

void ProcessTree::judge(pid_t pid, Kind kind) {
    if (const auto stat = stat_of(pid)) known_[pid] = {kind, stat->started, 0, false};
}

void ProcessTree::inherit_from_guard() {
    guard_ = -1;
    heir_ = getpid();
    std::erase_if(known_, [](const auto& one) { return one.second.kind == Kind::stranger; });
}

void ProcessTree::add_by_signs(std::string marker, std::string pipe) {
    marker_ = std::move(marker);
    pipe_ = std::move(pipe);
    signs_since_ = stat_of(getpid()).value_or(ProcessStat{}).started;
}

bool ProcessTree::has_sign(pid_t pid, const ProcessStat& stat) const {
    if (stat.parent == guard_ || (stat.parent == heir_ && !shared_groups_.contains(stat.group)) ||
        (group_ != 0 && stat.group == group_ && !group_gone_)) {
        return true;
    }
    if (marker_.empty() || stat.started < signs_since_) return false;
    if (stat.group == group_of_orphans_ &&
        stat_of(stat.parent).value_or(ProcessStat{}).group != stat.group) {
        return true;
    }
    return has_in_environment(pid, marker_) || can_write_to(pid, pipe_);
}

bool ProcessTree::group_exists() {
    if (group_ == 0) return false;
    group_gone_ = group_gone_ || (kill(-group_, 0) != 0 && errno == ESRCH);
    return !group_gone_;
}

void ProcessTree::scan() {
    group_exists();
    Scan scan{*this};
    if (scan.known.empty()) return;  // /proc could not be read.
    known_ = std::move(scan.known);
    members_ = std::move(scan.members);
}

bool ProcessTree::watch() {
    const auto start = LeaseClock::now();
    if (start < next_watch_) return false;
    scan();
    // On a host with many processes, it pauses longer.
    const auto longest = std::clamp<Duration>(500 * (LeaseClock::now() - start), 200ms, 1s);
    watch_pause_ = std::min(2 * watch_pause_, longest);
    next_watch_ = start + watch_pause_;
    return true;
}

bool ProcessTree::alive(Reach reach) {
    const auto works = [&](const Member& one) {
        return !one.zombie && (one.in_session || reach == Reach::all);
    };
    if (std::ranges::any_of(members_, works)) return true;
    // /proc may hide a process, so a group that shows no zombie either is taken to be alive.
    return group_exists() && std::ranges::find(members_, group_, &Member::group) == members_.end();
}

ProcessTree::Targets ProcessTree::targets(Reach reach, bool with_nested) {
    Targets found;
    if (group_exists()) found.insert(-group_);
    for (const Member& one : members_) {
        if (one.zombie || (one.nested && !with_nested)) continue;
        if (!one.in_session && reach == Reach::session) continue;
        // To kill(), -1 and -0 mean something else than a group.
        found.insert(one.group <= 1 || shared_groups_.contains(one.group) ? one.pid : -one.group);
    }
    return found;
}

void ProcessTree::send_to_group(int signal) {
    if (group_exists()) kill(-group_, signal);
}

void ProcessTree::send(std::initializer_list<int> signals, Reach reach) {
    scan();
    const Targets all = targets(reach, *signals.begin() == SIGKILL);
    for (const int signal : signals) {
        for (const pid_t target : all) kill(target, signal);
        all_had_term_ = all_had_term_ || (signal == SIGTERM && reach == Reach::all);
    }
}

void ProcessTree::kill_all() {
    send_to_group(SIGKILL);  // It must not wait for the scan.
    send({SIGKILL}, Reach::all);
}

void ProcessTree::stop(Duration grace) {
    if (!kill_at_) {
        kill_at_ = LeaseClock::now() + grace;
        if (!all_had_term_) send({SIGTERM, SIGCONT}, Reach::all);
    } else if (LeaseClock::now() >= *kill_at_) {
        kill_all();
    }
}

}  // namespace caslock::cli

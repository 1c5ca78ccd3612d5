#include "supervisor/process_tree.hpp"

#include "supervisor/ancestors.hpp"

#include <poll.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

namespace caslock::cli {
namespace {

struct ProcessStat {
    pid_t parent{};
    pid_t group{};
    pid_t session{};
    std::uint64_t started{};
    bool zombie{};
    bool is_caslock{};
};

/// Empty if the process has gone.
std::string proc_file(pid_t pid, const char* name) {
    std::ostringstream text;
    text << std::ifstream{"/proc/" + std::to_string(pid) + '/' + name}.rdbuf();
    return text.str();
}

std::optional<ProcessStat> stat_of(pid_t pid) {
    const std::string text = proc_file(pid, "stat");
    std::istringstream fields{text.substr(text.rfind(')') + 1)};
    ProcessStat stat;
    char state{};
    int threads{};
    std::string unused;
    fields >> state >> stat.parent >> stat.group >> stat.session;
    for (int field = 7; field < 20; ++field) fields >> unused;  // As proc(5) numbers them.
    if (!(fields >> threads >> unused >> stat.started)) return std::nullopt;
    // A process whose main thread has ended shows as a zombie while its other threads work.
    stat.zombie = state == 'Z' && threads <= 1;
    stat.is_caslock = text.find(" (caslock) ") != std::string::npos;
    return stat;
}

std::map<pid_t, ProcessStat> processes_in(pid_t session) {
    namespace fs = std::filesystem;
    std::map<pid_t, ProcessStat> found;
    std::error_code error;
    // The /proc of another pid namespace would name the wrong processes.
    if (fs::read_symlink("/proc/self", error) != std::to_string(getpid())) return found;
    for (fs::directory_iterator entry{"/proc", error}, end; entry != end; entry.increment(error)) {
        const std::string name = entry->path().filename();
        if (name.find_first_not_of("0123456789") != std::string::npos) continue;
        const pid_t pid = std::stoi(name);
        if (getsid(pid) != session) continue;
        if (const auto stat = stat_of(pid)) found.emplace(pid, *stat);
    }
    return found;
}

}  // namespace

bool has_children() {
    siginfo_t child{};
    return waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0;
}

ProcessTree::ProcessTree()
    : run_id_{new_run_id()}, run_started_{stat_of(getpid()).value_or(ProcessStat{}).started} {
    if (!has_children()) return;
    for (const auto& [pid, stat] : processes_in(session_)) inherited_.insert({pid, stat.group});
}

bool ProcessTree::group_exists() {
    group_gone_ = group_gone_ || (kill(-group_, 0) != 0 && errno == ESRCH);
    return !group_gone_;
}

void ProcessTree::send_to_group(int signal) {
    if (group_exists()) kill(-group_, signal);
}

std::vector<ProcessTree::Member> ProcessTree::members() const {
    auto others = processes_in(session_);
    // To kill(), -1 and -0 mean something else than a group.
    std::erase_if(others, [&](const auto& process) {
        return process.second.group <= 1 || process.second.group == callers_group_;
    });
    const bool run_lives = getpid() == run_ || getppid() == run_;
    const auto is_root = [&](pid_t pid, const ProcessStat& stat) {
        if (is_first_group(stat.group)) return true;
        if (run_lives && stat.parent == run_) {
            return !inherited_.contains(pid) && !inherited_.contains(stat.group);
        }
        // Once `run` is dead, only the environment shows which run an orphan belongs to.
        return stat.started >= run_started_ && descends_from(run_id_, proc_file(pid, "environ"));
    };

    std::vector<Member> found;
    for (const auto& [pid, stat] : others) {
        bool ours = false;
        bool nested = false;
        // Counted, since a pid that was reused during the scan could form a cycle.
        auto link = others.find(pid);
        for (std::size_t step = 0; link != others.end() && step < others.size(); ++step) {
            ours = ours || is_root(link->first, link->second);
            nested = nested || (link->second.is_caslock && link->second.group != stat.group);
            link = others.find(link->second.parent);
        }
        if (ours) found.push_back({pid, stat.group, stat.zombie, nested});
    }
    return found;
}

std::set<pid_t> ProcessTree::send(std::initializer_list<int> signals) {
    if (*signals.begin() == SIGKILL) send_to_group(SIGKILL);  // It must not wait for the scan.
    std::set<pid_t> others;
    std::set<pid_t> nested;
    for (const Member& member : members()) {
        if (is_first_group(member.group)) continue;
        others.insert(member.group);
        if (member.nested) nested.insert(member.group);
    }
    for (const int signal : signals) {
        send_to_group(signal);
        for (const pid_t group : others) {
            if (signal == SIGKILL || !nested.contains(group)) kill(-group, signal);
        }
    }
    return others;
}

void ProcessTree::kill_all() {
    // Bounded, since some may not be signalled, or may be slow to die.
    for (int round = 0; round < 20 && !send({SIGKILL}).empty() && alive(); ++round) {
        poll(nullptr, 0, 1);
    }
}

bool ProcessTree::alive() {
    group_exists();
    if (const auto stat = stat_of(last_seen_); stat && !stat->zombie && stat->session == session_) {
        return true;
    }
    const auto all = members();
    const auto living = std::find_if(all.begin(), all.end(), [](auto one) { return !one.zombie; });
    last_seen_ = living == all.end() ? 0 : living->pid;
    if (last_seen_ != 0) return true;
    // /proc may hide a process, so a group that shows no zombie either is taken to be alive.
    return group_exists() &&
           std::none_of(all.begin(), all.end(), [&](auto one) { return one.group == group_; });
}

}  // namespace caslock::cli

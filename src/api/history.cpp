// The operator's side of the record of runs.
#include "api/history.hpp"

#include "api/access.hpp"
#include "api/checks.hpp"
#include "base/text.hpp"

#include <caslock/text.hpp>

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <map>

namespace caslock {

using namespace detail;

namespace {

// A minimum hold keeps a dead holder's grant active, but only a live one writes the row.
bool is_alive(const store::RunRow& run, const Snapshot& lock, Duration skew) {
    const bool renewed = Time{Duration{lock.row.version}} + run.lease + skew > lock.now;
    return renewed && std::ranges::any_of(rules::grants(lock.row), [&](const auto* grant) {
               return grant->token == run.token && grant->state != rules::State::free &&
                      grant->active(lock.now);
           });
}

// A host's name may hold a colon.
std::string host_of(std::string_view owner) {
    owner = owner.substr(0, owner.rfind(':'));
    return std::string{owner.substr(0, owner.rfind(':'))};
}

RunInfo to_run_info(const store::RunRow& row, Time time) {
    RunInfo run{row.token, row.owner, host_of(row.owner), row.outcome, row.started_at};
    const auto end = row.outcome == RunOutcome::running ? time : row.ended_at;
    if (end != Time{}) run.duration = std::max(end - row.started_at, Duration{});
    if (row.exit_code != store::no_exit_code) run.exit_code = row.exit_code;
    run.name = row.name;
    run.reason = row.reason;
    run.revoked_by = row.revoked_by;
    return run;
}

// Under sudo, the person is more telling than root.
std::string user_at_host() {
    passwd entry{};
    passwd* found = nullptr;
    std::array<char, 4096> buffer{};
    const char* user = secure_getenv("SUDO_USER");
    if (user == nullptr &&
        getpwuid_r(getuid(), &entry, buffer.data(), buffer.size(), &found) == 0 &&
        found != nullptr) {
        user = found->pw_name;
    }
    return printable(user != nullptr ? user : std::to_string(getuid())) + '@' +
           host_of(owner_label(0));
}

}  // namespace

bool detail::is_out_of_reach(const Error& error) {
    return (error.kind() == ErrorKind::refused || error.kind() == ErrorKind::table) &&
           std::string_view{error.what()}.find("row-level security") == std::string_view::npos;
}

RunOutcome DeadRuns::outcome_of(const store::RunRow& run) const {
    const bool dead = run.outcome == RunOutcome::running && runs.contains({run.name, run.token});
    return dead ? RunOutcome::crashed : run.outcome;
}

DeadRuns detail::find_dead_runs(Core& core, const std::vector<const store::RunRow*>& runs,
                                Time read_at) {
    std::map<std::string_view, std::vector<const store::RunRow*>> running;
    std::vector<std::string_view> names;
    for (const auto* run : runs) {
        if (run->outcome != RunOutcome::running) continue;
        auto& of_name = running[run->name];
        if (of_name.empty()) names.push_back(run->name);
        of_name.push_back(run);
    }
    DeadRuns dead;
    for (const auto& lock : core.read_rows(names, store::Access::look)) {
        for (const auto* run : running[lock.row.name]) {
            if (is_alive(*run, lock, core.runtime.store().traits().skew)) continue;
            dead.runs.emplace(run->name, run->token);
            dead.just_now = dead.just_now || lock.row.modified > read_at - max_timeout;
        }
    }
    return dead;
}

std::vector<store::RunSummary> detail::summarise_runs(Core& core, std::string_view prefix) {
    std::vector<store::RunSummary> all;
    for (std::string first{prefix};; first = store::name_after(all.back().last.name)) {
        auto page = core.call_store({}, [&](store::Store& store, Call call) {
            return store.runs().summaries(prefix, first, store::page_rows, call);
        });
        std::ranges::move(page, std::back_inserter(all));
        if (page.size() < store::page_rows) return all;
    }
}

void detail::note_revoker(Core& core, std::string_view name, std::span<const HoldInfo> holds) try {
    if (holds.empty()) return;
    // The read keeps the write, which may add a column, from a table that is not one of runs.
    const auto runs = core.call_store(name, [&](store::Store& store, Call call) {
        return store.runs()
            .read({.name = std::string{name}, .limit = max_shared_holders}, call)
            .rows;
    });
    for (const auto& run : runs) {
        if (run.outcome == RunOutcome::succeeded ||
            std::ranges::count(holds, run.token, &HoldInfo::token) == 0)
            continue;
        const auto who = user_at_host();
        core.call_store(name, [&](store::Store& store, Call call) {
            store.runs().remark(name, run.token, store::RunRemark::revoked_by,
                                at_most(who, store::max_revoker_bytes), call);
        });
    }
} catch (const Error& error) {
    if (!is_out_of_reach(error)) {
        core.warn(fmt::format("could not record who revoked {}: {}", quote(name), error.what()));
    }
}

void Admin::init_runs() const {
    core_->call_store({}, [](store::Store& store, Call call) { store.runs().init(call); });
}

History Admin::history(std::string_view name) const { return runs({.name = std::string{name}}); }

History Admin::runs(const RunsOptions& options) const {
    if (options.name) check_name(*options.name);
    check_prefix(options.prefix);
    if (options.since != forever) check_range("since", options.since, 0s, max_duration);
    if (options.limit > max_listed_runs) {
        fail(ErrorKind::invalid, "limit must be at most {} (got {})", max_listed_runs,
             options.limit);
    }
    History history{options.name.value_or("")};
    auto wanted = options;
    // One more shows that there are more. The store also gives runs that are left out here.
    for (wanted.limit = options.limit + 1;; wanted.limit *= 4) {
        const auto read_runs = [&] {
            return core_->call_store(history.name, [&](store::Store& store, Call call) {
                return store.runs().read(wanted, call);
            });
        };
        auto [rows, time] = read_runs();
        history.now = time ? *time : status(entry_prefix).now;
        std::vector<const store::RunRow*> all;
        all.reserve(rows.size());
        for (const auto& row : rows) all.push_back(&row);
        const auto dead = find_dead_runs(*core_, all, history.now);
        if (dead.just_now) rows = read_runs().rows;

        history.runs.clear();
        for (auto& row : rows) {
            row.outcome = dead.outcome_of(row);
            const bool recent =
                history.now - std::max(row.started_at, row.ended_at) <= options.since;
            if (row.outcome == RunOutcome::running ? options.failed : !recent) continue;
            if (row.outcome == RunOutcome::succeeded && options.name) {
                history.last_success = std::max(history.last_success, std::optional{row.ended_at});
            }
            history.runs.push_back(to_run_info(row, history.now));
        }
        history.truncated = history.runs.size() > options.limit;
        if (history.truncated || rows.size() < wanted.limit) break;
    }
    if (history.truncated) history.runs.resize(options.limit);

    const bool saw_all = !history.truncated && !options.failed && options.since == forever;
    if (options.name && !history.last_success && !saw_all) {
        for (const auto& found :
             core_->call_store(history.name, [&](store::Store&store, Call call) {
                 return store.runs().summaries(history.name, history.name, 1, call);
             })) {
            if (found.last.name == history.name && found.success != 0)
                history.last_success = found.success_ended_at;
        }
    }
    return history;
}

std::vector<LastSuccess> Admin::last_successes(std::string_view prefix, std::size_t limit) const {
    check_prefix(prefix);
    std::vector<LastSuccess> found;
    for (auto& summary : summarise_runs(*core_, prefix)) {
        found.push_back({std::move(summary.last.name)});
        if (summary.success != 0) found.back().ended_at = summary.success_ended_at;
    }
    std::ranges::stable_sort(found, {}, &LastSuccess::ended_at);
    found.resize(std::min(found.size(), limit));
    return found;
}

bool Admin::record_crash(std::string_view name, Token token) const {
    check_name(name);
    return core_->call_store(name, [&](store::Store& store, Call call) {
        return store.runs().end({.name = name, .token = token, .outcome = RunOutcome::crashed},
                                call);
    });
}

}  // namespace caslock

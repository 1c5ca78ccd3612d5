// The operator's side of the record of runs.
#include "api/access.hpp"
#include "api/checks.hpp"
#include "store/run_table.hpp"

#include <caslock/admin.hpp>
#include <caslock/text.hpp>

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
    return run;
}

}  // namespace

void Admin::init_runs() const {
    core_->call_store({}, [](store::Store& store, Call call) { store.runs().init(call); });
}

History Admin::history(std::string_view name) const {
    check_name(name);
    const auto read_runs = [&] {
        return core_->call_store(name, [&](store::Store& store, Call call) {
            return store.runs().read(name, store::Access::look, call);
        });
    };
    auto [rows, time] = read_runs();
    std::vector<Token> over;
    if (!time || std::ranges::count(rows, RunOutcome::running, &store::RunRow::outcome) > 0) {
        const auto lock = core_->call_store(name, [&](store::Store& store, Call call) {
            return store.read_one(name, store::Access::look, call);
        });
        time = lock.now;
        for (const auto& row : rows) {
            if (row.outcome == RunOutcome::running &&
                !is_alive(row, lock, core_->runtime.store().traits().skew)) {
                over.push_back(row.token);
            }
        }
    }
    // It may have ended and let go between the two reads.
    if (!over.empty()) rows = read_runs().rows;

    History history{std::string{name}, *time};
    for (auto& row : rows) {
        if (row.outcome == RunOutcome::running && std::ranges::count(over, row.token) > 0) {
            row.outcome = RunOutcome::crashed;
        }
        if (row.outcome == RunOutcome::succeeded && history.last_success < row.ended_at) {
            history.last_success = row.ended_at;
        }
        history.runs.push_back(to_run_info(row, history.now));
    }
    return history;
}

std::vector<LastSuccess> Admin::last_successes(std::string_view prefix, std::size_t limit) const {
    check_prefix(prefix);
    return core_->call_store({}, [&](store::Store& store, Call call) {
        return store.runs().last_successes(prefix, limit, call);
    });
}

bool Admin::record_crash(std::string_view name, Token token) const {
    check_name(name);
    return core_->call_store(name, [&](store::Store& store, Call call) {
        return store.runs().end({.name = name, .token = token, .outcome = RunOutcome::crashed},
                                call);
    });
}

}  // namespace caslock

#include "store/backends/sql_sessions.hpp"

#include "base/text.hpp"
#include "store/ddl.hpp"

namespace caslock::store {
namespace {

using namespace std::chrono_literals;

// How long the functions are taken to be missing, before the server is asked again.
constexpr Duration missing_time = 1s;
// Longer than a waiter's pause between two reads.
constexpr Duration meeting_time = 2s;
// In one round, other traffic can make a shared session look like this client's own.
constexpr int pooler_rounds = 16;

constexpr std::string_view shared_sessions =
    "a pooler in transaction mode lends one session to many clients, so two of them can get one "
    "lock from GET_LOCK";

SqlSession::State parse_state(std::string_view text) {
    using enum SqlSession::State;
    return text == "held" ? held : text == "next" ? next : waiting;
}

}  // namespace

bool SqlSessions::installed(Call call) {
    const auto now = detail::now();
    if (!may_exist_ || installed_ || now < missing_until_.load()) return installed_;
    const auto result = executor_.run({Op::has_functions}, {}, Access::look, call);
    if (result.unsupported) may_exist_ = false;
    if (!result.table_missing) missing_until_ = now + missing_time;
    return installed_ = !result.rows.empty() && result.rows[0][0].number > 0;
}

std::vector<Snapshot> SqlSessions::find(std::string_view name, Call call) {
    auto result = executor_.run({Op::sessions}, {{"name", name}}, Access::look, call);
    if (result.unsupported) installed_ = false;
    if (!result.rows.empty()) last_found_ = detail::now();
    std::vector<Snapshot> found;
    for (auto& cells : result.rows) {
        if (found.empty() || found.back().row.name != cells[0].text) {
            found.push_back({.row = {.name = cells[0].text}, .now = result.now.value_or(Time{})});
        }
        found.back().sessions.push_back({cells[1].number, parse_state(cells[2].text),
                                         Time{Duration{cells[3].number}}, cells[4].text});
    }
    return found;
}

void SqlSessions::add_to(std::span<Snapshot> rows, Access access, Call call) {
    if (rows.empty()) return;
    const auto last_met = std::max(last_found_.load(), executor_.last_kept_out());
    const bool just_met = last_met != Instant{} && detail::now() < last_met + meeting_time;
    if (!just_met && (access != Access::look || !installed(call))) return;

    const auto found = find(rows.size() == 1 ? rows[0].row.name : "", call);
    for (auto& seen : rows) {
        const auto same = std::ranges::lower_bound(
            found, seen.row.name, {}, [](const Snapshot& each) -> auto& { return each.row.name; });
        if (same != found.end() && same->row.name == seen.row.name) {
            seen.sessions = same->sessions;
        }
    }
}

std::vector<Snapshot> SqlSessions::all(Call call) {
    return installed(call) ? find("", call) : std::vector<Snapshot>{};
}

// No pooler tells its mode. But in transaction mode it either gives a second connection the same
// server process, or does not keep this one on its own.
bool SqlSessions::is_shared(Connection& own, Call call) {
    if (!own.server().behind_pooler) return false;
    const auto process_of = [](const Result& result) {
        return result.rows.empty() ? 0 : result.rows[0][1].number;
    };
    const auto own_process = [&] {
        return process_of(own.try_run({Op::has_functions}, {}, call.deadline).value_or(Result{}));
    };
    const auto first = own_process();
    if (first == 0) return false;
    const auto quarter = (call.deadline - detail::now()) / 4;
    const auto end = detail::now() + quarter;
    try {
        for (int round = 0; round < pooler_rounds && detail::now() < end; ++round) {
            if (own_process() != first) return true;
            // The client may have only two connections.
            const Call brief{end + quarter, Priority::renewal};
            const auto other = executor_.run({Op::has_functions}, {}, Access::look, brief);
            if (process_of(other) == first) return true;
        }
    } catch (const Error& error) {
        // A pooler in session mode may have no second session to give.
        if (error.kind() != ErrorKind::unavailable) throw;
    }
    return own_process() != first;
}

void SqlSessions::examine(Examination& found, Call call) {
    if (!found.pooler || !installed(call)) return;
    executor_.run({Op::clock}, {}, Access::look, call, [&](Connection& connection) {
        if (!is_shared(connection, call)) return;
        found.hazards.push_back(
            {DoctorCheck::pooler, std::string{shared_sessions},
             "give those who call it a URL that is direct or in session mode, and check that one; "
             "or run `caslock init --remove-functions`"});
    });
}

void SqlSessions::change_functions(FunctionsChange change, Call call) {
    const auto send = [&](Connection& connection) {
        if (!change.remove && is_shared(connection, call)) {
            throw Failure{Fault::refused,
                          fmt::format("{}: install and call the functions directly, or through a "
                                      "pool in session mode",
                                      shared_sessions)};
        }
        try {
            connection.execute(without_comments(functions_script(change, executor_.table())),
                               call.deadline);
        } catch (const Failure& failure) {
            if (!failure.unsupported && failure.fault != Fault::mismatch) throw;
            throw Failure{Fault::refused,
                          fmt::format("{}; the functions need PostgreSQL 11 or later, and a table "
                                      "that is not sharded",
                                      failure.what())};
        }
    };
    const auto access = change.remove ? Access::write : Access::init;
    if (executor_.run({Op::probe_table}, {}, access, call, send).table_missing) {
        detail::fail(ErrorKind::table,
                     "the table {} does not exist: check its name and the database; if it was "
                     "dropped, run `caslock init` first",
                     executor_.table().shown());
    }
    installed_ = !change.remove;
}

}  // namespace caslock::store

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
    return installed_ = !result.rows.empty();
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

void SqlSessions::add_to(std::span<Snapshot* const> rows, Access access, Call call) {
    if (rows.empty()) return;
    const auto last_met = std::max(last_found_.load(), executor_.last_kept_out());
    const bool just_met = last_met != Instant{} && detail::now() < last_met + meeting_time;
    if (!just_met && (access != Access::look || !installed(call))) return;

    const auto found = find(rows.size() == 1 ? rows[0]->row.name : "", call);
    for (auto* seen : rows) {
        const auto same = std::ranges::lower_bound(
            found, seen->row.name, {}, [](const Snapshot& each) -> auto& { return each.row.name; });
        if (same != found.end() && same->row.name == seen->row.name) {
            seen->sessions = same->sessions;
        }
    }
}

std::vector<Snapshot> SqlSessions::all(Call call) {
    missing_until_ = Instant{};
    return installed(call) ? find("", call) : std::vector<Snapshot>{};
}

void SqlSessions::change_functions(FunctionsChange change, Call call) {
    const auto send = [&](Connection& connection) {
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

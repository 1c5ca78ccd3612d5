#include "store/backends/sql_run_table.hpp"

#include "base/text.hpp"
#include "store/sql/run_queries.hpp"

#include <limits>

namespace caslock::store {
namespace {

Parameters run_parameters(const RunReport& run) {
    return {{"name", run.name},
            {"token", run.token},
            {"owner", run.owner},
            {"lease", run.lease.count()},
            {"started", run.since_start.count()},
            {"ended", run.since_end.count()},
            {"running", std::int64_t{run.outcome == RunOutcome::running}},
            {"outcome", to_string(run.outcome)},
            {"code", std::int64_t{run.exit_code}}};
}

// A later release may know more outcomes, and none of them is a success.
RunOutcome parse_outcome(std::string_view text) {
    using enum RunOutcome;
    for (const auto outcome : {running, succeeded, lost, crashed}) {
        if (text == to_string(outcome)) return outcome;
    }
    return failed;
}

// Rows may have been edited by hand, and must still be safe to compute with and to print.
Duration run_micros(const Cell& cell) {
    return Duration{std::clamp<std::int64_t>(cell.number, 0, rules::number_limit)};
}

std::string run_text(const Cell& cell) {
    return detail::is_text(cell.text) ? cell.text : printable(cell.text);
}

}  // namespace

class SqlRunTable::Turn {
public:
    Turn(SqlRunTable& table, Instant deadline) : table_{table} {
        std::unique_lock lock{table.mutex_};
        if (!detail::wait_until(table.turn_ended_, lock, deadline,
                                [&] { return !table.in_turn_; })) {
            throw table.executor_.to_error(
                {Fault::unavailable, "an earlier statement on the table of runs has not ended"});
        }
        table.in_turn_ = true;
    }
    Turn(const Turn&) = delete;
    ~Turn() {
        const std::scoped_lock lock{table_.mutex_};
        table_.in_turn_ = false;
        table_.turn_ended_.notify_one();
    }

private:
    SqlRunTable& table_;
};

Result SqlRunTable::send(Op op, const Parameters& parameters, Access access, Call call) {
    const Turn turn{*this, call.deadline};
    // A server may log each statement on a missing table, as from `metrics` where nobody records.
    if (asks_first_ && access < Access::create && !executor_.has_seen_runs()) {
        const auto name = executor_.table().name + std::string{runs_suffix};
        const auto found = executor_.run({Op::has_runs}, {{"table", name}}, access, call);
        asks_first_ = !found.unsupported && (found.rows.empty() || found.rows[0][0].number == 0);
        if (asks_first_) return {.now = found.now, .table_missing = true};
    }
    // A run that a power cut ends must show as crashed.
    const auto durability =
        op == Op::insert_run || op == Op::end_run ? Durability::full : Durability::relaxed;
    auto result = executor_.run({op, Shape::one, durability}, parameters, access, call);
    if (!result.table_missing) asks_first_ = false;
    return result;
}

void SqlRunTable::init(Call call) { read("", Access::init, call); }

bool SqlRunTable::insert(const RunReport& run, Call call) {
    return send(Op::insert_run, run_parameters(run), Access::create, call).count > 0;
}

bool SqlRunTable::end(const RunReport& run, Call call) {
    return send(Op::end_run, run_parameters(run), Access::write, call).count > 0;
}

void SqlRunTable::trim(std::string_view name, Token first, Token success, Call call) {
    send(Op::trim_runs, {{"name", name}, {"first", first}, {"success", success}}, Access::write,
         call);
}

Runs SqlRunTable::read(std::string_view name, Access access, Call call) {
    const auto result = send(Op::read_runs, {{"name", name}}, access, call);
    std::vector<RunRow> runs;
    for (const auto& cells : result.rows) {
        if (cells[7].number == 0) continue;  // The row that brings the clock, if there is no other.
        const auto code =
            std::clamp<long long>(cells[6].number, no_exit_code, std::numeric_limits<int>::max());
        runs.push_back({cells[0].number, run_text(cells[1]), run_micros(cells[2]),
                        Time{run_micros(cells[3])}, Time{run_micros(cells[4])},
                        parse_outcome(cells[5].text), static_cast<int>(code)});
    }
    return {std::move(runs), result.now};
}

std::vector<LastSuccess> SqlRunTable::last_successes(std::string_view prefix, std::size_t limit,
                                                     Call call) {
    const auto most = std::min<std::size_t>(limit, std::numeric_limits<int>::max());
    const Parameters parameters{{"prefix", prefix}, {"limit", static_cast<std::int64_t>(most)}};
    std::vector<LastSuccess> found;
    for (const auto& cells : send(Op::last_successes, parameters, Access::look, call).rows) {
        found.push_back({run_text(cells[0])});
        if (cells[1].number > 0) found.back().ended_at = Time{run_micros(cells[1])};
    }
    return found;
}

}  // namespace caslock::store

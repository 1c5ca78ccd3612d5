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

RunRow to_run_row(const Cells& cells) {
    const auto code =
        std::clamp<long long>(cells[7].number, no_exit_code, std::numeric_limits<int>::max());
    return {run_text(cells[0]),           cells[1].number,
            run_text(cells[2]),           run_micros(cells[3]),
            Time{run_micros(cells[4])},   Time{run_micros(cells[5])},
            parse_outcome(cells[6].text), static_cast<int>(code)};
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

void SqlRunTable::init(Call call) {
    send(Op::read_runs, {{"name", ""}, {"since", 0}, {"failed", 0}, {"limit", 0}}, Access::init,
         call);
    try {
        for (const auto what : {RunRemark::reason, RunRemark::revoked_by})
            remark("", 0, what, "", call);
    } catch (const Error& error) {
        // A user who may only read or write the table could call this in release 1.1.
        if (error.kind() != ErrorKind::refused && error.kind() != ErrorKind::table) throw;
    }
}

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

void SqlRunTable::remark(std::string_view name, Token token, RunRemark what, std::string_view text,
                         Call call) {
    send(what == RunRemark::reason ? Op::set_reason : Op::set_revoker,
         {{"name", name}, {"token", token}, {"text", text}},
         name.empty() ? Access::init : Access::write, call);
}

RunCount SqlRunTable::count(std::string_view name, Token own, Call call) {
    const auto result = send(
        Op::count_runs, {{"name", name}, {"token", own}, {"kept", std::int64_t{max_recorded_runs}}},
        Access::write, call);
    if (result.rows.empty()) return {};
    const auto& cells = result.rows[0];
    return {cells[0].number, cells[1].number, cells[2].number != 0};
}

Runs SqlRunTable::read(const RunsOptions& options, Call call) {
    const auto result =
        send(options.name ? Op::read_runs : Op::read_all_runs,
             {{options.name ? "name" : "prefix",
               std::string_view{options.name ? *options.name : options.prefix}},
              {"since", std::min<std::int64_t>(options.since.count(), rules::number_limit)},
              {"failed", std::int64_t{options.failed}},
              {"limit", static_cast<std::int64_t>(options.limit)}},
             Access::look, call);
    Runs runs{.rows = {}, .now = result.now};
    for (const auto& cells : result.rows) {
        if (cells[0].text.empty())
            continue;  // The row that brings the clock, if there is no other.
        auto& run = runs.rows.emplace_back(to_run_row(cells));
        run.reason = run_text(cells[8]);
        run.revoked_by = run_text(cells[9]);
    }
    return runs;
}

std::vector<RunSummary> SqlRunTable::summaries(std::string_view prefix, std::string_view first,
                                               std::size_t limit, Call call) {
    const Parameters parameters{
        {"prefix", prefix}, {"first", first}, {"limit", static_cast<std::int64_t>(limit)}};
    std::vector<RunSummary> found;
    for (const auto& cells : send(Op::sum_up_runs, parameters, Access::look, call).rows) {
        found.push_back({to_run_row(cells), cells[8].number, Time{run_micros(cells[9])},
                         Time{run_micros(cells[10])}});
    }
    return found;
}

Pruned SqlRunTable::prune(const Pruning& pruning, std::string_view first, Call call) {
    Parameters parameters{{"prefix", pruning.prefix},
                          {"first", first},
                          {"limit", runs_in_a_window},
                          {"age", pruning.age.count()},
                          {"oldest", pruning.oldest_hold}};
    const auto window =
        send(Op::runs_window_end, parameters, pruning.dry_run ? Access::look : Access::write, call);
    if (window.rows.empty()) return {};
    const auto& cells = window.rows[0];
    Pruned pruned;
    if (cells[1].number == runs_in_a_window) pruned.next = name_after(cells[0].text);
    // On SQLite, even a DELETE that finds nothing makes the locks wait.
    if (cells[2].number == 0) return pruned;
    parameters.push_back({"last", std::string_view{cells[0].text}});
    if (!pruning.dry_run) {
        pruned.count = send(Op::prune_runs, parameters, Access::write, call).count;
        return pruned;
    }
    for (const auto& row : send(Op::count_old_runs, parameters, Access::look, call).rows) {
        pruned.count = static_cast<std::size_t>(row[0].number);
    }
    return pruned;
}

}  // namespace caslock::store

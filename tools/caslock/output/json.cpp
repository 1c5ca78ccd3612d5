#include "output/json.hpp"

#include "output/lock_table.hpp"
#include "output/plugin.hpp"

#include <caslock/text.hpp>

#include <nlohmann/json.hpp>

namespace caslock::cli {
namespace {

using Json = nlohmann::ordered_json;

double seconds(Duration duration) { return std::chrono::duration<double>{duration}.count(); }

Json limit_json(std::size_t limit) { return limit == 0 ? Json{} : Json(limit); }

Json hold_json(const HoldInfo& hold, Time now) {
    return {{"owner", hold.owner},
            {"state", to_string(hold.state)},
            {"active", hold.active},
            {"mode", to_string(hold.mode)},
            {"limit", limit_json(hold.limit)},
            {"token", hold.token},
            {"acquired_at", format_time(hold.acquired_at)},
            {"expires_at", format_time(hold.expires_at)},
            {"age_seconds", seconds(age(hold, now))},
            {"left_seconds", seconds(time_left(hold, now))},
            {"note", hold.note},
            {"sql_session", hold.sql_session ? Json(hold.owner_id) : Json{}}};
}

Json waiter_json(const WaiterInfo& waiter, Time now) {
    return {{"owner", waiter.owner},
            {"mode", to_string(waiter.mode)},
            {"limit", limit_json(waiter.limit)},
            {"since", format_time(waiter.since)},
            {"age_seconds", seconds(now - waiter.since)}};
}

Json run_json(const RunInfo& run) {
    return {{"outcome", to_string(run.outcome)},
            {"exit_code", run.exit_code ? Json(*run.exit_code) : Json{}},
            {"started_at", format_time(run.started_at)},
            {"duration_seconds", run.duration ? Json(seconds(*run.duration)) : Json{}},
            {"host", run.host},
            {"owner", run.owner},
            {"token", run.token}};
}

Json with_source(Json json, Time now, const Source& source) {
    json["now"] = format_time(now);
    json["database"] = source.database;
    json["table"] = source.table;
    json["schema"] = source.schema.empty() ? Json{} : Json(source.schema);
    return json;
}

Json lock_object(const LockInfo& lock, const Source& source) {
    bool held = false;
    Json holds = Json::array();
    for (const HoldInfo& hold : lock.holds) {
        held = held || hold.active;
        holds.push_back(hold_json(hold, lock.now));
    }
    Json waiters = Json::array();
    for (const WaiterInfo& waiter : lock.waiters) waiters.push_back(waiter_json(waiter, lock.now));
    return with_source({{"name", lock.name},
                        {"held", held},
                        {"holds", std::move(holds)},
                        {"waiters", std::move(waiters)},
                        {"damage", lock.damage.empty() ? Json{} : Json(lock.damage)}},
                       lock.now, source);
}

std::string one_line(const Json& json) {
    return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

}  // namespace

std::string lock_json(const LockInfo& lock, const Source& source) {
    return one_line(lock_object(lock, source));
}

std::string status_json(const LockInfo& lock, const std::optional<RunInfo>& last_run,
                        const Source& source) {
    Json json = lock_object(lock, source);
    json["last_run"] = last_run ? run_json(*last_run) : Json{};
    return one_line(json);
}

std::string history_json(const History& history, const Source& source) {
    Json runs = Json::array();
    for (const RunInfo& run : history.runs) runs.push_back(run_json(run));
    const auto& success = history.last_success;
    return one_line(with_source({{"name", history.name},
                                 {"runs", std::move(runs)},
                                 {"last_success", success ? Json(format_time(*success)) : Json{}}},
                                history.now, source));
}

std::string grant_json(const std::vector<Lock>& locks, const std::string& fence_sql) {
    Json tokens = Json::array();
    for (const Lock& lock : locks) tokens.push_back(lock.token());
    return one_line({{"name", locks.front().name()},
                     {"token", locks.front().token()},
                     {"tokens", tokens},
                     {"fence_sql", fence_sql}});
}

std::string reaped_json(const Reaped& reaped) {
    return one_line({{"name", reaped.name},
                     {"action", reaped.action == ReapAction::freed ? "freed" : "revoked"},
                     {"hold", hold_json(reaped.hold, reaped.now)}});
}

std::string doctor_json(const DoctorReport& report) {
    Json findings = Json::array();
    for (const Diagnosis& finding : report.findings) {
        findings.push_back({{"status", plugin_status(finding.health)},
                            {"check", to_string(finding.check)},
                            {"message", finding.message},
                            {"cure", finding.cure}});
    }
    return one_line({{"status", plugin_status(report.health)},
                     {"findings", std::move(findings)},
                     {"database", report.database},
                     {"table", report.table.name},
                     {"engine", report.engine},
                     {"dialect", report.plain ? "plain" : "tuned"},
                     {"capabilities", report.capabilities},
                     {"lacking", report.lacking},
                     {"pooler", report.pooler},
                     {"clock_skew_seconds", seconds(report.clock_skew)},
                     {"max_clock_skew_seconds", seconds(report.max_clock_skew)}});
}

}  // namespace caslock::cli

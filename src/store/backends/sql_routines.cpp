#include "store/backends/sql_routines.hpp"

#include "base/text.hpp"
#include "rules/routines.hpp"

namespace caslock::store {
namespace {

// Nothing for a routine of one of our names that caslock did not make.
using Installed = std::map<std::string, std::optional<RoutineLabel>>;

Installed find_routines(Executor& executor, Call call) {
    const auto names = routine_names();
    const auto schema = executor.table().schema;
    Installed found;
    for (const auto& row :
         executor.run({Op::find_routines}, {{"schema", schema}}, Access::look, call).rows) {
        if (std::ranges::count(names, row[0].text) > 0)
            found[row[0].text] = RoutineLabel::parse(row[1].text);
    }
    return found;
}

// The label with the highest revision. Throws unless they all may be replaced.
RoutineLabel require_ours(const Installed& installed, const TableName& table) {
    RoutineLabel newest;
    for (const auto& [name, label] : installed) {
        if (!label) {
            detail::fail(ErrorKind::refused,
                         "the routine {} was not made by caslock: drop or rename it, or keep the "
                         "table in another schema",
                         name);
        }
        if (label->table != table.name) {
            detail::fail(ErrorKind::refused,
                         "the lease routines in this schema belong to the table {}: name that "
                         "table, or keep {} in another schema",
                         printable(label->table), table.name);
        }
        if (label->revision >= newest.revision) newest = *label;
    }
    return newest;
}

bool are_current(const Installed& installed, std::optional<Duration> skew) {
    return installed.size() == routine_names().size() &&
           std::ranges::all_of(installed, [&](const auto& each) {
               const auto& label = each.second;
               return label && label->revision >= rules::routines_revision &&
                      (!skew || label->skew == skew);
           });
}

void send_script(Connection& connection, const std::string& script, Instant deadline) {
    try {
        for (const auto& statement : statements_of(script)) connection.execute(statement, deadline);
    } catch (const Failure& failure) {
        if (mentions(failure, {"Access denied", "routine command denied"})) {
            throw Failure{Fault::refused,
                          fmt::format("{}; connect as a user with CREATE ROUTINE and ALTER ROUTINE",
                                      failure.what())};
        }
        if (!failure.unsupported) throw;
        throw Failure{Fault::refused,
                      fmt::format("{}; the lease routines need PostgreSQL 11, MySQL 8.0 or "
                                  "MariaDB 10.6, or later",
                                  failure.what())};
    }
}

}  // namespace

void change_routines(Executor& executor, RoutinesChange change, Call call) {
    const auto language = executor.dialect().routine_language();
    if (language.empty()) fail_no_routines();
    executor.run({Op::probe_table}, {}, Access::init, call);
    const auto installed = find_routines(executor, call);
    const auto newest = require_ours(installed, executor.table());
    const auto skew = executor.stated_skew() ? executor.stated_skew() : newest.skew;
    if (change == RoutinesChange::install) {
        // A host that is not yet upgraded leaves newer routines alone.
        if (are_current(installed, skew)) return;
        if (newest.revision > rules::routines_revision) {
            detail::fail(ErrorKind::refused,
                         "the lease routines are from a later release: change them with that one");
        }
    }
    const auto script = routines_script(language, change, executor.table(), skew);
    executor.run({Op::clock}, {}, Access::write, call,
                 [&](Connection& connection) { send_script(connection, script, call.deadline); });
}

void examine_routines(Executor& executor, Examination& found, Call call) {
    if (executor.dialect().routine_language().empty()) return;
    auto installed = find_routines(executor, call);
    std::erase_if(installed, [](const auto& each) { return !each.second; });
    if (installed.empty()) return;
    if (const auto& table = installed.begin()->second->table; table != executor.table().name) {
        found.hazards.push_back(
            {DoctorCheck::sql_leases,
             fmt::format("the lease routines in this schema use the table {}, so their callers "
                         "share no lock with the users of this one",
                         table),
             "name that table, or keep this one in another schema"});
        return;
    }
    if (are_current(installed, {})) return;
    found.hazards.push_back({DoctorCheck::sql_leases,
                             "the lease routines are from an older release, or some are missing",
                             "run `caslock init --sql-leases`"});
}

}  // namespace caslock::store

#include <caslock/alarms.hpp>

#include "alarms/survey.hpp"

namespace caslock {

MissedReport check_missed(const Admin& admin, Duration grace, std::string_view prefix) {
    if (grace < Duration{}) {
        throw Error{ErrorKind::invalid, "the time for a missed firing cannot be negative"};
    }
    alarms::require_table(admin);
    auto [now, jobs] = admin.jobs(prefix);
    MissedReport report{.now = now};
    for (auto& job : jobs) {
        if (!job.schedule.empty()) ++report.jobs;
        if (alarms::lateness(job, now) > grace) report.missed.push_back(std::move(job));
    }
    std::ranges::stable_sort(report.missed, {}, &JobInfo::late_since);
    report.health = report.missed.empty() ? Health::ok : Health::critical;
    return report;
}

}  // namespace caslock

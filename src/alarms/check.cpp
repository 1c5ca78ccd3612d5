#include <caslock/alarms.hpp>

#include "alarms/survey.hpp"

namespace caslock {
namespace {

std::optional<Finding> judge(const LockInfo& lock, const HoldInfo& hold,
                             const CheckOptions& options) {
    Finding finding{.health = Health::warning,
                    .kind = FindingKind::held_long,
                    .name = lock.name,
                    .token = hold.token,
                    .duration = alarms::working_age(hold, lock.now),
                    .detail = hold.owner};
    if (hold.state == HoldState::expired) {
        finding.kind = FindingKind::expired;
        finding.duration = lock.now - hold.expires_at;
    } else if (finding.duration > options.held_longer) {
        finding.health = Health::critical;
    } else if (finding.duration <= options.warn_longer) {
        return std::nullopt;
    }
    return finding;
}

}  // namespace

CheckReport check(const Admin& admin, const CheckOptions& options) {
    if (options.held_longer < Duration{} || options.warn_longer < Duration{}) {
        throw Error{ErrorKind::invalid, "held_longer and warn_longer cannot be negative"};
    }
    alarms::require_table(admin);
    CheckReport report;
    const auto add = [&](Finding finding) {
        report.health = std::max(report.health, finding.health);
        ++(finding.health == Health::critical ? report.critical : report.warnings);
        alarms::keep_top(report.findings, std::move(finding), options.max_findings,
                         [](const Finding& kept) {
                             return std::pair{kept.health, kept.duration};
                         });
    };
    admin.list({.prefix = options.prefix, .include_ended = true}, [&](const LockInfo& lock) {
        if (!lock.damage.empty()) {
            add({.health = Health::critical,
                 .kind = FindingKind::damaged,
                 .name = lock.name,
                 .detail = lock.damage});
        }
        report.waiters += lock.waiters.size();
        for (const HoldInfo& hold : lock.holds) {
            if (hold.active && !is_mark(lock, hold)) ++report.holds;
            report.oldest_hold = std::max(report.oldest_hold, alarms::working_age(hold, lock.now));
            if (auto finding = judge(lock, hold, options)) add(std::move(*finding));
        }
    });
    return report;
}

}  // namespace caslock

// check and metrics.
#include "commands/commands.hpp"
#include "commands/database.hpp"
#include "commands/hints.hpp"
#include "output/console.hpp"
#include "output/errors.hpp"
#include "output/plugin.hpp"

#include <caslock/alarms.hpp>
#include <caslock/text.hpp>

#include <fmt/core.h>

#include <cstdio>

namespace caslock::cli {
namespace {

std::string describe(const Finding& finding) {
    const std::string name = in_quotes(finding.name);
    const std::string time = format_duration(finding.duration);
    if (finding.kind == FindingKind::damaged) {
        return plugin_text(fmt::format("{} is damaged: {}", name, finding.detail));
    }
    return plugin_text(fmt::format("{} {} by {} (token {})", name,
                                   finding.kind == FindingKind::expired
                                       ? "expired " + time + " ago, unreleased"
                                       : "has been held for " + time,
                                   finding.detail, finding.token));
}

std::string plugin_seconds(Duration duration) {
    if (duration == forever) return "";
    return fmt::format("{:.3f}", std::chrono::duration<double>{duration}.count());
}

std::string headline(const CheckReport& report) {
    if (report.findings.empty()) {
        return fmt::format("OK - {} held, {} waiting", report.holds, report.waiters);
    }
    const std::size_t others = report.critical + report.warnings - 1;
    return fmt::format("{} - {}{}", plugin_status(report.health), describe(report.findings.front()),
                       others == 0 ? "" : fmt::format(", and {} more", others));
}

int check_job(const Admin& admin, const std::string& name, Duration within) {
    const SuccessReport report = check_success(admin, name, within);
    const auto hint = report.age ? std::nullopt : per_host_runs(admin, name);
    print(fmt::format("CASLOCK {} - {} | age={};;{};0\n", plugin_status(report.health),
                      plugin_text(report.summary + hint.value_or("")),
                      report.age ? plugin_seconds(*report.age) + 's' : "U",
                      plugin_seconds(within)));
    return static_cast<int>(report.health);
}

}  // namespace

int check_command(const Arguments& arguments) {
    Client client = open_client(arguments.database);
    if (arguments.succeeded_within) {
        return check_job(Admin{client}, arguments.names.front(), *arguments.succeeded_within);
    }
    const CheckReport report = check(Admin{client}, {.prefix = arguments.prefix,
                                                     .held_longer = arguments.held_longer,
                                                     .warn_longer = arguments.warn_longer});
    print(
        fmt::format("CASLOCK {} | oldest={}s;{};{};0 holds={};;;0 waiters={};;;0 critical={};;;0 "
                    "warnings={};;;0\n",
                    headline(report), plugin_seconds(report.oldest_hold),
                    plugin_seconds(arguments.warn_longer), plugin_seconds(arguments.held_longer),
                    report.holds, report.waiters, report.critical, report.warnings));
    for (std::size_t i = 1; i < report.findings.size(); ++i) {
        print(describe(report.findings[i]) + '\n');
    }
    return static_cast<int>(report.health);
}

int check_failed(std::string_view cause) {
    // If the output is what failed, the exit code still shows it.
    static_cast<void>(std::puts(("CASLOCK UNKNOWN - " + plugin_text(cause)).c_str()));
    return exit_code::check_unknown;
}

int metrics_command(const Arguments& arguments) {
    Client client = open_client(arguments.database);
    MetricsOptions options{.prefix = arguments.prefix};
    options.max_names = arguments.max_names.value_or(options.max_names);
    print(metrics(Admin{client}, options));
    return 0;
}

}  // namespace caslock::cli

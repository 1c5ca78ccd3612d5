#include "supervisor/ancestors.hpp"

#include "options/environment.hpp"
#include "output/console.hpp"

#include <fmt/core.h>
#include <unistd.h>

namespace caslock::cli {
namespace {

// Holds " RUN_ID  GROUP=OWNER " for each outer run.
constexpr const char* variable = "CASLOCK_ANCESTORS";

}  // namespace

std::string new_run_id() {
    return fmt::format("{}@{}", getpid(), LeaseClock::now().time_since_epoch().count());
}

std::string ancestors_variable(pid_t group, std::string_view run_id,
                               const std::vector<Lock>& locks) {
    std::string text = fmt::format("{}={} {} ", variable, environment(variable), run_id);
    for (const Lock& lock : locks) {
        const std::string entry = fmt::format(" {}={} ", group, lock.owner());
        if (!text.ends_with(entry)) text += entry;
    }
    return text;
}

std::string run_marker(std::string_view run_id) { return fmt::format(" {} ", run_id); }

bool in_guarded_group() {
    return environment(variable).find(fmt::format(" {}=", getpgrp())) != std::string::npos;
}

bool descends_from(const std::string& run_id, const std::string& variables) {
    const auto start = ('\0' + variables).find('\0' + std::string{variable} + '=');
    return start != std::string::npos &&
           variables.find(run_marker(run_id), start) < variables.find('\0', start);
}

void throw_if_ancestor_holds(const Admin& admin, const std::vector<std::string>& names) {
    const std::string ancestors = environment(variable);
    if (ancestors.empty()) return;
    for (const std::string& name : names) {
        for (const HoldInfo& hold : admin.status(name).holds) {
            if (hold.active && hold.state != HoldState::min_hold &&
                ancestors.find('=' + hold.owner + ' ') != std::string::npos) {
                throw Error{ErrorKind::deadlock,
                            fmt::format("{} is held by the caslock run that started this command "
                                        "({}), so waiting would never end. Drop the inner lock, "
                                        "or give it another name",
                                        in_quotes(name), hold.owner)};
            }
        }
    }
}

}  // namespace caslock::cli

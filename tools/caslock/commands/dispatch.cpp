#include "commands/commands.hpp"

#include <stdexcept>

namespace caslock::cli {

int dispatch(const Arguments& arguments) {
    switch (arguments.action) {
        case Action::run:
            return run_command(arguments);
        case Action::hold:
            return hold_command(arguments);
        case Action::acquire:
            return acquire_command(arguments);
        case Action::renew:
            return renew_command(arguments);
        case Action::release:
            return release_command(arguments);
        case Action::list:
            return list_command(arguments);
        case Action::status:
            return status_command(arguments);
        case Action::history:
            return history_command(arguments);
        case Action::jobs:
            return jobs_command(arguments);
        case Action::probe:
            return probe_command(arguments);
        case Action::revoke:
            return revoke_command(arguments);
        case Action::reap:
            return reap_command(arguments);
        case Action::check:
            return check_command(arguments);
        case Action::metrics:
            return metrics_command(arguments);
        case Action::doctor:
            return doctor_command(arguments);
        case Action::init:
            return init_command(arguments);
        case Action::schema:
            return schema_command(arguments);
    }
    throw std::logic_error{"unknown action"};
}

}  // namespace caslock::cli

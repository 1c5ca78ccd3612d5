// The commands. Each returns its exit code, or throws.
#pragma once

#include "options/arguments.hpp"

namespace caslock::cli {

/// Calls the command that `arguments.action` names.
int dispatch(const Arguments& arguments);

int run_command(const Arguments& arguments);
int hold_command(const Arguments& arguments);

int acquire_command(const Arguments& arguments);
int renew_command(const Arguments& arguments);
int release_command(const Arguments& arguments);

int list_command(const Arguments& arguments);
int status_command(const Arguments& arguments);
int history_command(const Arguments& arguments);
int jobs_command(const Arguments& arguments);
int probe_command(const Arguments& arguments);
int revoke_command(const Arguments& arguments);
int reap_command(const Arguments& arguments);
int init_command(const Arguments& arguments);
int schema_command(const Arguments& arguments);

int check_command(const Arguments& arguments);
int metrics_command(const Arguments& arguments);
int doctor_command(const Arguments& arguments);
/// Reports that `check` or `doctor` has no result, as a Nagios plugin does.
int check_failed(std::string_view cause);

}  // namespace caslock::cli

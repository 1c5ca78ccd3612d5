// The command line, parsed and checked.
#pragma once

#include <caslock/admin.hpp>
#include <caslock/once.hpp>
#include <caslock/user_locks.hpp>

#include <optional>
#include <string>
#include <vector>

namespace caslock::cli {

struct DatabaseArguments {
    std::optional<std::string> url{};
    std::optional<std::string> url_file{};
    bool local{};
    std::optional<std::string> table{};
    Duration timeout{ClientOptions{}.timeout};
    std::optional<Duration> max_clock_skew{};
    Duration outage_limit{ClientOptions{}.outage_limit};
};

enum class OnLoss { stop, keep_running };

enum class Action {
    run,
    hold,
    acquire,
    renew,
    release,
    list,
    status,
    history,
    jobs,
    probe,
    revoke,
    reap,
    check,
    metrics,
    doctor,
    init,
    schema
};

/// Each command reads the fields of its own flags.
struct Arguments {
    Action action{};
    DatabaseArguments database{};
    /// NAME, then those of --also, each once. For `schema`, the dialect.
    std::vector<std::string> names{};
    bool verbose{};
    bool json{};
    std::string prefix{};

    // Taking a lock.
    AcquireOptions acquire{.wait = forever};
    int busy_exit_code{1};

    // run and hold
    std::vector<std::string> command{};
    Duration grace{};
    std::optional<int> guarded{};  ///< The process id of `hold --guard`.
    Duration hold_on_success{};
    OnLoss on_loss{OnLoss::stop};
    bool signal_command_only{};
    bool stop_leftovers{};
    std::optional<Period> once_per{};  ///< None for a rerun.
    bool rerun{};
    Duration start_within{forever};
    Retry retry{Retry::allowed};
    bool record{};

    // The operator's commands.
    std::optional<Token> token{};
    std::string reason{};
    bool now{};
    bool all{};
    bool dry_run{};
    Duration held_longer{forever};
    Duration warn_longer{forever};
    std::optional<Duration> succeeded_within{};
    Duration retention{ReapOptions{}.retention};
    std::optional<Duration> every{};
    std::optional<std::size_t> max_names{};
    std::optional<std::string> listen{};
    std::optional<Duration> missed{};
    Duration keep_runs{ReapOptions{}.keep_runs};

    // history, jobs and probe
    Duration since{forever};
    bool failed{};
    std::optional<std::size_t> max_runs{};
    bool forget{};
    std::optional<int> pid{};

    // init and schema
    bool functions{};
    bool remove_functions{};
    bool sql_leases{};
    bool remove_sql_leases{};
    std::optional<Flavour> flavour{};
};

/// Returns nothing after it has answered --help or --version. Throws `invalid` with what to type.
std::optional<Arguments> parse_arguments(const std::vector<std::string>& words);

/// Whether the words ask for `check` or `doctor`, even if they cannot be parsed.
bool asks_for_check(const std::vector<std::string>& words);

}  // namespace caslock::cli

#include "options/flags.hpp"

#include "options/environment.hpp"
#include "options/help.hpp"
#include "output/console.hpp"
#include "output/errors.hpp"

#include <caslock/text.hpp>

#include <fmt/core.h>
#include <strings.h>
#include <sys/utsname.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <set>

namespace caslock::cli {
namespace {

using Text = const std::string&;

// So many tokens fill CASLOCK_TOKENS, since Linux passes no variable of more than 128 KiB.
constexpr std::size_t max_names = 7709;

template <class Number>
Number parse_number(std::string_view text, Number least,
                    Number most = std::numeric_limits<Number>::max()) {
    constexpr std::string_view blanks = " \t\r\n";
    std::string_view digits = text.substr(0, text.find_last_not_of(blanks) + 1);
    digits.remove_prefix(std::min(digits.find_first_not_of(blanks), digits.size()));
    Number number{};
    const char* const last = digits.data() + digits.size();
    const auto [end, error] = std::from_chars(digits.data(), last, number);
    if (error != std::errc{} || end != last || number < least || number > most) {
        refuse(fmt::format("{} is not a whole number from {} to {}", argument_in_quotes(text),
                           least, most));
    }
    return number;
}

Duration parse_positive_duration(Text text) {
    const Duration duration = parse_duration(text);
    if (duration == Duration{}) refuse("it must be more than 0");
    return duration;
}

OnLoss parse_on_loss(Text text) {
    if (strcasecmp(text.c_str(), "stop") == 0) return OnLoss::stop;
    if (strcasecmp(text.c_str(), "continue") == 0) return OnLoss::carry_on;
    refuse(argument_in_quotes(text) + " is neither stop nor continue");
}

constexpr Flag lease_flag{"--lease", "T",
                          "how long the lock outlives its last renewal (30s; at least 1s)",
                          [](Draft& d, Text v) { d.arguments.acquire.lease = parse_duration(v); }};
constexpr Flag per_host_flag{"--per-host", "", "add @ and this host's name to NAME",
                             [](Draft& d, Text) { d.per_host = true; }};
constexpr Flag verbose_flag{"-v,--verbose", "", "say what happens, on standard error",
                            [](Draft& d, Text) { d.arguments.verbose = true; }};
constexpr Flag json_flag{"--json", "", "print JSON",
                         [](Draft& d, Text) { d.arguments.json = true; }};
constexpr Flag prefix_flag{"--prefix", "TEXT", "only names that begin with TEXT",
                           [](Draft& d, Text v) { d.arguments.prefix = v; }};

void set_token(Draft& d, Text v) { d.arguments.token = parse_number<Token>(v, 1); }
void set_held_longer(Draft& d, Text v) { d.arguments.held_longer = parse_duration(v); }

void set_table(Draft& d, Text v) {
    if (v.find_first_of(":=") != std::string::npos)
        refuse(argument_in_quotes(v) + " is not a table's name");
    d.arguments.database.table = v;
}

constexpr Flag token_flag{"--token", "N", "the token that acquire printed (required)", set_token};

std::vector<Flag> acquire_flags() {
    return {
        {"-n,--nonblock,--nb,--nonblocking", "", "give up at once if the lock is busy",
         [](Draft& d, Text) { d.nonblock = true; }},
        {"-w,--wait,--timeout", "T", "give up after T; also rides out a database that is down",
         [](Draft& d, Text v) { d.arguments.acquire.wait = parse_duration(v); }},
        {"-E,--conflict-exit-code", "N", "the exit code if the lock stays busy (1)",
         [](Draft& d, Text v) { d.arguments.busy_exit_code = parse_number(v, 0, 255); }},
        {"-x,-e,--exclusive", "", "be the only holder (the default)",
         [](Draft& d, Text) { d.exclusive = true; }},
        {"-s,--shared", "", "share the lock with other shared holders",
         [](Draft& d, Text) { d.arguments.acquire.mode = Mode::shared; }},
        {"--limit", "N", "share it among at most N holders: a semaphore",
         [](Draft& d, Text v) {
             d.arguments.acquire.mode = Mode::shared;
             d.arguments.acquire.limit = parse_number<std::size_t>(v, 1, max_shared_holders);
         }},
        lease_flag,
        {"--min-hold", "T", "keep the lock taken for T after the grant, whatever happens",
         [](Draft& d, Text v) { d.arguments.acquire.min_hold = parse_duration(v); }},
        {"--note", "TEXT", "a note for operators, shown by list and status",
         [](Draft& d, Text v) { d.arguments.acquire.note = v; }},
        per_host_flag,
        {"--break-after", "N", "revoke a hold after N failed attempts against it, and wait on",
         [](Draft& d, Text v) { d.break_after = parse_number(v, 1); }},
        {"--break-min-age", "T", "but only a hold that is at least T old (1m)",
         [](Draft& d, Text v) { d.break_min_age = parse_duration(v); }},
        verbose_flag,
    };
}

std::vector<Flag> run_flags() {
    std::vector<Flag> flags = acquire_flags();
    flags.insert(
        flags.end(),
        {{"-c,--command", "TEXT", "run TEXT with $SHELL -c, in place of CMD",
          [](Draft& d, Text v) { d.shell_command = v; }},
         {"--also", "NAME", "take this lock too, all or nothing; may be repeated",
          [](Draft& d, Text v) { d.also.push_back(v); }, true},
         {"--max-hold", "T", "stop renewing after T, so that the lock is lost",
          [](Draft& d, Text v) { d.arguments.acquire.max_hold = parse_positive_duration(v); }},
         {"--hold-on-success", "T", "keep the lock taken for T after CMD exits with 0",
          [](Draft& d, Text v) { d.arguments.hold_on_success = parse_duration(v); }},
         {"--grace", "T", "time from TERM to KILL (a quarter of the lease; at most half)",
          [](Draft& d, Text v) { d.grace = parse_duration(v); }},
         {"--on-loss", "WHAT", "stop CMD when the lock is lost (the default), or continue",
          [](Draft& d, Text v) { d.arguments.on_loss = parse_on_loss(v); }}});
    return flags;
}

std::vector<Flag> revoke_flags() {
    return {{"--token", "N", "only the hold with this token", set_token},
            {"--reason", "TEXT", "why; told to the holder and shown by status",
             [](Draft& d, Text v) { d.arguments.reason = v; }},
            {"--now", "", "free it at once, though the holder may still be running",
             [](Draft& d, Text) { d.arguments.now = true; }},
            per_host_flag};
}

std::vector<Flag> reap_flags() {
    return {{"--held-longer", "T", "also revoke holds that are older than T", set_held_longer},
            {"--retention", "T", "delete rows that have been idle for T (1h; at least 1m)",
             [](Draft& d, Text v) { d.arguments.retention = parse_duration(v); }},
            prefix_flag,
            {"--dry-run", "", "say what would be done, and change nothing",
             [](Draft& d, Text) { d.arguments.dry_run = true; }},
            {"--every", "T", "go on until a signal comes, pausing T between passes",
             [](Draft& d, Text v) { d.arguments.every = parse_positive_duration(v); }},
            json_flag,
            verbose_flag};
}

std::vector<Command> make_commands() {
    return {
        {"run", "NAME", "NAME [--] CMD [ARG]...", "Run a command under a lock",
         "caslock run -n --hold-on-success 20h nightly -- ./report.sh", Action::run, run_flags()},
        {"acquire", "NAME", "NAME", "Take a lock that outlives this process, and print its token",
         "token=$(caslock acquire -w 5m --lease 30m deploy)", Action::acquire, acquire_flags()},
        {"renew",
         "NAME",
         "NAME --token N",
         "Give a lock from acquire a new lease",
         "caslock renew deploy --token \"$token\" --lease 30m",
         Action::renew,
         {token_flag, lease_flag, per_host_flag}},
        {"release",
         "NAME",
         "NAME --token N",
         "Free a lock from acquire",
         "caslock release deploy --token \"$token\"",
         Action::release,
         {token_flag, per_host_flag}},
        {"list",
         "",
         "",
         "Show the locks that are held or awaited",
         "caslock list --prefix billing.",
         Action::list,
         {prefix_flag,
          {"-a,--all", "", "also holds that have ended, by expiry or revocation",
           [](Draft& d, Text) { d.arguments.all = true; }},
          json_flag}},
        {"status",
         "NAME",
         "NAME",
         "Show the holders and waiters of one lock",
         "caslock status nightly",
         Action::status,
         {json_flag, per_host_flag}},
        {"revoke", "NAME", "NAME", "Tell a holder to stop, and free its lock when it has",
         "caslock revoke nightly --reason 'stuck since Monday'", Action::revoke, revoke_flags()},
        {"reap", "", "", "Free expired holds and delete idle rows",
         "caslock reap --held-longer 6h --dry-run", Action::reap, reap_flags()},
        {"check",
         "",
         "",
         "Raise an alarm about old and expired holds, as a Nagios plugin",
         "caslock check --warn-longer 1h --held-longer 6h",
         Action::check,
         {{"-c,--held-longer", "T", "critical (exit 2) if a hold is older than T", set_held_longer},
          {"-w,--warn-longer", "T", "warning (exit 1) if a hold is older than T",
           [](Draft& d, Text v) { d.arguments.warn_longer = parse_duration(v); }},
          prefix_flag}},
        {"metrics",
         "",
         "",
         "Print gauges in the Prometheus text format",
         "caslock metrics --max-names 20",
         Action::metrics,
         {prefix_flag,
          {"--max-names", "N", "give the N oldest locks series of their own (100; at most 10000)",
           [](Draft& d, Text v) {
               d.arguments.max_names = parse_number<std::size_t>(v, 0, 10'000);
           }}}},
        {"init",
         "",
         "",
         "Create the table and its view",
         "caslock init --table billing_locks",
         Action::init,
         {}},
        {"schema",
         "DIALECT",
         "DIALECT",
         "Print the DDL for sqlite, postgresql or mysql",
         "caslock schema postgresql",
         Action::schema,
         {}},
    };
}

void finish_acquire(Draft& draft) {
    AcquireOptions& options = draft.arguments.acquire;
    if (draft.nonblock) options.wait = {};
    if (draft.exclusive && options.mode == Mode::shared) {
        refuse("--exclusive cannot go with --shared or --limit: drop one");
    }
    if (draft.break_min_age && !draft.break_after) refuse("--break-min-age needs --break-after N");
    if (!draft.break_after) return;
    if (options.wait == Duration{}) {
        refuse("--break-after counts the attempts of a wait: give -w T in place of -n");
    }
    options.break_after = {*draft.break_after, draft.break_min_age.value_or(BreakAfter{}.min_age)};
}

void finish_run(Draft& draft, std::vector<std::string> command) {
    Arguments& arguments = draft.arguments;
    if (draft.shell_command) {
        if (!command.empty()) refuse("-c takes the whole command as one argument: quote it");
        const std::string shell = environment("SHELL");
        command = {shell.empty() ? "/bin/sh" : shell, "-c", *draft.shell_command};
    }
    if (command.empty() && is_descriptor(arguments.names.front())) refuse(descriptor_message());
    if (command.empty()) refuse("nothing to run: type caslock run NAME -- CMD [ARG]...");
    arguments.command = std::move(command);

    // The first renewal is due after a third of the lease, and must have time to come before TERM.
    const Duration lease = arguments.acquire.lease;
    arguments.grace = draft.grace.value_or(lease / 4);
    if (arguments.grace > lease / 2) {
        refuse(fmt::format("--grace {} is more than half the lease: add --lease {} or longer",
                           format_duration(arguments.grace), format_duration(2 * arguments.grace)));
    }
}

void finish_names(Draft& draft) {
    std::vector<std::string>& names = draft.arguments.names;
    std::set<std::string> taken{names.begin(), names.end()};
    for (std::string& name : draft.also) {
        if (taken.insert(name).second) names.push_back(std::move(name));
    }
    if (names.size() > max_names) {
        refuse(fmt::format("--also: {} names are too many: give at most {}, NAME included",
                           names.size(), max_names));
    }
    for (std::string& name : names) {
        check_name(name);
        if (!draft.per_host) continue;
        utsname host{};
        checked(uname(&host), "read the host's name");
        name += std::string{"@"} + host.nodename;
    }
}

}  // namespace

std::vector<std::string_view> Flag::spellings() const {
    std::vector<std::string_view> words;
    for (std::string_view rest = names; !rest.empty();) {
        words.push_back(rest.substr(0, rest.find(',')));
        rest.remove_prefix(std::min(words.back().size() + 1, rest.size()));
    }
    return words;
}

bool Flag::is_spelled(std::string_view word) const {
    const auto words = spellings();
    return std::find(words.begin(), words.end(), word) != words.end();
}

std::span<const Command> commands() {
    static const std::vector<Command> all = make_commands();
    return all;
}

std::vector<Flag> database_flags(const Command* command) {
    // Where flock(1) has a --timeout, that meaning wins, or a ported script would wait for ever.
    const bool waits = command != nullptr &&
                       (command->action == Action::run || command->action == Action::acquire);
    return {
        {"--db", "URL", "sqlite:PATH, postgresql://... or mysql://... ($CASLOCK_URL)",
         [](Draft& d, Text v) { d.arguments.database.url = v; }},
        {"--db-file", "PATH", "read the URL from a file, which keeps its password out of ps",
         [](Draft& d, Text v) { d.arguments.database.url_file = v; }},
        {"--local", "", "use an SQLite file of this user's, on this host alone",
         [](Draft& d, Text) { d.arguments.database.local = true; }},
        {"--table", "[SCHEMA.]NAME", "the lock table ($CASLOCK_TABLE, or caslock_locks)",
         set_table},
        {waits ? "--db-timeout" : "--db-timeout,--timeout", "T",
         "the longest wait for the database to answer (5s; at most 30s)",
         [](Draft& d, Text v) { d.arguments.database.timeout = parse_positive_duration(v); }},
    };
}

Arguments finish(const Command& command, Draft draft, std::vector<std::string> rest) {
    if (command.action == Action::run) {
        finish_run(draft, std::move(rest));
    } else if (!rest.empty()) {
        refuse(fmt::format("{} is one argument too many; for example: {}",
                           argument_in_quotes(rest.front()), command.example));
    }
    if ((command.action == Action::renew || command.action == Action::release) &&
        !draft.arguments.token) {
        refuse(fmt::format("{} needs --token N, the number that acquire printed", command.name));
    }
    finish_acquire(draft);
    if (command.operand == "NAME") finish_names(draft);
    draft.arguments.action = command.action;
    return std::move(draft.arguments);
}

}  // namespace caslock::cli

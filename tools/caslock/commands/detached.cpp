// acquire, renew and release: holds that outlive the process.
#include "commands/commands.hpp"
#include "commands/database.hpp"
#include "commands/waiting.hpp"
#include "output/console.hpp"

namespace caslock::cli {

int acquire_command(const Arguments& arguments) {
    const Signals signals;
    ProgressPrinter progress{arguments.verbose};
    Client client =
        open_client(arguments.database, [&](const Event& event) { progress.on_event(event); });
    const Admin admin{client};
    const std::string& name = arguments.names.front();

    std::optional<Token> token;
    const int signal = wait_for_lock(
        client, arguments, signals, progress,
        [&](const auto& options) { token = admin.try_acquire_detached(name, options); });
    // Without its token nobody could release the hold, so it would stay until it expired.
    if (signal != 0) {
        if (token) admin.release_detached(name, *token);
        client.close();
        return end_by(signal);
    }
    if (!token) return arguments.busy_exit_code;
    try {
        print(std::to_string(*token) + '\n');
        flush_output();
    } catch (const std::system_error&) {
        admin.release_detached(name, *token);
        throw;
    }
    return 0;
}

int renew_command(const Arguments& arguments) {
    Client client = open_client(arguments.database);
    Admin{client}.renew_detached(arguments.names.front(), arguments.token.value_or(0),
                                 arguments.acquire.lease);
    return 0;
}

int release_command(const Arguments& arguments) {
    Client client = open_client(arguments.database);
    Admin{client}.release_detached(arguments.names.front(), arguments.token.value_or(0));
    return 0;
}

}  // namespace caslock::cli

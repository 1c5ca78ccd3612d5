// static_sqlite_host EXTENSION SQL...
//
// Stands for a language binding: it has its own copy of SQLite, and its signal handlers only take
// note. It prints each answer, and exits without closing its connection.
#include "sqlite_connection.hpp"

#include <unistd.h>

#include <csignal>
#include <iostream>
#include <string_view>
#include <vector>

int main(int argc, char** argv) try {
    for (const int number : {SIGINT, SIGUSR1}) {
        struct sigaction action {};
        action.sa_flags = SA_RESTART;
        action.sa_handler = [](int /*number*/) {
            constexpr std::string_view note = "signal\n";
            if (write(STDERR_FILENO, note.data(), note.size()) < 0) _exit(1);
        };
        sigaction(number, &action, nullptr);
    }

    const std::vector<std::string> arguments(argv + 1, argv + argc);
    static const auto* const db = new caslock::test::SqliteConnection{arguments.at(0)};
    for (std::size_t index = 1; index < arguments.size(); ++index) {
        std::cout << (*db)(arguments[index]) << std::endl;
    }
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}

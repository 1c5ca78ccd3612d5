#include "output/console.hpp"

#include "output/errors.hpp"

#include <caslock/text.hpp>

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

namespace caslock::cli {

void reserve_standard_descriptors() {
    for (int number = STDIN_FILENO; number <= STDERR_FILENO; ++number) {
        if (fcntl(number, F_GETFD) < 0) checked(open("/", O_PATH | O_CLOEXEC), "open /");
    }
}

void print(std::string_view text) {
    const bool written = std::fwrite(text.data(), 1, text.size(), stdout) == text.size();
    checked(written ? 0 : -1, "write the output");
}

void flush_output() { checked(std::fflush(stdout), "write the output"); }

void print_error(std::string_view message) {
    const std::string line = "caslock: " + printable(message) + '\n';
    static_cast<void>(std::fputs(line.c_str(), stderr));  // There is nowhere to report a failure.
}

std::string in_quotes(std::string_view name) { return '"' + printable(name) + '"'; }

std::string argument_in_quotes(std::string_view argument) {
    const auto secret = argument.find_first_of(":=");
    if (secret == std::string_view::npos) return in_quotes(argument);
    return in_quotes(std::string{argument.substr(0, secret + 1)} + "...");
}

}  // namespace caslock::cli

#include "commands/commands.hpp"
#include "output/console.hpp"
#include "output/errors.hpp"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <span>

namespace caslock::cli {
namespace {

/// Copies the arguments, and overwrites each URL of --db, whose password ps(1) would show.
std::vector<std::string> copy_and_hide_urls(std::span<char*> given) {
    constexpr std::string_view joined = "--db=";
    std::vector<std::string> words{given.begin(), given.end()};
    for (std::size_t i = 0; i < words.size(); ++i) {
        char* const end = given[i] + words[i].size();
        if (i > 0 && words[i - 1] == "--db") std::fill(given[i], end, 'x');
        if (words[i].starts_with(joined)) std::fill(given[i] + joined.size(), end, 'x');
    }
    return words;
}

int parse_and_dispatch(const std::vector<std::string>& words) {
    const auto fail = [&](const std::exception& error, int code) {
        if (asks_for_check(words)) return check_failed(error.what());
        print_error(error.what());
        return code;
    };
    try {
        reserve_standard_descriptors();
        const auto arguments = parse_arguments(words);
        const int code = arguments ? dispatch(*arguments) : 0;
        flush_output();
        return code;
    } catch (const Error& error) {
        return fail(error, exit_code::of(error.kind()));
    } catch (const std::exception& error) {
        return fail(error, exit_code::system);
    }
}

}  // namespace
}  // namespace caslock::cli

int main(int argc, char** argv) {
    mallopt(M_ARENA_MAX, 1);  // A heap for each thread would only cost time at the start.
    const int code = caslock::cli::parse_and_dispatch(
        caslock::cli::copy_and_hide_urls({argv + (argc > 0 ? 1 : 0), argv + argc}));
    static_cast<void>(std::fflush(stdout));
    // A thread may still be connecting, so the drivers' libraries must not be torn down.
    _exit(code);
}

#include "commands.hpp"
#include "console.hpp"

int main(int argc, char** argv) {
    using namespace caslock::cli;

    const std::vector<std::string> words(argv + (argc > 0 ? 1 : 0), argv + argc);
    const auto fail = [&](const std::exception& error, int code) {
        if (asks_for_check(words)) return check_failed(error.what());
        say(error.what());
        return code;
    };
    try {
        reserve_standard_descriptors();
        const auto arguments = parse_arguments(words);
        const int code = arguments ? arguments->action(*arguments) : 0;
        flush_output();
        return code;
    } catch (const caslock::Error& error) {
        return fail(error, exit_code::of(error.kind()));
    } catch (const std::exception& error) {
        return fail(error, exit_code::system);
    }
}

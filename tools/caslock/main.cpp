#include "commands.hpp"
#include "console.hpp"

namespace caslock::cli {
namespace {

int carry_out(const std::vector<std::string>& words) {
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
    } catch (const Error& error) {
        return fail(error, exit_code::of(error.kind()));
    } catch (const std::exception& error) {
        return fail(error, exit_code::system);
    }
}

}  // namespace
}  // namespace caslock::cli

int main(int argc, char** argv) {
    return caslock::cli::carry_out({argv + (argc > 0 ? 1 : 0), argv + argc});
}

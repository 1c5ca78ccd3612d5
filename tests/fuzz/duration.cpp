#include "base/text.hpp"
#include "parsers.hpp"

namespace caslock::fuzz {

bool duration(std::string_view input) {
    const auto parsed = unless_refused([&] { return parse_duration(input); });
    const auto restyled = ' ' + detail::ascii_lower(input) + '\n';
    require(parsed == unless_refused([&] { return parse_duration(restyled); }),
            "letter case and outer blanks change nothing");
    if (!parsed) return false;

    require(*parsed >= Duration{} && *parsed <= max_duration, "a duration is within its limits");
    const auto shown = parse_duration(format_duration(*parsed));
    require(shown <= *parsed && *parsed - shown <= *parsed / 10,
            "a duration is shown in a form that can be read, and cut by a tenth at most");
    return true;
}

}  // namespace caslock::fuzz

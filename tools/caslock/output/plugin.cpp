#include "output/plugin.hpp"

#include <caslock/text.hpp>

namespace caslock::cli {

std::string_view plugin_status(Health health) {
    if (health == Health::ok) return "OK";
    return health == Health::critical ? "CRITICAL" : "WARNING";
}

std::string plugin_text(std::string_view text) {
    std::string safe;
    for (const char byte : printable(text)) {
        safe += byte == '|' ? std::string_view{"\\x7c"} : std::string_view{&byte, 1};
    }
    return safe;
}

}  // namespace caslock::cli

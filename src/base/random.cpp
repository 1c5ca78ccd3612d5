#include "base/random.hpp"

#include "base/text.hpp"

#include <sys/random.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace caslock::detail {

std::uint64_t random_bits() {
    std::uint64_t bits = 0;
    while (getrandom(&bits, sizeof bits, 0) != sizeof bits) {
        if (errno == EINTR) continue;
        fail(ErrorKind::unavailable, "cannot get random bits ({}): allow the system call getrandom",
             std::generic_category().message(errno));
    }
    return bits;
}

std::string random_text(std::size_t length) {
    constexpr std::string_view alphabet =
        "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_";
    auto bits = random_bits();
    std::string text(length, '0');
    for (char& c : text) {
        c = alphabet[bits % alphabet.size()];
        bits /= alphabet.size();
    }
    return text;
}

Duration jitter(Duration step) {
    const auto spread = static_cast<std::uint64_t>(step.count() / 2) + 1;
    return step - Duration{random_bits() % spread};
}

}  // namespace caslock::detail

#include "expect_error.hpp"

#include "kind_name.hpp"

#include <algorithm>

namespace caslock::test {

testing::AssertionResult throws(ErrorKind kind, std::string_view words,
                                const std::function<void()>& call) {
    try {
        call();
    } catch (const Error& error) {
        const std::string_view message = error.what();
        if (error.kind() != kind) {
            return testing::AssertionFailure() << kind_name(error.kind()) << ": " << message;
        }
        const auto is_control = [](unsigned char byte) { return byte < ' ' || byte == 0x7f; };
        if (message.empty() || std::ranges::any_of(message, is_control)) {
            return testing::AssertionFailure() << "unfit for a terminal: " << message;
        }
        return contains(message, words);
    }
    return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace caslock::test

#include "support/backend_test.hpp"

namespace caslock::test {

BackendTest::BackendTest(Isolation isolation) : database_{GetParam(), isolation} {}

bool may_select(std::string_view filter, std::string_view suite) {
    const bool is_pattern =
        filter.empty() || filter.find_first_of("*?:-") != std::string_view::npos;
    return is_pattern || filter.substr(0, filter.find('.')) == suite;
}

}  // namespace caslock::test

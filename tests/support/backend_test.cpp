#include "support/backend_test.hpp"

namespace caslock::test {

BackendTest::BackendTest(Isolation isolation) : database_{GetParam(), isolation} {}

}  // namespace caslock::test

// libFuzzer's entry. An exception ends the process, which it reports with the input.
#include "parsers.hpp"

#include <cstdint>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
    caslock::fuzz::CASLOCK_FUZZ_PARSER({reinterpret_cast<const char*>(bytes), size});
    return 0;
}

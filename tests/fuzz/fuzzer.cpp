// libFuzzer's entry. An exception ends the process, which it reports with the input.
#include "parsers.hpp"

#include <cstdint>

#ifndef CASLOCK_FUZZ_PARSER
#define CASLOCK_FUZZ_PARSER url  // For tools that read this file outside a build.
#endif

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
    caslock::fuzz::CASLOCK_FUZZ_PARSER({reinterpret_cast<const char*>(bytes), size});
    return 0;
}

#pragma once

#include "support/backend.hpp"

#include <memory>

namespace caslock::test {

/// An application's connection through its database's own C library, with no SOCI.
class Driver {
public:
    static std::unique_ptr<Driver> open(const Backend& backend, const std::string& url);
    virtual ~Driver() = default;

    /// Returns how many rows the statement gives. An error throws.
    virtual std::size_t rows(const std::string& statement) = 0;
};

}  // namespace caslock::test

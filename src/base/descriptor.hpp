#pragma once

#include <unistd.h>

#include <utility>

namespace caslock::detail {

/// Owns a file descriptor, if that is not negative.
class Descriptor {
public:
    explicit Descriptor(int number = -1) : number_{number} {}
    Descriptor(Descriptor&& other) noexcept : number_{std::exchange(other.number_, -1)} {}
    ~Descriptor() {
        if (valid()) ::close(number_);
    }

    [[nodiscard]] bool valid() const { return number_ >= 0; }
    [[nodiscard]] int get() const { return number_; }

private:
    int number_;
};

}  // namespace caslock::detail

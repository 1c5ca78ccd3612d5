#pragma once

#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace caslock::test {

/// Returns a system call's result, or throws its errno.
template <class Result>
Result checked(Result result, const char* call) {
    if (result < 0) throw std::system_error{errno, std::generic_category(), call};
    return result;
}

/// Owns a file descriptor.
class Descriptor {
public:
    Descriptor() = default;
    explicit Descriptor(int fd) : fd_{checked(fd, "opening a descriptor")} {}
    Descriptor(Descriptor&& other) noexcept : fd_{std::exchange(other.fd_, -1)} {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        std::swap(fd_, other.fd_);
        return *this;
    }
    ~Descriptor() {
        if (fd_ >= 0) ::close(fd_);
    }

    [[nodiscard]] int get() const { return fd_; }

private:
    int fd_{-1};
};

}  // namespace caslock::test

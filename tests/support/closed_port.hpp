#pragma once

#include "descriptor.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

namespace caslock::test {

/// A loopback port that refuses connections, and that nobody else can take meanwhile.
class ClosedPort {
public:
    ClosedPort() {
        sockaddr_in address{};
        address.sin_family = AF_INET;
        address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        socklen_t size = sizeof address;
        auto* generic = reinterpret_cast<sockaddr*>(&address);
        checked(::bind(socket_.get(), generic, size), "bind");
        checked(::getsockname(socket_.get(), generic, &size), "getsockname");
        number_ = ntohs(address.sin_port);
    }

    [[nodiscard]] int number() const { return number_; }

private:
    Descriptor socket_{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    int number_{};
};

}  // namespace caslock::test

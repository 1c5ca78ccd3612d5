// What a store can tell the doctor about its server.
#pragma once

#include <caslock/doctor.hpp>

namespace caslock::store {

/// Something about a server, a file or this host that makes locks unsafe or slow to pass on.
struct Hazard {
    DoctorCheck check;
    std::string message;
    std::string cure;
};

struct Examination {
    std::string engine{};
    std::vector<std::string> capabilities{};
    std::vector<std::string> lacking{};
    bool plain{};
    bool pooler{};
    bool read_only{};
    std::vector<Hazard> hazards{};
};

}  // namespace caslock::store

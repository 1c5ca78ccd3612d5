// A session with a server that speaks MySQL's protocol. Both calls throw Failure.
#pragma once

#include "store/backends/host_choice.hpp"
#include "store/backends/mysql/url.hpp"

namespace caslock::store::mysql {

std::unique_ptr<Connection> connect(const Target& target);

Candidate connect_to_one_of_several(const Target& target, OnBroken on_broken);

}  // namespace caslock::store::mysql

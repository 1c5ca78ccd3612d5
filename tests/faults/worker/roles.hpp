// What the threads of a worker do.
#pragma once

#include "actor.hpp"

namespace caslock::faults {

inline constexpr std::size_t hot_names = 6;

class Role {
public:
    Role() = default;
    Role(const Role&) = delete;
    Role& operator=(const Role&) = delete;
    virtual ~Role() = default;

    /// One short piece of work. Returns whether it got done.
    virtual bool step(Actor& actor) = 0;
    /// Releases what it holds between steps.
    virtual void let_go(Actor& /*actor*/) {}
};

/// One for each thread.
std::vector<std::unique_ptr<Role>> roles_of(const Board& board);

/// Whether each lock that is still held or awaited could be taken. An orphan that is renewed, or a
/// queue that is stuck, keeps it false and is printed.
bool sweep(Actor& actor);

}  // namespace caslock::faults

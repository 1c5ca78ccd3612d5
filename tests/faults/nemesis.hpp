#pragma once

#include "dice.hpp"
#include "site.hpp"

#include <thread>

namespace caslock::faults {

/// Brings faults on a crew and its database for as long as it lives, and then heals them.
///
/// Each worker has a line of faults and the database has one more, so faults overlap. The seed
/// fixes the kinds, order and lengths in each line; how the lines interleave is up to the machine.
class Nemesis {
public:
    Nemesis(Site& site, Crew& crew, std::uint64_t seed);
    ~Nemesis();

    /// Whether every kind of fault that this database can have has happened.
    [[nodiscard]] bool has_dealt_every_kind() const;

private:
    void run_line(const std::stop_token& stop, std::optional<std::size_t> worker);
    void hit_worker(FaultKind kind, std::size_t worker, Dice& dice);
    void hit_database(FaultKind kind, Dice& dice);

    Site& site_;
    Crew& crew_;
    std::uint64_t seed_;
    std::vector<FaultKind> worker_kinds_;
    std::vector<FaultKind> database_kinds_;
    std::vector<std::jthread> lines_;
};

/// Some whole hours, ahead or behind.
Duration draw_clock_offset(Dice& dice);

}  // namespace caslock::faults

#pragma once

#include "engine/lock_machine.hpp"

#include <list>

namespace caslock::engine {

/// Decides which names get the next statement.
///
/// Names whose next statements are of one kind stand in one *lane*, in the order in which they
/// became ready, and go as one batch. The lanes take turns, so that a crowd on some names delays
/// another name by few statements.
class Dispatcher {
public:
    using Lane = LockMachine::Next;

    /// What stands in a lane.
    struct Seat {
        Lane lane{};  ///< With Action::none it is in none.
        std::list<Seat*>::iterator place{};
    };

    explicit Dispatcher(const Context& context) : context_{context} {}

    /// It keeps its place if it is in that lane already.
    void move(Seat& seat, Lane lane);

    /// The lane whose turn it is, among those that may send now.
    [[nodiscard]] std::optional<Lane> next_lane() const;
    [[nodiscard]] bool may_send(Lane lane) const;
    /// Null if the lane is empty.
    [[nodiscard]] Seat* first_in(Lane lane) const;
    /// The most names in one statement.
    [[nodiscard]] std::size_t batch_size(Lane lane) const;
    /// Whether so many more names would be in the lane's next statement.
    [[nodiscard]] bool has_room(Lane lane, std::size_t names) const;
    [[nodiscard]] std::size_t ready() const { return ready_; }

    void on_sent(Lane lane);
    void on_response(Lane lane) { count(lane, -1); }
    [[nodiscard]] int in_flight() const { return in_flight_; }
    /// Forgets every statement in flight.
    void forget_flights() { in_flight_ = ordinary_ = batches_ = 0; }

private:
    void count(Lane lane, int change);

    const Context& context_;
    std::map<Lane, std::list<Seat*>> lanes_;
    std::size_t ready_ = 0;
    Lane last_{};
    int in_flight_ = 0;
    int ordinary_ = 0;  // Those that are not urgent.
    int batches_ = 0;   // Those of the ordinary ones that could have had many names.
};

}  // namespace caslock::engine

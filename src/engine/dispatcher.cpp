#include "engine/dispatcher.hpp"

namespace caslock::engine {
namespace {

constexpr std::size_t max_batch = 256;

bool takes_many(Dispatcher::Lane lane) {
    return lane.action == Action::read || lane.action == Action::watch ||
           lane.action == Action::write;
}

}  // namespace

void Dispatcher::move(Seat& seat, Lane lane) {
    if (seat.lane == lane) return;
    if (seat.lane.action != Action::none) {
        lanes_.at(seat.lane).erase(seat.place);
        seat.lane = {};
        --ready_;
    }
    if (lane.action == Action::none) return;
    auto& seats = lanes_[lane];
    seat.place = seats.insert(seats.end(), &seat);
    seat.lane = lane;
    ++ready_;
}

std::optional<Dispatcher::Lane> Dispatcher::next_lane() const {
    std::optional<Lane> first;
    if (ready_ == 0) return first;
    for (const auto& [lane, seats] : lanes_) {
        if (seats.empty() || !may_send(lane)) continue;
        if (lane > last_) return lane;
        if (!first) first = lane;
    }
    return first;
}

// One statement is kept for renewals. Few batches at once make large ones, and leave connections
// for the rest.
bool Dispatcher::may_send(Lane lane) const {
    const auto most = static_cast<int>(context_.settings.max_statements);
    if (lane.action == Action::none || in_flight_ >= most) return false;
    return lane.urgent || (ordinary_ < most - 1 && (batch_size(lane) == 1 || batches_ < most / 2));
}

Dispatcher::Seat* Dispatcher::first_in(Lane lane) const {
    const auto& seats = lanes_.at(lane);
    return seats.empty() ? nullptr : seats.front();
}

std::size_t Dispatcher::batch_size(Lane lane) const {
    if (!takes_many(lane)) return 1;
    return context_.traits.batch_size(lane.urgent ? store::max_names_in_a_call : max_batch);
}

bool Dispatcher::has_room(Lane lane, std::size_t names) const {
    const auto seats = lanes_.find(lane);
    return names + (seats == lanes_.end() ? 0 : seats->second.size()) <= batch_size(lane);
}

void Dispatcher::on_sent(Lane lane) {
    last_ = lane;
    count(lane, 1);
}

void Dispatcher::count(Lane lane, int change) {
    in_flight_ += change;
    if (lane.urgent) return;
    ordinary_ += change;
    if (takes_many(lane)) batches_ += change;
}

}  // namespace caslock::engine

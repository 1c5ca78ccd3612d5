// Which names the engine sends a statement for, and when it next needs the time.
#include "engine/engine.hpp"

#include <utility>

namespace caslock::engine {
namespace {

using Kind = LockMachine::Action;

constexpr std::size_t max_batch = 256;
constexpr std::size_t max_renewal_batch = 500;

std::size_t queue_of(Kind action, bool urgent) {
    return action == Kind::none ? 0 : 2 * static_cast<std::size_t>(action) + (urgent ? 1 : 0);
}

bool is_urgent(std::size_t queue) { return queue % 2 == 1; }
bool is_batched(std::size_t queue) { return queue < queue_of(Kind::write, false); }

}  // namespace

void Engine::update(Entry& entry, Instant now) {
    last_event_at_ = now;
    auto& machine = entry.machine;
    machine.advance(now);
    const bool finished = machine.finished();

    const auto queue = finished ? 0 : queue_of(machine.next_action(now), machine.urgent());
    if (const auto old = std::exchange(entry.queue, queue); old != queue) {
        if (old != 0) ready_.at(old).erase(entry.place);
        if (queue != 0) entry.place = ready_.at(queue).insert(ready_.at(queue).end(), &entry);
        ready_count_ = ready_count_ + (queue != 0 ? 1 : 0) - (old != 0 ? 1 : 0);
    }
    if (std::exchange(entry.resting, machine.resting())) --resting_count_;
    if (entry.resting) ++resting_count_;

    // A timer that has become too early stays, since it does no harm.
    const auto due = machine.next_timer(now);
    if (entry.timer && (finished || due < (*entry.timer)->first)) {
        timers_.erase(*std::exchange(entry.timer, std::nullopt));
    }
    if (finished) {
        entries_.erase(entries_.find(machine.name()));
    } else if (!entry.timer && due != never) {
        entry.timer = timers_.emplace(due, &entry);
    }
}

Instant Engine::next_timer() const {
    const auto first = timers_.empty() ? never : timers_.begin()->first;
    // A reading that is already due waits for a connection, not for the time.
    const auto reading = detector_.due(context_);
    return reading > last_event_at_ ? std::min(first, reading) : first;
}

// One statement is kept for renewals. Few batches at once make large ones, and leave connections
// for the rest.
bool Engine::may_send(std::size_t queue, Instant now) const {
    if (queue == detector_queue ? now < detector_.due(context_) : ready_.at(queue).empty()) {
        return false;
    }
    const auto most = static_cast<int>(context_.settings.max_statements);
    if (in_flight_ >= most) return false;
    if (is_urgent(queue)) return true;
    const bool batched = is_batched(queue) && context_.traits.batches;
    return ordinary_in_flight_ < most - 1 && (!batched || batches_in_flight_ < most / 2);
}

void Engine::count_in_flight(std::size_t queue, int change) {
    in_flight_ += change;
    if (is_urgent(queue)) return;
    ordinary_in_flight_ += change;
    if (is_batched(queue)) batches_in_flight_ += change;
}

bool Engine::has_statement(Instant now) const {
    for (std::size_t queue = ready_count_ > 0 ? 0 : detector_queue; queue <= detector_queue;
         ++queue) {
        if (may_send(queue, now)) return true;
    }
    return false;
}

bool Engine::has_statement_only_for(std::string_view name, Instant now) const {
    if (ready_count_ != 1 || now >= detector_.due(context_)) return false;
    const auto found = entries_.find(name);
    return found != entries_.end() && may_send(found->second->queue, now);
}

std::optional<Engine::Sent> Engine::next_statement_for(std::string_view name, Instant now) {
    return take_from(entries_.at(name)->queue, now);
}

// The kinds take turns, so that a crowd on some names delays another name by few statements.
std::optional<Engine::Sent> Engine::next_statement(Instant now) {
    last_event_at_ = now;
    while (has_statement(now)) {
        do {
            last_queue_ = (last_queue_ + 1) % (detector_queue + 1);
        } while (!may_send(last_queue_, now));
        if (auto sent = take_from(last_queue_, now)) return sent;
    }
    return std::nullopt;
}

std::optional<Engine::Sent> Engine::take_from(std::size_t queue, Instant now) {
    Sent sent{{.call = {now + context_.settings.timeout}}, {}, queue};
    auto& [steps, call, listen] = sent.statement;
    if (queue == detector_queue) {
        detector_.start(context_, now);
        steps.push_back({"", command::ReadClaimed{context_.settings.tag}});
        count_in_flight(queue, 1);
        return sent;
    }
    if (is_urgent(queue)) call.priority = store::Priority::renewal;
    const bool batched = is_batched(queue) && context_.traits.batches;
    const auto most = !batched ? 1 : is_urgent(queue) ? max_renewal_batch : max_batch;
    while (!ready_.at(queue).empty() && steps.size() < most) {
        auto& entry = *ready_.at(queue).front();
        auto& machine = entry.machine;
        // Time may have changed its mind.
        if (queue_of(machine.next_action(now), machine.urgent()) == queue) {
            auto command = machine.start(now);
            if (command && std::holds_alternative<command::Disconnect>(*command) &&
                resting_count_ < entries_.size()) {
                machine.on_reply({}, now);  // Other names need the connections.
            } else if (command) {
                steps.push_back({std::string{machine.name()}, std::move(*command)});
                sent.entries.push_back(&entry);
                call.deadline = std::min(call.deadline, now + machine.time_limit(now));
                listen = listen || machine.wants_notifications();
            }
        }
        update(entry, now);
    }
    if (steps.empty()) return std::nullopt;
    count_in_flight(queue, 1);
    return sent;
}

}  // namespace caslock::engine

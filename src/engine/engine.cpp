// The engine's events: each finds the state machine of its name.
#include "engine/engine.hpp"

#include "base/text.hpp"

namespace caslock::engine {

Engine::Entry& Engine::entry_of(std::string_view name) {
    if (const auto found = entries_.find(name); found != entries_.end()) return *found->second;
    std::unique_ptr<Entry> entry{new Entry{{name, context_}}};
    const auto key = entry->machine.name();
    return *entries_.emplace(key, std::move(entry)).first->second;
}

void Engine::acquire(Request request, OnAnswer on_answer, Instant now) {
    auto& entry = entry_of(request.name);
    entry.machine.add(
        std::make_shared<Waiter>(std::move(request), std::move(on_answer), ++last_number_, now));
    if (context_.closing) entry.machine.close(now);
    update(entry, now);
}

void Engine::cancel(std::string_view id, Instant now) {
    const auto found = context_.waiters.find(id);
    if (found == context_.waiters.end()) return;
    const auto waiter = found->second;
    const auto& name = waiter->request.name;
    auto& entry = entry_of(name);
    entry.machine.end_wait(
        waiter,
        {ErrorKind::cancelled,
         fmt::format("the wait for the lock {} was cancelled", detail::quote(name))},
        letting_go_time(context_.settings.timeout), now);
    update(entry, now);
}

void Engine::add(std::string_view name, Task task) {
    const auto now = task.began;
    auto& entry = entry_of(name);
    if (task.hold) task.id = task.hold->grant.id;
    task.patience = context_.closing ? Instant{} : std::min(task.patience, task.answer_by);
    entry.machine.add(std::move(task));
    update(entry, now);
}

void Engine::renew(const HoldPtr& hold, OnDone on_done, Instant now) {
    add(hold->grant.name, {.kind = Task::Kind::renew,
                           .began = now,
                           .on_done = std::move(on_done),
                           .answer_by = now + context_.settings.timeout,
                           .hold = hold});
}

void Engine::keep_for(const HoldPtr& hold, Duration duration, OnDone on_done, Instant now,
                      IfFenced if_fenced) {
    hold->keep_owed_until = std::max(hold->keep_owed_until, now + duration);
    add(hold->grant.name, {.kind = Task::Kind::keep,
                           .began = now,
                           .on_done = std::move(on_done),
                           .answer_by = now + context_.settings.timeout,
                           .expires = hold->held(now) ? never : now,
                           .patience = hold->deadline(),
                           .hold = hold,
                           .keep_until = now + duration,
                           .if_fenced = if_fenced});
}

void Engine::release(const HoldPtr& hold, OnDone on_done, Instant now, IfFenced if_fenced) {
    const auto lease_end = hold->deadline();
    const bool first = hold->end(now);
    context_.report_loss(hold, Context::Signal::by_runtime, now);
    // In an outage, each of many locks would cost a timeout.
    const bool outage = now < context_.gave_up_at + context_.settings.timeout;
    if (!first || (outage && now >= lease_end && !context_.closing)) {
        return context_.outbox.answers.push_back([done = std::move(on_done)] { done({}); });
    }
    add(hold->grant.name, {.kind = Task::Kind::release,
                           .began = now,
                           .on_done = std::move(on_done),
                           .answer_by = now + context_.settings.timeout,
                           .expires = lease_end,
                           .patience = outage ? Instant{} : lease_end,
                           .hold = hold,
                           .lease_end = lease_end,
                           .if_fenced = if_fenced});
}

void Engine::give_back(const HoldPtr& hold, Duration wait, OnDone on_done, Instant now) {
    hold->end(now);
    // It may have a minimum hold of any length.
    add(hold->grant.name, {.kind = Task::Kind::withdraw,
                           .began = now,
                           .on_done = std::move(on_done),
                           .answer_by = now + wait,
                           .expires = never,
                           .hold = hold});
}

void Engine::change(std::string_view name, Rule rule, store::Durability durability, OnDone on_done,
                    Instant now) {
    add(name, {.kind = Task::Kind::change,
               .began = now,
               .on_done = std::move(on_done),
               .answer_by = now + context_.settings.timeout,
               .rule = std::move(rule),
               .durability = durability});
}

std::uint64_t Engine::watch(std::string_view name, OnHolders on_holders, Instant now) {
    auto& entry = entry_of(name);
    if (!context_.closing) entry.machine.watch(++last_number_, std::move(on_holders), now);
    update(entry, now);
    return last_number_;
}

void Engine::unwatch(std::string_view name, std::uint64_t id, Instant now) {
    auto& entry = entry_of(name);
    entry.machine.unwatch(id);
    update(entry, now);
}

void Engine::close(Instant now) {
    context_.closing = true;
    for (auto next = entries_.begin(); next != entries_.end();) {
        auto& entry = *(next++)->second;
        entry.machine.close(now);
        update(entry, now);
    }
}

std::vector<HoldPtr> Engine::lose_all(const std::string& why, Instant now) {
    std::vector<HoldPtr> holds;
    for (const auto& [_, entry] : entries_) {
        for (const auto& hold : entry->machine.holds()) {
            hold->lose(why, Hold::Lease::over, now);
            holds.push_back(hold);
        }
    }
    return holds;
}

void Engine::on_notification(std::string_view id, Instant now) {
    const auto wake = [&](Entry& entry) {
        entry.machine.wake(now);
        update(entry, now);
    };
    if (id.empty()) {
        for (auto next = entries_.begin(); next != entries_.end();) wake(*(next++)->second);
    } else if (const auto found = context_.waiters.find(id); found != context_.waiters.end()) {
        wake(entry_of(found->second->request.name));
    }
}

void Engine::on_row_changed(const store::Snapshot& seen, Instant now) {
    auto& entry = entry_of(seen.row.name);
    entry.machine.observe(seen, now);
    update(entry, now);
}

void Engine::on_reopened(Instant now) {
    for (auto next = entries_.begin(); next != entries_.end();) {
        const auto& machine = (next++)->second->machine;
        if (machine.holds().empty()) continue;
        change(
            machine.name(), [](auto&&...) {}, {}, [](auto&&) {}, now);
    }
}

void Engine::on_timer(Instant now) {
    last_event_at_ = now;
    while (!timers_.empty() && timers_.begin()->first <= now) {
        auto& entry = *timers_.begin()->second;
        timers_.erase(timers_.begin());
        entry.timer.reset();
        update(entry, now);
    }
}

void Engine::on_response(const Sent& sent, Response response, Instant now) {
    last_event_at_ = now;
    count_in_flight(sent.queue, -1);
    context_.reached = context_.reached || response.reached;
    // Responses may overtake each other, and a skew that was once needed stays so.
    response.traits.skew = std::max(response.traits.skew, context_.traits.skew);
    context_.traits = response.traits;
    if (sent.statement.listen) context_.listening = response.listening;
    if (sent.queue == detector_queue) return on_waits(response.waits, now);
    for (std::size_t i = 0; auto* entry : sent.entries) {
        if (response.failure) {
            entry->machine.on_failure(*response.failure, now);
        } else {
            entry->machine.on_reply(std::move(response.replies.at(i++)), now);
        }
        update(*entry, now);
    }
}

void Engine::on_waits(const rules::Waits& waits, Instant now) {
    const auto findings = detector_.finish(waits, context_, now);
    for (const auto& waiter : findings.blocking) {
        auto& entry = entry_of(waiter->request.name);
        entry.machine.expose(*waiter);
        update(entry, now);
    }
    for (const auto& [waiter, failure] : findings.victims) {
        if (waiter->state == Waiter::State::ended) continue;
        auto& entry = entry_of(waiter->request.name);
        entry.machine.end_wait(waiter, failure, context_.brief(), now);
        update(entry, now);
    }
}

}  // namespace caslock::engine

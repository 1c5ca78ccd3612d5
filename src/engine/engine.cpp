// The engine's events: each finds the state machine of its name.
#include "engine/engine.hpp"

#include "base/text.hpp"

namespace caslock::engine {

Engine::Entry& Engine::entry_of(std::string_view name) {
    if (const auto found = entries_.find(name); found != entries_.end()) return *found->second;
    auto entry = std::make_unique<Entry>(name, context_);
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

void Engine::acquire_together(std::vector<std::pair<Request, OnAnswer>> requests, Instant now) {
    const auto is_guessed = [&](const auto& each) {
        const auto& request = each.first;
        return may_guess(request, context_) && !entries_.contains(request.name);
    };
    const bool fit = dispatcher_.has_room({Action::write, Guess::acquire}, requests.size()) &&
                     std::ranges::all_of(requests, is_guessed) &&
                     (requests.empty() || !context_.expects_no_row(requests.front().first.name));
    for (auto& [request, on_answer] : requests) {
        request.all_or_none = true;
        if (fit) {
            acquire(std::move(request), std::move(on_answer), now);
        } else {
            context_.outbox.answers.emplace_back([tell = std::move(on_answer)] { tell({}); });
        }
    }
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
    for_each_entry([&](Entry& entry) { entry.machine.close(now); }, now);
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

}  // namespace caslock::engine

#include "simulation/caller.hpp"

#include "rules/grant.hpp"
#include "rules/revoke.hpp"
#include "simulation/describe.hpp"
#include "simulation/safety.hpp"
#include "simulation/service.hpp"

namespace caslock::simulation {
namespace {

std::string describe_answer(const engine::Answer& answer) {
    if (answer.hold) return "granted, token " + describe_token(answer.hold->grant.token);
    return answer.failure ? answer.failure->message : "busy";
}

void on_acquire_answer(World& world, Acquisition& asked, engine::Answer answer) {
    world.trace(asked.process().tag, [&] {
        return fmt::format("ANSWER {}: {}", asked.call->what, describe_answer(answer));
    });
    if (asked.outer != nullptr) note_cycles(world);
    record_answer(world, *asked.call, answer.failure);
    if (answer.hold) {
        ++world.counts.grants;
        record_grant(world, asked, std::move(answer.hold));
        return check_turn(world, asked);
    }
    if (!answer.failure) ++world.counts.busy;
    if (answer.failure && answer.failure->kind == ErrorKind::deadlock) ++world.counts.deadlocks;
    check_refusal(world, asked, answer.failure);
}

}  // namespace

Call& Caller::begin_call(std::string what, Duration wait) const {
    auto& process = client_.process;
    const auto wait_end = process.clock.reaches(detail::after(client_.now(), wait));
    world_.trace(process.tag, [&] { return "CALL " + what; });
    return world_.history.calls.emplace_back(
        Call{&process, std::move(what), world_.now(), wait_end});
}

Acquisition* Caller::acquire(engine::Request request, Duration wait, const Acquisition* outer,
                             OnAnswer on_answer) const {
    if (client_.process.closed) return nullptr;
    auto& acquisitions = world_.history.acquisitions;
    auto& grant = request.grant;
    grant.id = client_.process.tag + '-' + std::to_string(acquisitions.size());
    if (grant.detached) grant.id += rules::detached_mark;
    grant.owner = outer != nullptr ? outer->request.grant.owner : grant.id;
    request.holds_others = outer != nullptr;
    request.wait_end = detail::after(client_.now(), wait);

    auto& call = begin_call("acquire " + grant.id, wait);
    world_.trace("", [&] {
        return fmt::format("  of {}, wait {}", describe(request),
                           wait == forever ? "forever" : fmt::format("{}", seconds(wait)));
    });
    auto& asked = acquisitions.emplace_back(Acquisition{&call, request, outer});
    client_.engine().acquire(
        std::move(request),
        [&world = world_, &asked, then = std::move(on_answer)](engine::Answer answer) {
            on_acquire_answer(world, asked, std::move(answer));
            then(asked);
        },
        client_.now());
    return &asked;
}

void Caller::cancel(const Acquisition& waiter) const {
    world_.trace(client_.process.tag, [&] { return "CALL cancel " + waiter.id(); });
    waiter.call->cancelled = world_.now();
    client_.engine().cancel(waiter.id(), client_.now());
}

engine::OnDone Caller::begin_task(std::string what, Acquisition* held, Action on_success) const {
    auto& call = begin_call(std::move(what), 0s);
    return [self = *this, &call, held, then = std::move(on_success)](const auto& failure) {
        self.world_.trace(call.process->tag, [&] {
            return fmt::format("ANSWER {}: {}", call.what, failure ? failure->message : "done");
        });
        record_answer(self.world_, call, failure);
        // A loss that a call finds is left to its caller to signal.
        if (held != nullptr && !held->hold->why_lost(self.client_.now()).empty()) {
            held->told_lost = true;
        }
        if (then && !failure) then();
    };
}

bool Caller::may_use(const Acquisition& held) const {
    return !client_.process.closed && !held.request.grant.detached &&
           held.hold->held(client_.now());
}

void Caller::renew(Acquisition& held) const {
    if (!may_use(held) || client_.now() > held.hold->grant.renew_until) return;
    client_.engine().renew(held.hold, begin_task("renew " + held.id(), &held), client_.now());
}

void Caller::keep_for(Acquisition& held, Duration duration) const {
    if (!may_use(held)) return;
    const auto on_success = [self = *this, &held, duration, from = world_.now()] {
        const bool still_held = held.hold->held(self.client_.now());
        const auto before = held.kept_at_least;
        record_keep(self.world_, held, from, duration);
        if (!still_held) held.kept_at_least = before;  // The API throws `lost` then.
    };
    auto what = fmt::format("keep_for {} ms {}", duration / 1ms, held.id());
    client_.engine().keep_for(held.hold, duration, begin_task(std::move(what), &held, on_success),
                              client_.now());
}

void Caller::let_go(Acquisition& held) const {
    held.let_go = world_.now();
    std::erase(client_.process.holds, &held);
}

void Caller::release(Acquisition& held) const {
    if (!client_.process.closed) start_release(held);
}

void Caller::start_release(Acquisition& held) const {
    let_go(held);
    auto on_done = begin_task("release " + held.id(), &held,
                              [&world = world_, &held] { held.released = world.now(); });
    if (!held.request.grant.detached) {
        return client_.engine().release(held.hold, std::move(on_done), client_.now());
    }
    held.hold->end(client_.now());
    const auto rule = [&held](rules::Row& row, Time now, bool /*in_doubt*/) {
        rules::release(row, now, held.id());
    };
    client_.engine().change(held.request.name, rule, store::Durability::relaxed, std::move(on_done),
                            client_.now());
}

void Caller::give_back(Acquisition& held) const {
    if (client_.process.closed) return;
    let_go(held);
    held.kept_at_least = {};
    auto on_done = begin_task("give_back " + held.id(), &held,
                              [&world = world_, &held] { held.released = world.now(); });
    client_.engine().give_back(held.hold, world_.scenario.timeout, std::move(on_done),
                               client_.now());
}

// As Admin::revoke() does, a retry goes for the holds that the first reading showed.
void Caller::revoke(const std::string& name) const {
    if (client_.process.closed) return;
    const auto rule = [tokens = std::optional<std::vector<Token>>{}](rules::Row& row, Time now,
                                                                     bool /*in_doubt*/) mutable {
        if (!tokens) {
            tokens.emplace();
            for (const auto* grant : rules::grants(row)) tokens->push_back(grant->token);
        }
        rules::revoke(row, now, *tokens, "by an operator", rules::Force::at_lease_end);
    };
    client_.engine().change(name, rule, store::Durability::full,
                            begin_task("revoke " + name, nullptr), client_.now());
}

void Caller::reap(const std::string& name, Duration held_longer) const {
    if (client_.process.closed) return;
    const auto rule = [held_longer](rules::Row& row, Time now, bool /*in_doubt*/) {
        rules::reap(row, now, held_longer);
    };
    using store::Durability;
    client_.engine().change(name, rule,
                            held_longer == forever ? Durability::relaxed : Durability::full,
                            begin_task("reap " + name, nullptr), client_.now());
}

Watcher* Caller::watch(const std::string& name) const {
    if (client_.process.closed) return nullptr;
    world_.trace(client_.process.tag, [&] { return "CALL watch " + name; });
    auto& watcher = world_.history.watchers.emplace_back(Watcher{&client_.process, name});
    const auto on_holders = [&world = world_, &watcher](
                                std::vector<Holder> holders,
                                const std::optional<engine::Failure>& failure) {
        world.trace(watcher.process->tag, [&] {
            auto text = fmt::format("NOTICE for {}: {}", watcher.name,
                                    failure ? failure->message : "held by");
            for (const auto& holder : holders) text += " " + holder.owner;
            return text;
        });
        if (failure && !world.scenario.faulty) violation("a watch failed: {}", failure->message);
        watcher.told = failure ? std::nullopt : std::optional{std::move(holders)};
    };
    watcher.id = client_.engine().watch(name, on_holders, client_.now());
    return &watcher;
}

void Caller::unwatch(Watcher& watcher) const {
    if (!std::exchange(watcher.active, false)) return;
    world_.trace(client_.process.tag, [&] { return "CALL unwatch " + watcher.name; });
    client_.engine().unwatch(watcher.name, watcher.id, client_.now());
}

void Caller::close() const {
    if (std::exchange(client_.process.closed, true)) return;
    world_.trace(client_.process.tag, [] { return "CALL close"; });
    for (auto& call : world_.history.calls) {
        if (call.process == &client_.process)
            call.cancelled = std::min(call.cancelled, world_.now());
    }
    client_.engine().close(client_.now());
    release_all_once_calls_end();
}

void Caller::release_all_once_calls_end() const {
    auto& process = client_.process;
    const auto is_under_way = [&](const Call& call) {
        return call.process == &process && call.pending();
    };
    if (std::ranges::any_of(world_.history.calls, is_under_way)) {
        return client_.post_after(2 * world_.scenario.max_latency + 10ms,
                                  [self = *this] { self.release_all_once_calls_end(); });
    }
    const auto holds = client_.engine().lose_all("its Client was closed", client_.now());
    for (auto* held : std::vector{process.holds}) {
        if (std::ranges::count(holds, held->hold) > 0) start_release(*held);
    }
}

}  // namespace caslock::simulation

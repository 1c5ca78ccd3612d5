#include "client/release.hpp"

#include "base/text.hpp"
#include "client/owner.hpp"
#include "rules/acquire.hpp"

namespace caslock::detail {
namespace {

using rules::GrantStatus;

constexpr std::size_t max_releases = 500;

// A success that could not be recorded goes with the release, or the job would run again.
Table::Rule release_rule(const Hold& hold) {
    return [&hold](rules::Row& row, Time now) {
        if (const auto keep = hold.owed_keep(); keep > 0s) {
            rules::keep_for(row, now, hold.terms.id, keep);
        }
        rules::release(row, now, hold.terms.id);
    };
}

Durability release_durability(const Hold& hold) {
    return hold.owed_keep() > 0s ? Durability::full : Durability::relaxed;
}

bool suits_fast_path(const Hold& hold) {
    return hold.terms.mode == Mode::exclusive && hold.owed_keep() == 0s;
}

bool stands(const Terms& terms, const Snapshot& seen) {
    return rules::status_of(seen.row, seen.now, terms.id) == GrantStatus::held;
}

// Returns the row that it found, unless the fast path did it.
std::optional<Snapshot> release_row(Table& table, const Hold& hold, Call call) {
    const auto& terms = hold.terms;
    const store::Step step{terms.name, terms.id};
    for (Pauses pauses{holder_contention}; suits_fast_path(hold);
         table.back_off(terms.name, pauses, call.deadline)) {
        const auto outcomes = table.store().apply(store::Fast::release, {&step, 1}, call);
        if (outcomes.front().done) return std::nullopt;
        if (!stands(terms, outcomes.front().seen)) break;
    }
    return table.change(terms.name, release_durability(hold), call, release_rule(hold));
}

// A hold may be gone by an earlier try of its own release, or by the time that this took. But not
// if it was revoked, or if its successor was granted the lock before the release `began`.
bool shows_loss(const Terms& terms, const Snapshot& seen, Instant began) {
    const auto elapsed = now() - began;
    const auto time_then = seen.now - elapsed - clock_margin(elapsed);
    return std::ranges::any_of(rules::grants(seen.row), [&](const rules::Grant* grant) {
        if (grant->token == terms.token) return grant->state == rules::State::revoked;
        const bool conflicts =
            terms.mode == Mode::exclusive || (grant->mode == Mode::exclusive && !grant->id.empty());
        return conflicts && grant->token > terms.token && grant->since < time_then;
    });
}

void finish_release(Hold& hold, const Snapshot* proof_of_loss, Instant began) {
    auto& core = *hold.core;
    const auto& terms = hold.terms;
    if (proof_of_loss != nullptr) hold.lose_at_release(Keeper::explain(terms, *proof_of_loss));
    core.table.wakeups().wake_first(terms.name);
    if (hold.why_lost().empty()) {
        core.reporter.event(EventKind::released, terms.name, terms.token, began - terms.granted_at);
    }
}

void release_in_background(const std::shared_ptr<Hold>& hold, Instant began, Instant deadline) {
    const auto done = [hold, began](const Snapshot& seen) {
        finish_release(*hold, shows_loss(hold->terms, seen, began) ? &seen : nullptr, began);
        hold->core->keeper.announce_elsewhere(*hold);
    };
    hold->core->sweeper.add({hold->terms.name, release_rule(*hold),
                             [deadline] { return now() < deadline; }, release_durability(*hold),
                             done});
}

// A row that stays locked must not keep the others taken.
void release_in_rounds(Table& table, std::map<const Hold*, Race> left) {
    auto give_up = now() + table.timeout();
    for (Pauses pauses{holder_contention}; !left.empty();) {
        for (auto each = left.begin(); each != left.end();) {
            const auto& hold = *each->first;
            const auto& terms = hold.terms;
            const Call call{now() + table.timeout()};
            if (table.try_change(terms.name, release_durability(hold), each->second, call,
                                 release_rule(hold))) {
                each = left.erase(each);
                give_up = call.deadline;
            } else if (now() >= give_up) {
                table.fail_locked(terms.name);
            } else {
                ++each;
            }
        }
        if (!left.empty()) table.back_off(left.begin()->first->terms.name, pauses, give_up);
    }
}

bool end_here(Hold& hold) {
    if (hold.session) hold.session->remove(hold);
    if (!hold.end()) return false;
    hold.core->keeper.forget(hold);
    return true;
}

void end_everywhere(const std::shared_ptr<Hold>& hold) {
    auto& table = hold->core->table;
    const auto& terms = hold->terms;
    const Core::Visit visit{*hold->core};
    const auto deadline = hold->deadline();
    if (!end_here(*hold)) return;
    // In an outage, each of many locks would cost a timeout.
    const bool outage = table.gave_up_lately();
    const auto began = now();
    if (began >= deadline && outage) return;

    const auto attempt = [&](Call call, bool in_doubt) {
        const auto seen = release_row(table, *hold, call);
        const bool lost = seen && !stands(terms, *seen) &&
                          ((!in_doubt && now() < deadline) || shows_loss(terms, *seen, began));
        finish_release(*hold, lost ? &*seen : nullptr, began);
    };
    try {
        table.retrying(terms.name, attempt, outage ? Instant{} : deadline);
    } catch (const Error& error) {
        if (error.kind() == ErrorKind::unavailable) release_in_background(hold, began, deadline);
        throw;
    }
}

}  // namespace

void fail_lost(std::string_view name, std::string_view why) {
    fail(ErrorKind::lost, "the lock {} was lost: {}", quote(name), why);
}

void release(const std::shared_ptr<Hold>& hold) {
    try {
        end_everywhere(hold);
    } catch (const Error& error) {
        if (error.kind() == ErrorKind::cancelled) hold->lose("its Client was closed", false);
        if (hold->why_lost().empty()) throw;
    }
    if (const auto why = hold->why_lost(); !why.empty()) {
        hold->core->keeper.announce(*hold);
        fail_lost(hold->terms.name, why);
    }
}

void withdraw(Hold& hold) {
    auto& core = *hold.core;
    const auto& terms = hold.terms;
    if (!end_here(hold)) return;
    const auto rule = [id = terms.id](auto& row, Time now) { rules::withdraw(row, now, id); };
    try {
        core.table.retrying(terms.name, [&](Call call, bool /*in_doubt*/) {
            core.table.change(terms.name, Durability::relaxed, call, rule);
        });
        core.reporter.event(EventKind::released, terms.name, terms.token, now() - terms.granted_at);
    } catch (const Error& error) {
        // It may have a minimum hold of any length.
        core.sweeper.add({terms.name, rule, [] { return true; }});
        core.reporter.log(LogLevel::warning, error.what());
    }
}

void release_all(Core& core, const Holds& holds) {
    std::map<const Hold*, Race> slow;
    std::map<std::string_view, const Hold*> fast;
    const auto send_fast = [&] {
        std::vector<store::Step> steps;
        steps.reserve(fast.size());
        for (const auto& [name, hold] : fast) steps.push_back({name, hold->terms.id});
        const auto outcomes = core.table.retrying({}, [&](Call next, bool /*in_doubt*/) {
            return core.table.store().apply(store::Fast::release, steps, next);
        });
        for (std::size_t i = 0; i < steps.size(); ++i) {
            if (!outcomes[i].done) slow.try_emplace(fast.at(steps[i].name));
        }
        fast.clear();
    };
    try {
        for (const auto& hold : holds) {
            if (!hold->end()) continue;
            if (!suits_fast_path(*hold) || !fast.emplace(hold->terms.name, hold.get()).second) {
                slow.try_emplace(hold.get());
            }
            if (fast.size() == max_releases) send_fast();
        }
        if (!fast.empty()) send_fast();
        release_in_rounds(core.table, std::move(slow));
    } catch (const Error& error) {
        core.reporter.log(LogLevel::warning,
                          fmt::format("locks are left to their leases: {}", error.what()));
    }
}

}  // namespace caslock::detail

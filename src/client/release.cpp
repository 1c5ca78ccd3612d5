#include "client/release.hpp"

#include "base/text.hpp"
#include "client/owner.hpp"
#include "rules/acquire.hpp"

namespace caslock::detail {
namespace {

using rules::Standing;

constexpr std::size_t max_releases = 500;

// Returns why the hold did not stand, or nothing if it did.
std::string release_slowly(Table& table, const Terms& terms, Call call) {
    Standing standing{};
    const auto seen = table.change(terms.name, Durability::relaxed, call, [&](auto& row, Time now) {
        standing = rules::release(row, now, terms.id);
    });
    return standing == Standing::held ? "" : Keeper::explain(terms, seen);
}

std::string release_row(Table& table, const Terms& terms, Call call) {
    if (terms.mode == Mode::shared) return release_slowly(table, terms, call);
    const store::Step step{terms.name, terms.id};
    for (Pauses pauses{holder_contention};; table.back_off(terms.name, pauses, call.deadline)) {
        const auto outcomes = table.store().apply(store::Fast::release, {&step, 1}, call);
        const auto& [done, token, seen] = outcomes.front();
        if (done) return {};
        if (rules::standing(seen.row, seen.now, terms.id) != Standing::held) {
            return release_slowly(table, terms, call);
        }
    }
}

// A row that stays locked must not keep the others taken.
void release_in_rounds(Table& table, std::map<const Terms*, Race> left) {
    auto give_up = now() + table.timeout();
    for (Pauses pauses{holder_contention}; !left.empty();) {
        for (auto each = left.begin(); each != left.end();) {
            const auto& terms = *each->first;
            const Call call{now() + table.timeout()};
            if (table.try_change(
                    terms.name, Durability::relaxed, each->second, call,
                    [&](auto& row, Time time) { rules::release(row, time, terms.id); })) {
                each = left.erase(each);
                give_up = call.deadline;
            } else if (now() >= give_up) {
                table.fail_locked(terms.name);
            } else {
                ++each;
            }
        }
        if (!left.empty()) table.back_off(left.begin()->first->name, pauses, give_up);
    }
}

bool end_here(Hold& hold) {
    if (hold.session) hold.session->remove(hold);
    if (!hold.end()) return false;
    hold.core->keeper.forget(hold);
    return true;
}

// Returns what the database says against the hold, if that is news.
std::string end_everywhere(Hold& hold) {
    auto& core = *hold.core;
    const auto& terms = hold.terms;
    const Core::Visit visit{core};
    const auto deadline = hold.deadline();
    if (!end_here(hold)) return {};
    // In an outage, each of many leases that have run out would cost a timeout.
    if (now() >= deadline && core.table.gave_up_lately()) return {};
    const auto held_for = now() - terms.granted_at;
    auto why = core.table.retrying(terms.name, [&](Call call, bool in_doubt) {
        auto found = release_row(core.table, terms, call);
        // Our own earlier try, or the time that this took, may be why it is gone.
        return in_doubt || now() >= deadline ? "" : found;
    });
    core.table.wakeups().wake_first(terms.name);
    if (hold.why_lost().empty()) {
        core.reporter.event(why.empty() ? EventKind::released : EventKind::lost, terms.name,
                            terms.token, held_for, why);
    }
    return why;
}

}  // namespace

void fail_lost(std::string_view name, std::string_view why) {
    fail(ErrorKind::lost, "the lock {} was lost: {}", quote(name), why);
}

void release(Hold& hold) {
    std::string news;
    try {
        news = end_everywhere(hold);
    } catch (const Error& error) {
        if (error.kind() == ErrorKind::cancelled) hold.lose("its Client was closed", false);
        if (hold.why_lost().empty()) throw;
    }
    if (const auto why = hold.why_lost(); !why.empty()) {
        hold.core->keeper.announce(hold);
        fail_lost(hold.terms.name, why);
    }
    if (!news.empty()) fail_lost(hold.terms.name, news);
}

void withdraw(Hold& hold) {
    auto& core = *hold.core;
    const auto& terms = hold.terms;
    if (!end_here(hold)) return;
    try {
        core.table.retrying(terms.name, [&](Call call, bool /*in_doubt*/) {
            core.table.change(terms.name, Durability::relaxed, call,
                              [&](auto& row, Time now) { rules::withdraw(row, now, terms.id); });
        });
        core.reporter.event(EventKind::released, terms.name, terms.token, now() - terms.granted_at);
    } catch (const Error& error) {
        core.sweeper.add(terms.name, terms.id);
        core.reporter.log(LogLevel::warning, error.what());
    }
}

void release_all(Core& core, const Holds& holds) {
    std::map<const Terms*, Race> slow;
    std::map<std::string_view, const Terms*> fast;
    const auto send_fast = [&] {
        std::vector<store::Step> steps;
        steps.reserve(fast.size());
        for (const auto& [name, terms] : fast) steps.push_back({name, terms->id});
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
            const auto& terms = hold->terms;
            if (terms.mode == Mode::shared || !fast.emplace(terms.name, &terms).second) {
                slow.try_emplace(&terms);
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

#include "client/keeper.hpp"

#include "base/text.hpp"

#include <set>

namespace caslock::detail {
namespace {

using rules::GrantStatus;

constexpr int shared_renewal_tries = Race::patience + 3;

std::string describe_revocation(const rules::Grant& grant) {
    return "it was revoked" + (grant.note.empty() ? "" : ": " + printable(grant.note));
}

}  // namespace

Keeper::Keeper(Table& table, Reporter& reporter)
    : table_{table},
      reporter_{reporter},
      deadlines_{&Hold::deadline_slot, std::bind_front(&Keeper::check_deadlines, this)},
      renewals_{&Hold::renewal_slot, std::bind_front(&Keeper::renew_due, this)} {}

void Keeper::keep(const std::shared_ptr<Hold>& hold) {
    deadlines_.add(hold, hold->deadline());
    renewals_.add(hold, hold->renewal_due());
}

void Keeper::forget(Hold& hold) {
    renewals_.remove(hold);
    deadlines_.remove(hold);
}

Holds Keeper::stop() {
    renewals_.stop();
    auto holds = deadlines_.holds();
    for (const auto& hold : holds) hold->lose("its Client was closed", false);
    // Should a callback block, the others are still told by their deadlines.
    for (const auto& hold : holds) announce(*hold);
    deadlines_.stop();
    announcer_.close();
    return holds;
}

// A call that hangs must leave every hold time for another on a new connection.
Duration Keeper::time_limit(const Holds& due) {
    auto lease = renewals_.shortest_lease();
    for (const auto& hold : due) lease = std::min(lease, hold->terms.lease);
    return std::min(table_.timeout(), lease * 2 / 5);
}

void Keeper::renew_due(const Holds& holds) {
    const auto limit = time_limit(holds);
    const Call call{now() + limit, store::Priority::renewal};
    std::vector<Hold*> exclusive;
    std::vector<Hold*> shared;
    std::set<std::string_view> names;
    for (const auto& hold : holds) {
        if (hold->renewal_due() > now()) continue;
        // A name can come twice if its row was deleted or freed by force.
        const bool batched =
            hold->terms.mode == Mode::exclusive && names.insert(hold->terms.name).second;
        (batched ? exclusive : shared).push_back(hold.get());
    }

    std::string error;
    try {
        if (!exclusive.empty()) renew_exclusive(exclusive, call);
        for (auto* hold : shared) {
            if (now() + limit / 2 > call.deadline) break;
            renew_shared(*hold, call);
        }
    } catch (const std::exception& failure) {
        error = failure.what();
    }
    for (const auto& hold : holds) reschedule(hold, error);
}

void Keeper::reschedule(const std::shared_ptr<Hold>& hold, const std::string& error) {
    announce_elsewhere(*hold);
    auto due = hold->renewal_due();
    if (const auto time = now(); due <= time) {
        // Pausing for a part of the time overdue is exponential backoff that needs no state.
        const auto longest = std::min<Duration>(hold->terms.lease / 20, error.empty() ? 20ms : 1s);
        const auto pause = jitter(std::clamp<Duration>((time - due) / 4, 1ms, longest));
        due = time + pause;
        hold->note_trouble(
            error.empty() ? "its row could not be written, as when a transaction keeps it locked"
                          : error);
        if (!error.empty()) {
            reporter_.event(EventKind::retried, hold->terms.name, hold->terms.token, pause, error);
        }
    }
    renewals_.add(hold, due);
}

void Keeper::renew(Hold& hold, Call call) {
    call.priority = store::Priority::renewal;
    const auto& terms = hold.terms;
    const auto before = hold.deadline();
    for (Pauses pauses{holder_contention};; table_.back_off(terms.name, pauses, call.deadline)) {
        if (terms.mode == Mode::exclusive) {
            renew_exclusive({&hold}, call);
        } else {
            renew_shared(hold, call);
        }
        if (!hold.held() || hold.deadline() > before) return;
    }
}

void Keeper::renew_exclusive(const std::vector<Hold*>& holds, Call call) {
    std::vector<store::Step> steps;
    steps.reserve(holds.size());
    for (const auto* hold : holds) {
        steps.push_back({hold->terms.name, hold->terms.id, hold->terms.lease});
    }
    const auto asked_at = now();
    const auto outcomes = table_.store().apply(store::Fast::renew, steps, call);
    for (std::size_t i = 0; i < holds.size(); ++i) {
        const auto& seen = outcomes[i].seen;
        if (outcomes[i].done) {
            renewed(*holds[i], asked_at);
        } else {
            learn(*holds[i], rules::status_of(seen.row, seen.now, steps[i].id), seen);
        }
    }
}

void Keeper::renew_shared(Hold& hold, Call call) {
    const auto& terms = hold.terms;
    Race race;
    for (int tries = 0; tries < shared_renewal_tries; ++tries) {
        const auto seen = table_.read(terms.name, race, call);
        // A short lease has no time for courtesy.
        race.urgent = hold.deadline() - now() < 4 * store::max_reservation;
        auto next = seen.row;
        const auto standing = rules::renew(next, seen.now, terms.id, terms.lease);
        if (standing != GrantStatus::held) return learn(hold, standing, seen);
        if (table_.commit(seen, next, Durability::process, race, call)) {
            return renewed(hold, seen.asked_at);
        }
    }
}

void Keeper::renewed(Hold& hold, Instant asked_at) {
    if (hold.extend(asked_at)) {
        reporter_.event(EventKind::renewed, hold.terms.name, hold.terms.token, now() - asked_at);
    }
}

void Keeper::learn(Hold& hold, GrantStatus standing, const Snapshot& seen) {
    if (standing == GrantStatus::held) return;
    hold.lose(explain(hold.terms, seen), standing == GrantStatus::revoked || !seen.damage.empty());
}

void Keeper::notice_revoked(const std::vector<rules::Grant>& revoked, Time time) {
    if (std::ranges::none_of(revoked, [&](auto& grant) { return table_.is_ours(grant.id); }))
        return;
    for (const auto& hold : deadlines_.holds()) {
        const auto grant = std::ranges::find(revoked, hold->terms.id, &rules::Grant::id);
        if (grant == revoked.end()) continue;
        hold->lose(describe_revocation(*grant), grant->active(time));
        announce_elsewhere(*hold);
    }
}

std::string Keeper::explain(const Terms& terms, const Snapshot& seen) {
    if (!seen.damage.empty()) return "its row is damaged: " + seen.damage;
    if (!seen.exists) return "its row is not in the table";
    for (const auto* grant : rules::grants(seen.row)) {
        if (grant->token == terms.token && grant->state == rules::State::revoked) {
            return describe_revocation(*grant);
        }
    }
    const auto& other = seen.row.exclusive;
    if (other.id != terms.id && other.active(seen.now)) {
        return "it has passed to " + printable(other.owner);
    }
    return "it has expired by the database's clock, or was freed by force";
}

void Keeper::check_deadlines(const Holds& holds) {
    for (const auto& hold : holds) {
        const auto time = now();
        announce_elsewhere(*hold);
        if (const auto deadline = hold->deadline(); deadline > time) deadlines_.add(hold, deadline);
    }
}

std::stop_token Keeper::lost_token(Hold& hold) {
    announcer_.start();
    return hold.lost_token();
}

bool Keeper::report_loss(Hold& hold) {
    if (!hold.take_loss()) return false;
    const auto& terms = hold.terms;
    reporter_.event(EventKind::lost, terms.name, terms.token, now() - terms.granted_at,
                    hold.why_lost());
    return true;
}

void Keeper::announce(Hold& hold) {
    report_loss(hold);
    hold.loss_signal().request_stop();
}

// A callback that blocks must delay no other hold's renewal or loss.
void Keeper::announce_elsewhere(Hold& hold) {
    if (report_loss(hold)) announcer_.announce(hold.loss_signal());
}

}  // namespace caslock::detail

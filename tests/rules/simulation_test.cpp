// Random clients act on one row. What they were told is judged without looking at that row.
#include "property.hpp"
#include "rows.hpp"
#include "rules/claims_codec.hpp"
#include "rules/grant.hpp"
#include "rules/queue.hpp"
#include "rules/revoke.hpp"

#include <algorithm>
#include <deque>

namespace caslock::test {
namespace {

using rules::GrantStatus;

// One acquisition, as its caller sees it.
struct Caller {
    rules::Request request;
    bool waiting = true;
    bool punctual = true;  // It has never left its row alone for as long as a turn.
    Time looked_at{};
    Token token{};
    Time safe_until{};  // Nobody in conflict with it may be granted before this.
    Time kept_until{};
};

class World {
public:
    void move() {
        if (callers_.empty() || below(6) == 0) return arrive();
        // Mostly the recent ones. The others send what has been delayed.
        auto& caller = callers_[callers_.size() - 1 - below(std::min(callers_.size(), 7UL))];
        switch (below(12)) {
            case 0:
                return pass(one_of<Duration>({1us, 400ms, 1s, 4s, 25s}));
            case 1:
                return renew(caller);
            case 2:
            case 3:
                return release(caller);
            case 4:
                return below(2) == 0 ? keep(caller) : give_up(caller);
            case 5:
                return revoke_or_reap(caller);
            case 6:
                return all_look_and_pass();
            default:
                return look(caller);
        }
    }

    // Holders and some waiters die. The others poll, and release what they get.
    void finish() {
        Duration allowed = longest_hold + rules::turn;
        for (auto& caller : callers_) {
            if (caller.waiting) allowed += rules::turn + poll + caller.request.min_hold;
            caller.waiting = caller.waiting && below(3) > 0;
        }
        for (const auto end = now_ + allowed; std::ranges::any_of(callers_, &Caller::waiting);) {
            RC_ASSERT(now_ <= end);
            for (auto& caller : callers_) {
                if (!caller.waiting) continue;
                look(caller);
                release(caller);
            }
            pass(poll);
        }
    }

private:
    static constexpr Duration poll = 400ms;
    static constexpr Duration longest_hold = 10s;

    // As the store does: only a rule that raised the version is written, and as text.
    template <class Rule>
    void apply(Rule rule) {
        auto next = row_;
        rule(next);
        RC_ASSERT(next.version >= row_.version);
        if (next.version == row_.version) return;
        row_ = next;
        RC_ASSERT(rules::decode_claims(rules::encode_claims(next), row_));
        RC_ASSERT(row_ == next);
    }

    void arrive() {
        const auto mode = one_of({Mode::exclusive, Mode::shared});
        auto request =
            request_of(std::to_string(callers_.size()), mode, mode == Mode::shared ? below(4) : 0);
        request.lease = one_of<Duration>({1s, 3s, longest_hold});
        request.min_hold = one_of<Duration>({0s, 0s, 0s, 2s});
        request.detached = below(5) == 0;
        look(callers_.emplace_back(Caller{.request = request, .looked_at = now_}));
    }

    void look(Caller& caller) {
        if (!caller.waiting) return;
        caller.looked_at = now_;
        rules::Attempt attempt;
        apply([&](auto& row) { attempt = ask(row, now_, caller.request); });
        if (attempt.token) return granted(caller, *attempt.token);
        RC_ASSERT(attempt.position.has_value());
    }

    void granted(Caller& caller, Token token) {
        RC_ASSERT(token > std::exchange(last_token_, token));
        caller.waiting = false;
        caller.token = token;
        caller.kept_until = now_ + caller.request.min_hold;
        caller.safe_until = std::max(now_ + caller.request.lease, caller.kept_until);

        // Those who came first and still wait count as holders: nothing is taken from them.
        std::vector<const Caller*> together;
        bool earlier = true;
        for (const auto& other : callers_) {
            earlier = earlier && &other != &caller;
            if (other.safe_until > now_ || (earlier && other.waiting && other.punctual)) {
                together.push_back(&other);
            }
        }
        for (const auto* member : together) {
            const auto& request = member->request;
            RC_ASSERT(request.mode == Mode::shared || together.size() == 1U);
            RC_ASSERT(request.limit == 0U || together.size() <= request.limit);
        }
    }

    void renew(Caller& caller) {
        const auto& request = caller.request;
        GrantStatus status{};
        apply([&](auto& row) { status = rules::renew(row, now_, request.id, request.lease); });
        if (status != GrantStatus::held) return;
        RC_ASSERT(caller.safe_until > now_);
        caller.safe_until = std::max(caller.safe_until, now_ + request.lease);
    }

    void keep(Caller& caller) {
        GrantStatus status{};
        apply([&](auto& row) { status = rules::keep_for(row, now_, caller.request.id, 5s); });
        if (status != GrantStatus::held) return;
        caller.kept_until = now_ + 5s;
        caller.safe_until = std::max(caller.safe_until, caller.kept_until);
    }

    void release(Caller& caller) {
        if (caller.waiting) return;
        apply([&](auto& row) { rules::release(row, now_, caller.request.id); });
        caller.safe_until = std::min(caller.safe_until, caller.kept_until);
    }

    void give_up(Caller& caller) {
        if (!std::exchange(caller.waiting, false)) return;
        apply([&](auto& row) { rules::withdraw(row, now_, caller.request.id); });
        RC_ASSERT(std::ranges::count(row_.queue, caller.request.id, &rules::Waiter::id) == 0);
    }

    // Neither may shorten what a holder was promised.
    void revoke_or_reap(const Caller& caller) {
        apply([&](auto& row) {
            if (below(2) == 0) {
                rules::reap(row, now_, one_of<Duration>({2s, forever}));
            } else {
                rules::revoke(row, now_, {&caller.token, 1}, "why", rules::Force::at_lease_end);
            }
        });
    }

    void all_look_and_pass() {
        for (auto& caller : callers_) look(caller);
        pass(1s);
    }

    void pass(Duration time) {
        now_ += time;
        for (auto& caller : callers_) {
            caller.punctual = caller.punctual && now_ - caller.looked_at < rules::turn;
        }
    }

    rules::Row row_{.name = "lock"};
    Time now_ = start;
    std::deque<Caller> callers_;
    Token last_token_ = 0;
};

RC_GTEST_PROP(Rules, GrantsNeverConflictAndComeInOrderWithRisingTokensToAllWhoWait, ()) {
    World world;
    for (auto moves = below(120); moves > 0; --moves) world.move();
    world.finish();
}

}  // namespace
}  // namespace caslock::test

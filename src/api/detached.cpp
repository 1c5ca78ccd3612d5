// Holds that outlive their process.
#include "api/checks.hpp"
#include "api/inspect.hpp"
#include "api/request.hpp"
#include "base/text.hpp"
#include "rules/grant.hpp"

namespace caslock {

using namespace detail;

namespace {

// The grant that this token may act on, or else why there is none.
struct Found {
    std::string id{};
    std::string refusal{};
};

Found find_detached(const rules::Row& row, Time now, Token token) {
    // The shared ones first, since the exclusive columns may hold a copy of one, as evidence.
    auto grants = rules::grants(row);
    std::ranges::reverse(grants);
    for (const auto* grant : grants) {
        if (grant->token != token || grant->state == rules::State::free) continue;
        if (grant->state == rules::State::revoked) {
            // Its process, if it has one, may still be running.
            return {grant->id.ends_with(rules::detached_mark) ? grant->id : "",
                    "it was revoked" + (grant->note.empty() ? "" : ": " + printable(grant->note))};
        }
        if (grant->state == rules::State::held) {
            return {.refusal =
                        "that token is of a process that renews its own hold; revoke it instead"};
        }
        return {grant->id, grant->active(now) ? "" : "its lease ran out"};
    }
    return {.refusal = "it was released, has expired, or never had that token"};
}

void require(const Found& found, std::string_view name, Token token) {
    if (found.refusal.empty()) return;
    fail(ErrorKind::lost, "the lock {} is not held with token {}: {}", quote(name), token,
         found.refusal);
}

}  // namespace

std::optional<Token> Admin::try_acquire_detached(std::string_view name,
                                                 const AcquireOptions& options) const {
    check_name(name);
    check(options);
    const Core::CallGuard guard{*core_};
    core_->runtime.start();
    runtime::Completion<engine::Answer> done;
    request_detached({core_, nullptr, options, after(now(), options.wait), true}, name,
                     [&](engine::Answer answer) { done.set(std::move(answer)); });
    const auto [hold, failure] = done.get();
    if (failure) throw failure->to_error();
    return hold ? std::optional{hold->grant.token} : std::nullopt;
}

Time Admin::renew_detached(std::string_view name, Token token, Duration lease) const {
    check_name(name);
    check_lease(lease);
    Found found;
    Time end;
    core_->change(name, store::Durability::full,
                  [&](rules::Row& row, Time time, bool /*in_doubt*/) {
                      found = find_detached(row, time, token);
                      if (!found.refusal.empty()) return;
                      // Known only now that the row was read.
                      const auto skew = core_->runtime.store().traits().skew;
                      rules::renew(row, time, found.id, lease + skew);
                      end = rules::find_grant(row, found.id)->expires_at - skew;
                  });
    require(found, name, token);
    return end;
}

void Admin::release_detached(std::string_view name, Token token) const {
    check_name(name);
    std::optional<Found> verdict;
    core_->change(name, store::Durability::relaxed, [&](rules::Row& row, Time time, bool in_doubt) {
        const auto found = find_detached(row, time, token);
        // After a lost reply, our own release may be why it is gone.
        if (!verdict || !in_doubt) verdict = found;
        if (!found.id.empty()) rules::release(row, time, found.id);
    });
    require(verdict.value(), name, token);
}

}  // namespace caslock

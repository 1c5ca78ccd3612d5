// Holds that outlive their process.
#include "base/text.hpp"
#include "client/acquisition.hpp"
#include "client/checks.hpp"
#include "client/inspect.hpp"
#include "client/owner.hpp"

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
            return {grant->id.ends_with(detached_mark) ? grant->id : "",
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
    const Core::Visit visit{*core_};
    const auto owner = owner_label(new_owner_id());
    const auto granted = acquire(*core_, {.name = name,
                                          .owner = owner,
                                          .options = options,
                                          .wait_end = after(now(), options.wait),
                                          .detached = true});
    return granted ? std::optional{granted->token} : std::nullopt;
}

Time Admin::renew_detached(std::string_view name, Token token, Duration lease) const {
    check_name(name);
    check_lease(lease);
    Time end;
    visit_table(*core_, name, [&](Call call, bool /*in_doubt*/) {
        core_->table.change(name, Durability::full, call, [&](rules::Row& row, Time time) {
            const auto found = find_detached(row, time, token);
            require(found, name, token);
            rules::renew(row, time, found.id, lease);
            end = rules::find_grant(row, found.id)->expires_at;
        });
    });
    return end;
}

void Admin::release_detached(std::string_view name, Token token) const {
    check_name(name);
    std::optional<Found> verdict;
    visit_table(*core_, name, [&](Call call, bool in_doubt) {
        core_->table.change(name, Durability::relaxed, call, [&](rules::Row& row, Time time) {
            const auto found = find_detached(row, time, token);
            // After a lost reply, our own release may be why it is gone.
            if (!verdict || !in_doubt) verdict = found;
            if (!found.id.empty()) rules::release(row, time, found.id);
        });
    });
    require(verdict.value(), name, token);
}

}  // namespace caslock

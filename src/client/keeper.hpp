#pragma once

#include "client/announcer.hpp"
#include "client/schedule.hpp"
#include "client/table.hpp"
#include "rules/grant.hpp"

namespace caslock::detail {

/// Keeps the leases of one Client's holds, and tells of their loss. One thread renews. Another
/// watches the deadlines and never waits for the database. Thread-safe.
class Keeper {
public:
    Keeper(Table& table, Reporter& reporter);

    void keep(const std::shared_ptr<Hold>& hold);
    void forget(Hold& hold);

    /// Renews now, on the caller's thread. The hold says whether it was lost.
    void renew(Hold& hold, Call call);
    /// Records what the database said of a hold.
    static void learn(Hold& hold, rules::GrantStatus standing, const Snapshot& seen);
    /// The cause of a loss, from a row in which the hold does not stand.
    static std::string explain(const Terms& terms, const Snapshot& seen);

    /// Throws `unavailable` if there is no thread for its callbacks.
    std::stop_token lost_token(Hold& hold);
    /// If the hold is newly lost, says so. Its callbacks run on the caller's thread.
    void announce(Hold& hold);
    /// The same, with its callbacks on another thread.
    void announce_elsewhere(Hold& hold);
    /// Tells those of this Client's holds that it has just revoked itself, at `time`.
    void notice_revoked(const std::vector<rules::Grant>& revoked, Time time);

    /// Tells every hold that it is lost, on the caller's thread, and ends the threads. Returns the
    /// holds that may still keep others out.
    Holds stop();

private:
    Duration time_limit(const Holds& due);
    void renew_due(const Holds& holds);
    void renew_exclusive(const std::vector<Hold*>& holds, Call call);
    void renew_shared(Hold& hold, Call call);
    void renewed(Hold& hold, Instant asked_at);
    void reschedule(const std::shared_ptr<Hold>& hold, const std::string& error);
    void check_deadlines(const Holds& holds);
    bool report_loss(Hold& hold);

    Table& table_;
    Reporter& reporter_;
    Announcer announcer_;
    Schedule deadlines_;
    Schedule renewals_;
};

}  // namespace caslock::detail

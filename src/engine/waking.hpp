// When a client takes, awaits and gives up a wake-up lock. See store/wake_ups.hpp.
#pragma once

#include "engine/statement.hpp"
#include "engine/write.hpp"
#include "engine/writer.hpp"

namespace caslock::engine {

/// A name has one wake-up lock at most, and one statement about it in flight, beside that of its
/// Writer. Nothing here decides a grant. It only says when to look at the row.
class Waking {
public:
    explicit Waking(Context& context) : context_{context} {}
    Waking(const Waking&) = delete;
    ~Waking() { own({}); }

    /// After a look. Returns whether it will block until the claim ahead is done, or until `end`.
    bool begin_wait(const Place& place, Instant end, Instant now);
    /// The claim of its wake-up lock has left the row.
    void on_claim_gone() { gone_ = true; }

    /// Lets a write take or give up the wake-up lock, which saves a statement.
    void add_to(store::Write& write, const Plan& plan, Guess guess, Instant now);
    void on_write_reply(bool landed);
    /// It may have taken the lock all the same.
    void on_write_failed() { writing_ = {}; }

    /// Action::wait, Action::give_up or none.
    [[nodiscard]] Action next() const;
    Command start(Instant now);
    /// Returns whether that was a wait, after which the row needs a look.
    bool on_reply(bool failed, Instant now);
    void forget_flight() {
        in_flight_ = false;
        writing_ = {};
    }

    /// Whether the wait has just ended early, with nobody else between the claim ahead and ours.
    [[nodiscard]] bool suggests_turn() const { return suggests_turn_; }
    void on_statement_sent() { suggests_turn_ = false; }
    [[nodiscard]] Instant woken_at() const { return woken_at_; }
    /// The id that its wake-up lock is named after; or empty.
    [[nodiscard]] const std::string& id() const { return own_; }
    [[nodiscard]] bool idle() const { return own_.empty() && !in_flight_; }

private:
    struct Wait {
        Instant end;
        bool is_next;
        Instant began{};
    };

    void own(std::string id);

    Context& context_;
    std::string own_;
    bool gone_ = false;
    bool in_flight_ = false;
    store::WakeUp writing_{};  // What the write in flight does with it.

    std::string ahead_;
    std::optional<Wait> wait_;
    bool suggests_turn_ = false;
    Instant woken_at_;
    // The one ahead may have no wake-up lock, or not yet. It is asked ever more seldom.
    unsigned looks_in_vain_ = 0;
};

}  // namespace caslock::engine

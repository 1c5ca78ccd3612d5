#include "checker.hpp"

#include <fmt/format.h>

#include <map>
#include <span>

namespace caslock::faults {
namespace {

using namespace std::chrono_literals;

/// The holds of one name, in the order in which they were granted.
using Holds = std::span<const Hold* const>;

void keep_higher(const Hold*& highest, const Hold* hold) {
    if (highest == nullptr || hold->token > highest->token) highest = hold;
}

std::size_t most_holders(const Hold* hold) {
    if (hold->mode == Mode::exclusive) return 1;
    return hold->limit == 0 ? max_shared_holders : hold->limit;
}

class Checker {
public:
    explicit Checker(const History& history) : history_{history} {}

    std::vector<Violation> run() && {
        std::map<std::string_view, std::vector<const Hold*>> by_name;
        for (const auto& hold : history_.holds) {
            by_name[hold.name.view()].push_back(&hold);
            check_lease(hold);
        }
        for (auto& [name, holds] : by_name) {
            std::ranges::sort(holds, {}, &Hold::granted);
            check_exclusion(holds);
            std::erase_if(holds, [](const Hold* hold) { return hold->sql_session; });
            check_tokens_differ(holds);
            check_token_order(holds);
        }
        for (const auto& call : history_.calls) check_call(call);
        check_commits();
        return std::move(violations_);
    }

private:
    void check_exclusion(Holds holds) {
        std::vector<const Hold*> present;
        for (const auto* hold : holds) {
            if (hold->end() <= hold->granted) continue;
            std::erase_if(present, [&](const Hold* old) { return old->end() <= hold->granted; });
            present.push_back(hold);
            const auto* strictest = std::ranges::min(present, {}, most_holders);
            if (present.size() > most_holders(strictest)) {
                blame(Rule::exclusion, "holds overlap", present);
            }
        }
    }

    void check_tokens_differ(Holds holds) {
        std::vector by_token(holds.begin(), holds.end());
        std::ranges::stable_sort(by_token, {}, &Hold::token);
        for (std::size_t i = 1; i < by_token.size(); ++i) {
            if (by_token[i - 1]->token == by_token[i]->token) {
                blame(Rule::rising_tokens, "a token was given twice",
                      {by_token[i - 1], by_token[i]});
            }
        }
    }

    // Replies may overtake each other, so the order of two grants is known in only two cases: one
    // was asked for after the other was granted, or they conflict and both arrived in time.
    void check_token_order(Holds holds) {
        std::vector<const Hold*> highest_so_far;
        const Hold* highest = nullptr;
        const Hold* highest_in_time = nullptr;
        const Hold* highest_exclusive = nullptr;
        for (const auto* hold : holds) {
            const Hold* floor = nullptr;
            if (hold->granted < hold->deadline) {
                const bool exclusive = hold->mode == Mode::exclusive;
                floor = exclusive ? highest_in_time : highest_exclusive;
                keep_higher(highest_in_time, hold);
                if (exclusive) keep_higher(highest_exclusive, hold);
            }
            const auto earlier = static_cast<std::size_t>(
                std::ranges::lower_bound(holds, hold->asked, {}, &Hold::granted) - holds.begin());
            if (earlier > 0) keep_higher(floor, highest_so_far.at(earlier - 1));
            if (floor != nullptr && floor->token > hold->token) {
                blame(Rule::rising_tokens, "a token fell", {floor, hold});
            }
            keep_higher(highest, hold);
            highest_so_far.push_back(highest);
        }
    }

    void check_lease(const Hold& hold) {
        const auto overdue = [&](Instant at) {
            return running_time(hold.worker, hold.deadline, at) > scheduling_slack;
        };
        if (overdue(hold.granted)) blame(Rule::lease, "a spent grant was handed out", {&hold});
        if (hold.last_seen_held > hold.deadline) {
            blame(Rule::lease, "held() was true after the deadline", {&hold});
        }
        if (hold.last_seen_held > hold.first_seen_lost) {
            blame(Rule::lease, "held() became true again", {&hold});
        }
        if (overdue(hold.last_seen_unwarned)) {
            blame(Rule::lease, "lost() was not stopped by the deadline", {&hold});
        }
    }

    void check_call(const Call& call) {
        if (call.falsely_busy) blame(Rule::honest_errors, "a new name was busy", call);
        if (call.error == ErrorKind::unavailable) {
            if (call.start > history_.recovered) {
                blame(Rule::honest_errors, "a call failed with no fault about", call);
            }
        } else if (call.error && call.error != ErrorKind::lost &&
                   call.error != ErrorKind::deadlock) {
            blame(Rule::honest_errors, "a passing fault gave an error that says not to retry",
                  call);
        }
        if (running_time(call.worker, call.start, call.end) > call.allowed) {
            blame(Rule::bounded_calls, "a call took too long", call);
        }
    }

    void check_commits() {
        std::map<std::int64_t, const Commit*> by_value;
        for (const auto& commit : history_.commits) {
            const auto [place, is_new] = by_value.emplace(commit.value, &commit);
            if (is_new) continue;
            const auto& first = *place->second;
            add(Rule::no_lost_update,
                fmt::format("worker {} at {} and worker {} at {} both wrote {}", first.worker,
                            show(first.at), commit.worker, show(commit.at), commit.value),
                commit.at);
        }
    }

    /// The part of a period in which a worker was not paused.
    [[nodiscard]] Duration running_time(std::size_t worker, Instant from, Instant to) const {
        if (to <= from) return 0s;
        auto running = to - from;
        for (const auto& fault : history_.faults) {
            if (fault.kind != FaultKind::pause_client || fault.worker != worker) continue;
            running -=
                std::max<Duration>(std::min(to, fault.end) - std::max(from, fault.start), 0s);
        }
        return running;
    }

    [[nodiscard]] std::string show(Instant at) const {
        if (at == never || at == Instant{}) return "-";
        return fmt::format("{:.6f}", std::chrono::duration<double>{at - history_.start}.count());
    }

    void blame(Rule rule, std::string_view what, const std::vector<const Hold*>& holds) {
        auto text = fmt::format("{}: {}", holds.front()->name.view(), what);
        for (const auto* hold : holds) {
            text += fmt::format(
                "\n  worker {}, at most {}, token {}: asked {}, granted {}, deadline {}, "
                "released {}, kept until {}",
                hold->worker, most_holders(hold), hold->token, show(hold->asked),
                show(hold->granted), show(hold->deadline), show(hold->released),
                show(hold->kept_until));
        }
        add(rule, std::move(text), holds.back()->granted);
    }

    void blame(Rule rule, std::string_view what, const Call& call) {
        add(rule,
            fmt::format("{}: {}\n  worker {} from {} to {}: {}", call.name.view(), what,
                        call.worker, show(call.start), show(call.end), call.message.view()),
            call.end);
    }

    void add(Rule rule, std::string evidence, Instant at) {
        for (const auto& fault : history_.faults) {
            if (fault.start > at || fault.end < at - 3s) continue;
            evidence += fmt::format("\n  fault: {}{} from {} to {}", to_string(fault.kind),
                                    fault.worker ? fmt::format(" of worker {}", *fault.worker) : "",
                                    show(fault.start), show(fault.end));
        }
        violations_.push_back({rule, std::move(evidence)});
    }

    const History& history_;
    std::vector<Violation> violations_;
};

}  // namespace

std::string_view to_string(Rule rule) {
    constexpr std::array names{"exclusion",     "rising tokens", "lease",
                               "honest errors", "bounded calls", "no lost update"};
    return names.at(static_cast<std::size_t>(rule));
}

std::vector<Violation> check(const History& history) { return Checker{history}.run(); }

}  // namespace caslock::faults

#include "base/random.hpp"
#include "doctor/trials.hpp"

#include <fmt/core.h>

#include <future>

namespace caslock::trials {
namespace {

using namespace std::chrono_literals;
using store::Fast;

constexpr int most_rounds = 20;
constexpr Duration time_for_rounds = 1s;

// The indexes of the stores for which `attempt` returns true.
template <class Attempt>
std::vector<std::size_t> winners_of(const Stores& stores, const Attempt& attempt) {
    std::vector<std::future<bool>> results;
    std::promise<void> start;  // It ends first, so that no thread is left waiting for it.
    const auto started = start.get_future().share();
    for (std::size_t index = 0; index < stores.size(); ++index) {
        results.push_back(std::async(std::launch::async, [&attempt, started, index] {
            started.wait();
            return attempt(index);
        }));
    }
    start.set_value();
    std::vector<std::size_t> winners;
    for (std::size_t index = 0; index < stores.size(); ++index) {
        if (results[index].get()) winners.push_back(index);
    }
    return winners;
}

class Round {
public:
    Round(const Stores& stores, const Scratch& scratch, std::string name)
        : stores_{stores}, scratch_{scratch}, name_{std::move(name)}, ids_(stores.size()) {
        for (auto& id : ids_) id = detail::random_text(rules::id_length);
    }

    Problem run() {
        const auto holders =
            winners_of(stores_, [&](auto index) { return apply(Fast::acquire, index); });
        Problem problem;
        if (holders.size() > 1) {
            problem = fmt::format("{} of {} connections got one lock at once", holders.size(),
                                  stores_.size());
        } else if (!holders.empty()) {
            problem = challenge(holders.front());
        }
        for (const auto index : holders) apply(Fast::release, index);
        return problem;
    }

private:
    bool apply(Fast what, std::size_t index) const {
        const store::Step step{name_, ids_[index], AcquireOptions{}.lease, "caslock doctor", ""};
        return stores_[index]->apply(what, {&step, 1}, scratch_.call()).front().done;
    }

    Problem challenge(std::size_t holder) const {
        store::Snapshot seen;
        for (auto* store : stores_) {
            seen = store->read(name_, store::Access::write, scratch_.call());
            if (seen.row.exclusive.id == ids_[holder]) continue;
            return fmt::format("{} did not show a lock that had just been granted",
                               store->describe());
        }
        // A table with no key would take a second row.
        const auto other = (holder + 1) % stores_.size();
        stores_[other]->create(name_, scratch_.call());
        if (apply(Fast::acquire, other)) {
            apply(Fast::release, other);
            return "a lock that was held was granted again";
        }

        store::Swap swap{seen.row.version, seen.row};
        ++swap.next.version;
        const auto writers = winners_of(stores_, [&](auto index) {
            return stores_[index]->swap(swap, scratch_.call()).has_value();
        });
        if (writers.size() < 2) return std::nullopt;
        return fmt::format("{} of {} connections replaced one version of a row", writers.size(),
                           stores_.size());
    }

    const Stores& stores_;
    const Scratch& scratch_;
    const std::string name_;
    std::vector<std::string> ids_;
};

}  // namespace

Problem race(const Stores& stores, const Scratch& scratch) {
    const auto end = detail::now() + time_for_rounds;
    // Each name is raced twice: for its insert, and for an update.
    for (int round = 0; round < 2 || (round < most_rounds && detail::now() < end); ++round) {
        const auto name = fmt::format("{}race.{}", scratch.prefix, round / 2);
        if (auto problem = Round{stores, scratch, name}.run()) return problem;
    }
    return std::nullopt;
}

}  // namespace caslock::trials

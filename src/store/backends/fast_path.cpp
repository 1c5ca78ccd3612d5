#include "store/backends/fast_path.hpp"

#include "rules/claims_codec.hpp"
#include "store/sql/snapshot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace caslock::store {
namespace {

struct Item {
    const Step* step;
    Outcome* outcome;

    [[nodiscard]] std::string_view name() const { return step->name; }
    [[nodiscard]] bool done() const { return outcome->done; }
};

// Sorted by name, so that inserts cannot deadlock.
using Items = std::vector<Item>;

Parameters parameters_of(const Step& step) {
    return {{"name", step.name},
            {"id", step.id},
            {"lease", step.lease.count()},
            {"owner", step.owner},
            {"note", step.note}};
}

std::string encode_batch(const Items& items, std::span<const Input> inputs) {
    std::string json;
    for (const auto& item : items) {
        json += json.empty() ? "[" : "},";
        const auto values = parameters_of(*item.step);
        for (std::size_t i = 0; i < inputs.size(); ++i) {
            json.append(i == 0 ? "{\"in_" : ",\"in_").append(values[i].key).append("\":");
            if (const auto* text = std::get_if<std::string_view>(&values[i].value)) {
                rules::append_json(json, *text);
            } else {
                json += fmt::format_int{std::get<std::int64_t>(values[i].value)}.c_str();
            }
        }
    }
    return json + "}]";
}

Result send_steps(Executor& executor, Query query, const Items& items, Access access, Call call) {
    if (items.size() == 1) {
        return executor.run(query, parameters_of(*items.front().step), access, call);
    }
    query.shape = Shape::many;
    query.long_text = std::ranges::any_of(items, [](const Item& item) {
        return std::max(item.step->name.size(), item.step->note.size()) > short_text_bytes;
    });
    const auto batch = encode_batch(items, inputs_of(query.op));
    return executor.run(query, {{"batch", batch}}, access, call);
}

Outcome& outcome_of(const Executor& executor, const Items& items, std::string_view name) {
    const auto found = std::ranges::lower_bound(items, name, {}, &Item::name);
    if (found == items.end() || found->name() != name) {
        throw executor.to_error(
            {Fault::mismatch, "its column name does not compare byte for byte"});
    }
    return *found->outcome;
}

// Fills in what each item has seen.
void read_items(Executor& executor, const Items& items, Access access, Call call) {
    auto result = send_steps(executor, {Op::read}, items, access, call);
    if (result.unsupported) {
        for (const auto& item : items) read_items(executor, {item}, access, call);
        return;
    }
    const auto now = result.now ? *result.now : executor.now();
    for (const auto& item : items) {
        item.outcome->seen = {.row = {.name = std::string{item.name()}}, .now = now};
    }
    for (auto& row : result.rows) {
        auto seen = to_snapshot(row);
        if (seen.exists) outcome_of(executor, items, seen.row.name).seen = std::move(seen);
    }
    for (const auto& item : items) {
        auto& seen = item.outcome->seen;
        if (access != Access::look) seen.refusal = executor.refusal(seen, result.sent_at);
    }
}

Items sorted_items(std::span<const Step> steps, std::span<Outcome> outcomes) {
    Items items;
    for (std::size_t i = 0; i < steps.size(); ++i) items.push_back({&steps[i], &outcomes[i]});
    std::ranges::sort(items, {}, &Item::name);
    return items;
}

enum class Missed { get_their_rows, stay_unread };

class FastPath {
public:
    FastPath(Executor& executor, Fast what, Call call)
        : executor_{executor}, what_{what}, call_{call} {}

    [[nodiscard]] bool wrote() const { return wrote_; }

    void acquire(Items items, NamePredictor& predictor) {
        if (executor_.dialect().insert_passes_rows(executor_.capabilities())) {
            auto fresh = items;
            std::erase_if(fresh, [&](const Item& item) { return !predictor.is_new(item.name()); });
            write(Op::insert_held, fresh, Missed::stay_unread);
            for (const auto& item : fresh) predictor.learn(item.name(), item.done());
            std::erase_if(items, std::mem_fn(&Item::done));
        }
        auto missing = write(Op::acquire, items);
        std::erase_if(missing, [](const Item& item) { return item.outcome->seen.exists; });
        write(Op::insert_held, missing);
        for (const auto& item : items) {
            predictor.learn(item.name(),
                            std::ranges::binary_search(missing, item.name(), {}, &Item::name));
        }
    }

    // Returns the items that are not done.
    Items write(Op op, Items items, Missed missed = Missed::get_their_rows) {
        if (items.empty()) return items;
        const auto result = send_write(op, items);
        if (result.unsupported) {
            std::erase_if(items,
                          [&](const Item& item) { return write(op, {item}, missed).empty(); });
            return items;
        }
        std::erase_if(items, std::mem_fn(&Item::done));
        const bool only_counted =
            result.count > 0 && (!result.returns_rows || result.version() == 0);
        if (items.empty() || (missed == Missed::stay_unread && !only_counted)) return items;

        read_items(executor_, items, access(), call_);
        if (only_counted) {
            for (const auto& item : items) infer(item, result.reported);
            if (what_ == Fast::release) infer_passed_on(items, result.count);
        }
        std::erase_if(items, std::mem_fn(&Item::done));
        return items;
    }

private:
    [[nodiscard]] Access access() const {
        return what_ == Fast::acquire ? Access::create : Access::write;
    }

    Result send_write(Op op, const Items& items) {
        const auto durability = what_ == Fast::release ? Durability::relaxed : Durability::process;
        auto result = send_steps(executor_, {op, Shape::one, durability}, items, access(), call_);
        wrote_ = wrote_ || result.count > 0;
        // The plain dialect has to read the token.
        if (what_ == Fast::acquire && result.version() == 0) return result;
        for (const auto& row : result.rows) {
            outcome_of(executor_, items, row[0].text) = {.done = true, .token = row[1].number};
        }
        if (!result.returns_rows && result.count == items.size()) {
            for (const auto& item : items) *item.outcome = {.done = true, .token = result.reported};
        }
        return result;
    }

    // A statement that only counts its rows wrote some of them, at the time `reported`.
    void infer(const Item& item, std::int64_t reported) const {
        auto& outcome = *item.outcome;
        const auto& grant = outcome.seen.row.exclusive;
        const bool ours = grant.id == item.step->id;
        const bool held = ours && grant.state == rules::State::held;
        outcome.token = grant.token;
        switch (what_) {
            case Fast::acquire:
                outcome.done = held;
                break;
            case Fast::renew:
                outcome.done = held && reported > 0 &&
                               grant.expires_at - Time{Duration{reported}} >=
                                   item.step->lease + executor_.traits().skew;
                break;
            case Fast::release:
                outcome.done = ours && grant.state == rules::State::free;
                break;
        }
    }

    // A lock that another has now was released, or had been lost. Only the count tells which.
    static void infer_passed_on(const Items& items, std::size_t written) {
        if (std::cmp_less_equal(written, std::ranges::count_if(items, &Item::done))) return;
        for (const auto& [step, outcome] : items) {
            const auto& seen = outcome->seen;
            if (seen.exists && seen.damage.empty() && seen.row.exclusive.id != step->id) {
                outcome->done = true;
            }
        }
    }

    Executor& executor_;
    Fast what_;
    Call call_;
    bool wrote_ = false;
};

}  // namespace

std::vector<Outcome> run_fast_path(Executor& executor, NamePredictor& predictor, Fast what,
                                   std::span<const Step> steps, Call call) {
    std::vector<Outcome> outcomes(steps.size());
    auto items = sorted_items(steps, outcomes);

    FastPath path{executor, what, call};
    try {
        if (what == Fast::acquire) {
            path.acquire(std::move(items), predictor);
        } else {
            path.write(what == Fast::renew ? Op::renew : Op::release, std::move(items));
        }
        return outcomes;
    } catch (const Error& error) {
        if (path.wrote()) throw InDoubt{error};
        throw;
    }
}

std::vector<Snapshot> read_rows(Executor& executor, std::span<const std::string_view> names,
                                Access access, Call call) {
    if (names.empty()) return {};
    std::vector<Step> steps;
    steps.reserve(names.size());
    for (const auto name : names) steps.push_back({name});
    std::vector<Outcome> outcomes(steps.size());
    read_items(executor, sorted_items(steps, outcomes), access, call);
    std::vector<Snapshot> rows(steps.size());
    std::ranges::transform(outcomes, rows.begin(),
                           [](Outcome& each) { return std::move(each.seen); });
    return rows;
}

std::optional<Token> run_take_turn(Executor& executor, const Step& step, Call call) {
    const Query query{Op::take_turn, Shape::one, Durability::process};
    return executor.run(query, parameters_of(step), Access::write, call).version();
}

}  // namespace caslock::store

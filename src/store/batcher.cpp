#include "store/batcher.hpp"

#include <caslock/error.hpp>

namespace caslock::store {
namespace {

constexpr std::size_t max_steps = 256;

}  // namespace

struct Batcher::Batch {
    explicit Batch(Call first) : call{first} {}

    // A member waits for the leader, so the leader must not outlast that member's deadline.
    [[nodiscard]] bool accepts(const Step& step, Call joining) const {
        return steps.size() < max_steps && joining.deadline + max_batch_overrun >= call.deadline &&
               std::ranges::find(steps, step.name, &Step::name) == steps.end();
    }

    const Call call;
    std::vector<Step> steps;
    std::vector<Outcome> outcomes;
    ErrorKind failure_kind = ErrorKind::unavailable;
    std::string failure = "the database did not answer earlier calls in time";
    bool in_doubt = false;
    std::promise<void> finish;
    const std::shared_future<void> finished = finish.get_future();
};

// Holds a lane, with the mutex unlocked.
class Batcher::Lane {
public:
    Lane(Batcher& batcher, std::unique_lock<std::mutex>& lock) : batcher_{batcher} {
        --batcher_.free_lanes_;
        lock.unlock();
    }
    Lane(const Lane&) = delete;
    ~Lane() {
        std::unique_lock lock{batcher_.mutex_};
        ++batcher_.free_lanes_;
        lock.unlock();
        batcher_.lane_freed_.notify_one();
    }

private:
    Batcher& batcher_;
};

Outcome Batcher::apply(Fast what, const Step& step, Call call) {
    std::unique_lock lock{mutex_};
    if (free_lanes_ > leaders_waiting_ && !open_.at(static_cast<std::size_t>(what))) {
        const Lane lane{*this, lock};
        return std::move(send_(what, {&step, 1}, call).front());
    }

    auto& open = open_.at(static_cast<std::size_t>(what));
    if (!open || !open->accepts(step, call)) open = std::make_shared<Batch>(call);
    const auto batch = open;
    const auto index = batch->steps.size();
    batch->steps.push_back(step);
    if (index == 0) {
        lead(what, *batch, lock);
        batch->finish.set_value();
    } else {
        lock.unlock();
        batch->finished.wait();
    }
    if (batch->in_doubt) throw InDoubt{Error{batch->failure_kind, batch->failure}};
    if (batch->outcomes.empty()) throw Error{batch->failure_kind, batch->failure};
    return std::move(batch->outcomes[index]);
}

void Batcher::lead(Fast what, Batch& batch, std::unique_lock<std::mutex>& lock) {
    ++leaders_waiting_;
    const bool in_time =
        detail::wait_until(lane_freed_, lock, batch.call.deadline, [&] { return free_lanes_ > 0; });
    --leaders_waiting_;
    if (auto& open = open_.at(static_cast<std::size_t>(what)); open.get() == &batch) open.reset();
    if (!in_time) return;

    const Lane lane{*this, lock};
    try {
        batch.outcomes = send_(what, batch.steps, batch.call);
    } catch (const Error& error) {
        batch.failure_kind = error.kind();
        batch.failure = error.what();
        batch.in_doubt = is_in_doubt(error);
    } catch (const std::exception& error) {
        batch.failure = error.what();
        batch.in_doubt = true;
    }
}

}  // namespace caslock::store

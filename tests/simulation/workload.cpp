#include "simulation/workload.hpp"

namespace caslock::simulation {

void Workload::start() {
    for (std::size_t i = 0; i < scenario_.requests; ++i) {
        auto& client = draw_client();
        const auto delay = random_.up_to(scenario_.span);
        add(client, delay, draw_job(draw_name()));
    }
    if (scenario_.pattern == Pattern::burst) add_burst();
    if (scenario_.pattern == Pattern::crowd) add_crowd();
    if (scenario_.pattern == Pattern::nested) add_nested_owners();
    if (scenario_.pattern == Pattern::leases) add_long_holds();
    add_other_calls();
    if (scenario_.faulty) add_final_requests();
}

bool Workload::done() const {
    return std::ranges::all_of(actions_left_, [](const auto& left) {
        return left.second == 0 || left.first->process.crashed;
    });
}

const std::string& Workload::draw_name() {
    return scenario_.names[random_.below(scenario_.names.size())];
}

Client& Workload::draw_client() { return clients_[random_.below(clients_.size())]; }

bool Workload::unusual() { return random_.percent(scenario_.option_percent); }

Workload::Job Workload::draw_job(const std::string& name) {
    Job job{.request = {.name = name},
            .wait = random_.pick<Duration>(
                {0s, random_.up_to(100ms), random_.up_to(2s), forever, forever, forever}),
            .hold_time = random_.up_to(random_.percent(10) ? 2s : scenario_.typical_hold)};
    auto& request = job.request;
    auto& grant = request.grant;
    grant.lease = random_.pick<Duration>({1s, 1s, 1s, 2500ms});
    if (random_.percent(scenario_.shared_percent)) {
        grant.mode = Mode::shared;
        if (random_.percent(scenario_.semaphore_percent))
            grant.limit = random_.pick({1U, 2U, 2U, 3U});
    }
    if (unusual()) grant.min_hold = random_.up_to(random_.pick<Duration>({200ms, 1500ms}));
    if (unusual()) request.max_hold = random_.between(1ms, 600ms);
    if (unusual()) request.grace = random_.pick<Duration>({100ms, min_lease / 2});
    if (unusual()) request.renewal = Renewal::manual;
    if (unusual()) request.queue = false;
    if (unusual() && scenario_.revokes) {
        request.break_after = {random_.pick({1, 3}), random_.up_to(200ms)};
    }
    if (unusual()) {
        grant.detached = true;
        // So long a lease is granted in two writes.
        if (random_.percent(5)) grant.lease = engine::provisional_lease + 1s;
    }
    return job;
}

Workload::Job Workload::draw_queueing_job(const std::string& name) {
    auto job = draw_job(name);
    job.request.queue = true;
    job.request.grant.detached = false;
    job.hold_time = random_.up_to(5ms);
    if (!unusual()) job.wait = forever;
    if (!unusual()) job.request.grant.min_hold = 0s;
    return job;
}

// Others arrive in the midst of it, since a run must not reach across them.
void Workload::add_burst() {
    const auto& name = draw_name();
    const auto length = 30 * scenario_.max_latency;
    auto first = draw_queueing_job(name);
    first.hold_time = length;
    add(draw_client(), 0s, first);

    auto& client = draw_client();
    const auto model = draw_job(name).request.grant;
    const auto count = engine::single_claims + random_.between(2, 6);
    for (std::size_t i = 0; i < count; ++i) {
        auto job = draw_queueing_job(name);
        if (!unusual()) {
            job.request.grant.mode = model.mode;
            job.request.grant.limit = model.limit;
        }
        const bool with_the_rest = i <= engine::single_claims;
        add(client, length / 8 + (with_the_rest ? 0s : random_.up_to(length)), job);
    }
    for (auto others = random_.between(1, 2); others > 0; --others) {
        auto& other = draw_client();
        const auto delay = random_.up_to(length);
        add(other, delay, draw_queueing_job(name));
    }
}

void Workload::add_crowd() {
    const auto& name = draw_name();
    add(clients_[0], 0s,
        {.request = {.name = name, .grant = {.lease = 2500ms}},
         .wait = forever,
         .hold_time = engine::hold_age_to_rest + random_.between(300ms, 1s),
         .may_give_up = false});
    for (std::size_t i = 1; i < clients_.size(); ++i) {
        const auto delay = random_.between(200ms, 1200ms);
        add(clients_[i], delay, draw_queueing_job(name));
    }
}

// Each holds one name of a ring and mostly wants the next, so that many runs have a cycle.
void Workload::add_nested_owners() {
    const auto& names = scenario_.names;
    const auto count = random_.between(2, 4);
    for (std::size_t i = 0; i < count; ++i) {
        auto job = draw_queueing_job(names[i % names.size()]);
        const auto step = random_.percent(75) ? 1 : names.size() - 1;
        job.inner = std::make_shared<Job>(draw_queueing_job(names[(i + step) % names.size()]));
        job.hold_time = random_.up_to(10 * scenario_.max_latency);
        auto& client = draw_client();
        add(client, random_.up_to(10 * scenario_.max_latency), job);
    }
}

// Each has a waiter behind it, which takes over as soon as the database lets it.
void Workload::add_long_holds() {
    const auto& name = draw_name();
    for (auto count = random_.between(2, 3); count > 0; --count) {
        auto job = draw_queueing_job(name);
        job.request.grant.lease = min_lease;
        job.hold_time = random_.between(min_lease, 3 * min_lease);
        auto& client = draw_client();
        add(client, random_.up_to(100ms), job);
    }
}

void Workload::add_other_calls() {
    const auto sometime = [&](std::function<void(const Caller&)> action) {
        auto& client = draw_client();
        later(client, random_.up_to(scenario_.span + 200ms), std::move(action));
    };
    const auto& name = draw_name();
    if (scenario_.revokes) sometime([&name](const Caller& caller) { caller.revoke(name); });
    if (random_.percent(15)) {
        const auto held_longer = scenario_.revokes ? random_.up_to(200ms) : forever;
        sometime([&name, held_longer](const Caller& caller) { caller.reap(name, held_longer); });
    }
    if (random_.percent(15)) sometime([](const Caller& caller) { caller.close(); });
    if (random_.percent(20)) {
        auto& client = draw_client();
        later(client, random_.up_to(scenario_.span), [this, &client, &name](const Caller& caller) {
            auto* watcher = caller.watch(name);
            if (watcher == nullptr || random_.percent(70)) return;
            later(client, random_.up_to(1s),
                  [watcher](const Caller& same) { same.unwatch(*watcher); });
        });
    }
}

// They show that the faults have left no lock taken for good.
void Workload::add_final_requests() {
    for (const auto& name : scenario_.names) {
        add(draw_client(), scenario_.faults_end,
            {.request = {.name = name, .grant = {.lease = 1s}},
             .wait = forever,
             .hold_time = 0s,
             .may_give_up = false});
    }
}

void Workload::later(Client& client, Duration delay, std::function<void(const Caller&)> action) {
    ++actions_left_[&client];
    client.post_after(delay, [this, &client, call = std::move(action)] {
        --actions_left_[&client];
        call({world_, client});
    });
}

void Workload::add(Client& client, Duration delay, Job job) {
    later(client, delay, [this, &client, work = std::move(job)](const Caller& /*caller*/) {
        run(client, work, nullptr);
    });
}

void Workload::run(Client& client, const Job& job, Acquisition* outer) {
    const auto on_answer = [this, &client, job, outer](Acquisition& asked) {
        if (asked.hold) use(client, job, asked);
        if (outer == nullptr) return;
        later(client, asked.hold ? job.hold_time : 0s,
              [outer](const Caller& caller) { caller.release(*outer); });
    };
    const auto* asked = Caller{world_, client}.acquire(job.request, job.wait, outer, on_answer);
    if (asked == nullptr || !job.may_give_up || !unusual()) return;
    const auto delay =
        random_.up_to(random_.pick<Duration>({0s, 6 * scenario_.max_latency, 500ms}));
    later(client, delay, [asked](const Caller& caller) { caller.cancel(*asked); });
}

void Workload::use(Client& client, const Job& job, Acquisition& held) {
    const auto& grant = job.request.grant;
    if (job.may_give_up && !grant.detached && unusual())
        return Caller{world_, client}.give_back(held);
    // A detached hold with a short lease is sometimes left to run out.
    if (grant.detached && grant.lease < engine::provisional_lease && random_.percent(30)) return;

    if (unusual() || (job.request.renewal == Renewal::manual && random_.percent(50))) {
        later(client, random_.up_to(job.hold_time),
              [&held](const Caller& caller) { caller.renew(held); });
    }
    if (unusual()) {
        const auto duration = random_.up_to(random_.pick<Duration>({300ms, 1500ms}));
        later(client, random_.up_to(job.hold_time),
              [&held, duration](const Caller& caller) { caller.keep_for(held, duration); });
    }
    later(client, job.hold_time, [this, &client, &held, inner = job.inner](const Caller& caller) {
        inner ? run(client, *inner, &held) : caller.release(held);
    });
}

}  // namespace caslock::simulation

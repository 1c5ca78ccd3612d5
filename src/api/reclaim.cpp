#include "api/access.hpp"
#include "api/checks.hpp"
#include "base/text.hpp"
#include "liveness/proof.hpp"
#include "rules/grant.hpp"

#include <caslock/reclaim.hpp>

namespace caslock {

using namespace detail;

namespace {

engine::Rule release_by_token(Token token) {
    return [token](rules::Row& row, Time time, bool /*in_doubt*/) {
        for (const auto* grant : rules::grants(row)) {
            if (grant->token != token || grant->id.empty() ||
                grant->state == rules::State::detached ||
                grant->id.ends_with(rules::detached_mark)) {
                continue;
            }
            rules::release(row, time, std::string{grant->id});
            return;
        }
    };
}

}  // namespace

struct LivenessFile::State {
    std::shared_ptr<const liveness::File> file;
};

LivenessFile::LivenessFile()
    : state_{std::make_shared<State>(State{std::make_shared<liveness::File>()})} {}

LivenessFile::LivenessFile(Client& client) {
    const auto core = Access::core(client);
    const Core::CallGuard guard{*core};
    state_ = std::make_shared<State>(State{core->reclaimer.file()});
}

int LivenessFile::descriptor() const noexcept { return state_->file->descriptor(); }

void LivenessFile::add_processes(int group, std::string_view marker) const {
    constexpr std::size_t max_marker_bytes = 1024;
    check_text("the marker", marker, max_marker_bytes);
    if (group <= 1 || marker.empty() || marker.find('\n') != std::string_view::npos) {
        fail(ErrorKind::invalid, "give a process group above 1, and a marker of one line");
    }
    state_->file->add_processes(group, marker);
}

std::shared_ptr<const liveness::File> Access::file(
    const std::shared_ptr<const LivenessFile>& given) {
    return given ? given->state_->file : nullptr;
}

bool any_process_may_have(std::string_view marker) {
    return liveness::may_be_in_an_environment(marker);
}

void release_dead_hold(Client& client, std::string_view name, Token token) {
    release_dead_holds(client, {{std::string{name}, token}});
}

void release_dead_holds(Client& client, const std::vector<std::pair<std::string, Token>>& holds) {
    for (const auto& hold : holds) check_name(hold.first);
    throw_first(Access::core(client)->await_all(
        holds, [](const auto& hold, Engine& engine, auto on_done, Instant at) {
            engine.change(hold.first, release_by_token(hold.second), store::Durability::relaxed,
                          on_done, at);
        }));
}

}  // namespace caslock

// What Client and Session have besides the verbs.
#include "api/access.hpp"
#include "base/text.hpp"

namespace caslock {

using namespace detail;

const std::shared_ptr<Core>& Access::core(const Locker& locker) {
    if (!locker.core_) fail(ErrorKind::invalid, "this Client or Session was moved from");
    return locker.core_;
}

OwnerId Session::id() const noexcept {
    const auto& owner = Access::owner(*this);
    return owner ? owner->id() : 0;
}

std::size_t Session::hold_count(std::string_view name) const {
    if (Access::core(*this)->forked()) return 0;
    const auto ownership = Access::owner(*this)->find(name);
    return ownership ? ownership->entries() : 0;
}

Client::Client(std::string_view url, ClientOptions options)
    : Locker{Core::make(url, std::move(options)), nullptr} {}

Client& Client::operator=(Client&& other) noexcept {
    if (this == &other) return *this;
    close();
    Locker::operator=(std::move(other));
    return *this;
}

Client::~Client() { close(); }

Session Client::session() { return {Access::core(*this), std::make_shared<Owner>()}; }

std::string Client::database() const { return Access::core(*this)->runtime.store().describe(); }

bool Client::idle() const {
    const auto& core = Access::core(*this);
    bool idle = true;
    if (!core->forked())
        core->runtime.post([&](Engine& engine, Instant /*at*/) { idle = engine.idle(); });
    return idle;
}

void Client::close() noexcept {
    // A copy, since a callback may destroy this Client.
    if (const auto core = Access::core_if_any(*this)) core->close();
}

}  // namespace caslock

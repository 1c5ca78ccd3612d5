#include "site.hpp"

namespace caslock::faults {

Site::Site(test::Backend backend) : backend_{std::move(backend)} {
    if (!backend_.is_server()) return;
    server_.emplace(backend_.name);
    for (std::size_t worker = 0; worker < worker_count; ++worker) proxies_.emplace_back(url());
}

std::string Site::url() const { return server_ ? server_->url() : "sqlite:" + dir_ / "locks.db"; }

std::vector<std::string> Site::proxy_urls() const {
    std::vector<std::string> urls;
    for (const auto& proxy : proxies_) urls.push_back(proxy.url());
    return urls;
}

std::vector<std::string> Site::servers() const {
    if (backend_.name == "pgbouncer") return {"pgbouncer", "postgresql"};
    return {backend_.name};
}

void Site::control(const std::string& action, const std::string& server) const {
    const auto folder = std::filesystem::path{server_.value().home()}.parent_path();
    const auto outcome = test::run({test::source_path("tools/servers"), action, folder, server}, {},
                                   5 * test::patience);
    if (outcome.status != 0) throw std::runtime_error{outcome.err};
}

}  // namespace caslock::faults

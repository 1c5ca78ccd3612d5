#include "site.hpp"

#include "support/url.hpp"

namespace caslock::faults {

Site::Site(test::Backend backend) : backend_{std::move(backend)} {
    if (!backend_.cluster.empty()) {
        cluster_.emplace(backend_.cluster);
    } else if (!backend_.server.empty()) {
        server_.emplace(backend_.server);
    } else {
        shared_.emplace(backend_);
    }
    for (std::size_t worker = 0; has_server() && worker < worker_count; ++worker) {
        for (const auto& host : hosts_of(worker)) proxies_.at(worker).emplace_back(host);
    }
}

std::string Site::url() const {
    if (shared_) return shared_->url();
    return cluster_ ? cluster_->url() : backend_.in_dialect(server_.value().url());
}

std::string Site::table() const { return shared_ ? shared_->table() : ClientOptions{}.table; }

std::vector<std::string> Site::hosts_of(std::size_t worker) const {
    auto hosts = test::split_hosts(url());
    const auto first = hosts.begin() + static_cast<std::ptrdiff_t>(worker % hosts.size());
    std::rotate(hosts.begin(), first, hosts.end());
    return hosts;
}

std::vector<std::string> Site::proxy_urls() const {
    std::vector<std::string> urls;
    for (const auto& own : proxies_) {
        std::vector<std::string> hosts;
        hosts.reserve(own.size());
        for (const auto& proxy : own) hosts.push_back(proxy.url());
        if (!hosts.empty()) urls.push_back(test::joined_hosts(hosts));
    }
    return urls;
}

std::vector<std::string> Site::sql_urls() const {
    std::vector<std::string> urls;
    for (std::size_t worker = 0; is_cluster() && worker < worker_count; ++worker) {
        urls.push_back(test::joined_hosts(hosts_of(worker)));
        if (backend_.engine == test::Engine::postgresql) {
            urls.back() += "?target_session_attrs=read-write";
        }
    }
    return urls;
}

std::size_t Site::server_count() const {
    if (cluster_) return test::Cluster::size;
    return !server_ ? 0 : backend_.server == "pgbouncer" ? 2 : 1;
}

void Site::control(const std::string& action, std::size_t server) const {
    if (cluster_) return cluster_->control(action, server);
    const auto folder = std::filesystem::path{server_.value().home()}.parent_path();
    const auto name = server == 0 ? backend_.server : "postgresql";
    const auto outcome = test::run({test::source_path("tools/servers"), action, folder, name}, {},
                                   5 * test::patience);
    if (outcome.status != 0) throw std::runtime_error{outcome.err};
}

}  // namespace caslock::faults

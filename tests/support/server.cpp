#include "support/server.hpp"

#include "support/process.hpp"

#include <cstdio>

namespace caslock::test {

Server::Server(std::string name, std::vector<std::string> options)
    : name_{std::move(name)}, options_{std::move(options)} {
    start();
}

Server::Server(const Server& primary, std::vector<std::string> options)
    : name_{primary.name_}, options_{std::move(options)} {
    control({"standby", primary.dir_.path()});
    start();
}

Server::~Server() {
    try {
        control({"stop"});
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
    }
}

void Server::start() {
    Command words{"start", name_, "--"};
    words.insert(words.end(), options_.begin(), options_.end());
    control(words);
    const auto env = read_file(home() + "/env");
    const auto first = env.find('\'') + 1;
    url_ = env.substr(first, env.find('\'', first) - first);
}

void Server::control(std::vector<std::string> words) {
    words.insert(words.begin() + 1, dir_.path());
    words.insert(words.begin(), source_path("tools/servers"));
    const auto outcome = run(words, {}, 5 * patience);
    if (outcome.status != 0) throw std::runtime_error{outcome.err};
}

}  // namespace caslock::test

#include "commands/crash.hpp"

#include "commands/database.hpp"
#include "output/console.hpp"
#include "output/errors.hpp"
#include "supervisor/ancestors.hpp"

#include <fcntl.h>

namespace caslock::cli {
namespace {

void warn_of_no_proof(const Error& error) {
    print_error(std::string{"--reclaim is off, so the lease decides: "} + error.what());
}

}  // namespace

void release_for_dead_run(const Arguments& arguments, const std::string& url,
                          const std::vector<Token>& tokens) {
    reserve_standard_descriptors();
    Client client{url, client_options(arguments.database, url)};
    std::vector<std::pair<std::string, Token>> holds(tokens.size());
    for (std::size_t i = 0; i < tokens.size(); ++i) holds[i] = {arguments.names.at(i), tokens[i]};
    release_dead_holds(client, holds);
    if (arguments.record) Admin{client}.record_crash(arguments.names.front(), tokens.front());
}

DeathProof::DeathProof(bool wanted) {
    try {
        if (wanted) file_ = std::make_shared<LivenessFile>();
        if (file_) checked(fcntl(file_->descriptor(), F_SETFD, 0), "pass on the liveness file");
    } catch (const Error& error) {
        warn_of_no_proof(error);
    }
}

std::shared_ptr<const LivenessFile> DeathProof::covering(const Job& job) const {
    try {
        if (file_) file_->add_processes(job.group(), run_marker(job.run_id()));
        return file_;
    } catch (const Error& error) {
        warn_of_no_proof(error);
        return nullptr;
    }
}

}  // namespace caslock::cli

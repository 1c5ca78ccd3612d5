// What `run` arranges for its own crash.
#pragma once

#include "options/arguments.hpp"
#include "supervisor/job.hpp"

#include <caslock/reclaim.hpp>

namespace caslock::cli {

/// For the guard: releases the locks of a `run` that was killed, once its command has ended.
void release_for_dead_run(const Arguments& arguments, const std::string& url,
                          const std::vector<Token>& tokens);

/// --reclaim: the proof that lets the next `run` take over if the guard has died too.
class DeathProof {
public:
    /// Comes before the command is forked, which inherits it.
    explicit DeathProof(bool wanted);

    /// The file, for these processes. Null, after a warning, if there can be none.
    [[nodiscard]] std::shared_ptr<const LivenessFile> covering(const Job& job) const;

private:
    std::shared_ptr<const LivenessFile> file_;
};

}  // namespace caslock::cli

// The kernel's proof that a holder has ended.
//
// A holder keeps a lock on a file, which only the end of its last process takes off. The file says
// which inode of which boot it is, so no copy can stand in for it.
#pragma once

#include "liveness/folder.hpp"

#include <sys/types.h>

#include <string_view>

namespace caslock::liveness {

/// Whether a process that this user may inspect has `marker` in its environment. True in any doubt.
bool may_be_in_an_environment(std::string_view marker);

/// The first line of this file. Empty if the kernel does not tell.
std::string identity_line(const Descriptor& file);
/// Any later line: further processes that must have ended. Empty likewise.
std::string processes_line(pid_t group, std::string_view marker);
/// A later line of a stand-in: the removed file, which must be unlocked too. Empty likewise.
std::string original_line(const Descriptor& original);

/// Locks a file for as long as it is open or mapped in any process.
bool lock_file(const Descriptor& file);

/// Whether all that the file stands for has ended. False in any doubt.
bool proves_death(const Descriptor& folder, const std::string& path);

/// Removes the files that an earlier call found unlocked, an hour or more before `own` was written.
void remove_old_files(const Descriptor& folder, const Descriptor& own);

}  // namespace caslock::liveness

#pragma once

#include "base/thread.hpp"
#include "liveness/folder.hpp"

#include <memory>

namespace caslock::liveness {

/// Throws `refused`, with the cause in errno, unless `done`.
void require(bool done);

/// One file in the folder's "clients", locked until every process that inherits it has ended. Its
/// name is removed at the end, but not by the child of a fork. Its calls throw `refused`.
class LockedFile {
public:
    /// The file starts with its identity, and then `lines`.
    explicit LockedFile(const std::string& lines = "");
    LockedFile(const LockedFile&) = delete;
    ~LockedFile();

    [[nodiscard]] const Descriptor& descriptor() const { return file_; }
    void append(const std::string& lines) const;

    /// False once someone has removed it, after which it can get no further name.
    [[nodiscard]] bool has_own_name() const;
    /// How many names it has, its own included.
    [[nodiscard]] std::size_t names() const;
    /// Gives it a further name, unless that is taken. Returns false, with errno set, if it cannot.
    [[nodiscard]] bool link(const std::string& path) const;
    void unlink(const std::string& path) const { remove_entry(folder_, path); }

private:
    const Descriptor folder_;
    const std::string path_;
    const Descriptor file_;
    std::shared_ptr<void> mapping_;
    const detail::ForkDetector fork_detector_;
};

}  // namespace caslock::liveness

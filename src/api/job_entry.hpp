// Keeps the entry of a job up to date, for try_acquire_once().
#pragma once

#include "api/core.hpp"
#include "rules/entry.hpp"
#include "rules/mark.hpp"

namespace caslock::detail {

/// A database that fails here stops no job: the cause goes to the log.
class JobEntry {
public:
    JobEntry(std::shared_ptr<Core> core, std::string_view job, Period period);

    [[nodiscard]] const std::string& name() const { return name_; }

    /// Writes only if the entry is out of date. `seen` and `mark` are the two rows as they were
    /// just read. `first` is the first firing that can be missed, if the schedule is new.
    void note_call(const Snapshot& seen, const rules::Row& mark, Time first) const;
    void note_start(const engine::Grant& grant, const rules::Row& mark, Interval period) const;
    void note_success(Token token, const rules::Mark& mark) const;

private:
    [[nodiscard]] rules::Entry brought_up_to_date(const rules::Row& row, Time time,
                                                  const rules::Row& mark, Time first) const;
    void write(const engine::Rule& rule) const;

    std::shared_ptr<Core> core_;
    std::string name_;
    Period period_;
};

std::string entry_name(std::string_view job);
/// Such as "30 2 * * 1-5" or "every 1d from 03:30", without the zone.
std::string describe_timetable(const rules::Timetable& timetable);

}  // namespace caslock::detail

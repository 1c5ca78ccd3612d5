#include "base/random.hpp"
#include "store/backends/memory/memory_tables.hpp"

#include <caslock/testing.hpp>
#include <caslock/text.hpp>

namespace caslock {

struct MemoryDatabase::State {
    std::shared_ptr<store::MemoryTables> tables;
    std::string url;
};

MemoryDatabase::MemoryDatabase() : MemoryDatabase{"memory:" + detail::random_text(10)} {}

MemoryDatabase::MemoryDatabase(std::string url)
    : state_{new State{store::MemoryTables::at(url), std::move(url)}} {}

const std::string& MemoryDatabase::url() const noexcept { return state_->url; }

bool MemoryDatabase::force_loss(std::string_view name) const {
    check_name(name);
    return state_->tables->force_loss(name, detail::system_time());
}

void MemoryDatabase::begin_outage() const { state_->tables->set_available(false); }

void MemoryDatabase::end_outage() const { state_->tables->set_available(true); }

}  // namespace caslock

#include "base/random.hpp"
#include "store/backends/memory/memory_table.hpp"

#include <caslock/testing.hpp>
#include <caslock/text.hpp>

namespace caslock {

struct MemoryDatabase::State {
    std::shared_ptr<store::MemoryTable> table;
    std::string url;
};

MemoryDatabase::MemoryDatabase() : MemoryDatabase{"memory:" + detail::random_text(10)} {}

MemoryDatabase::MemoryDatabase(std::string url, const std::string& table)
    : state_{new State{store::memory_table(url, table), std::move(url)}} {}

const std::string& MemoryDatabase::url() const noexcept { return state_->url; }

bool MemoryDatabase::force_loss(std::string_view name) const {
    check_name(name);
    return state_->table->force_loss(
        name, std::chrono::floor<Duration>(std::chrono::system_clock::now()));
}

void MemoryDatabase::begin_outage() const { state_->table->set_available(false); }

void MemoryDatabase::end_outage() const { state_->table->set_available(true); }

}  // namespace caslock

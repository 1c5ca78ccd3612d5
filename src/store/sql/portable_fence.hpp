#pragma once

#include "store/sql/dialect.hpp"
#include "store/table_name.hpp"

namespace caslock::store {

/// The statement of Lock::fence_sql().
std::string compose_fence(const FencedGrant& grant, Capabilities capabilities, bool several_writers,
                          const Dialect& dialect, const TableName& table);

}  // namespace caslock::store

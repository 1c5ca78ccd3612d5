#pragma once

#include "engine/statement.hpp"

namespace caslock::runtime {

/// Makes the call of `store` that a statement stands for. It blocks, and never throws.
engine::Response execute(store::LockStore& store, const engine::Statement& statement);

}  // namespace caslock::runtime

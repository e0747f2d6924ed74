// Cooperative cancellation: long loops call checkpoint(), which throws once the host asks to stop.
#pragma once

namespace linreg {

struct Interrupted {};

void checkpoint();

}  // namespace linreg

// Extensions of the processor that only the operating system can report or grant.
#pragma once

namespace myna {

/// Whether this is an Arm processor with the dot-product extension.
bool has_arm_dot_product();

/// The same for the extension that multiplies matrices of bytes, i8mm.
bool has_arm_byte_matrices();

/// Asks for the use of AMX's tile registers, and says whether this process now has it.
bool enable_amx();

}  // namespace myna

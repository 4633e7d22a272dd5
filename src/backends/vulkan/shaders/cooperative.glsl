// Cooperative matrices, as Khronos defines them or, for compilers that lack those, as NVIDIA does.
// A subgroup multiplies M by K halves with K by N halves into M by N floats. Each side is 8 or 16.
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#pragma use_vulkan_memory_model

SHAPE(28) uint M = 16;
SHAPE(29) uint N = 16;
SHAPE(30) uint K = 16;
const uint SUBGROUPS = THREADS / LANES;

#ifdef MYNA_KHRONOS_MATRICES
#extension GL_KHR_cooperative_matrix : require
#define Left coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>
#define load_rows(to, array, at, stride) coopMatLoad(to, array, at, stride, 0)
#define load_columns(to, array, at, stride) coopMatLoad(to, array, at, stride, 1)
#define store_rows(from, array, at, stride) coopMatStore(from, array, at, stride, 0)
#define multiply_add coopMatMulAdd
#else
#extension GL_NV_cooperative_matrix : require
#define Left fcoopmatNV<16, gl_ScopeSubgroup, 16, 16>
#define Right Left
#define Sums fcoopmatNV<32, gl_ScopeSubgroup, 16, 16>
#define load_rows(to, array, at, stride) coopMatLoadNV(to, array, at, stride, false)
#define load_columns(to, array, at, stride) coopMatLoadNV(to, array, at, stride, true)
#define store_rows(from, array, at, stride) coopMatStoreNV(from, array, at, stride, false)
#define multiply_add coopMatMulAddNV
#endif

// A subgroup's tray is shared memory through which its sums reach its lanes: M rows of 32 floats,
// and a quad that spreads the rows over the banks.
const uint TRAY_STRIDE = 9;
const uint TRAY_QUADS = M * TRAY_STRIDE;

#version 450
// A quantized matrix times a few lines, which each group rounds to bytes for integer dot products.
#define WHOLE_SUBGROUPS
#define INTEGERS
#include "common.glsl"
#include "streamed.glsl"

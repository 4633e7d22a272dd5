#version 450
// Any matrix times a few lines, in 32-bit floats.
#include "common.glsl"
#include "streamed.glsl"

// Products of 8-bit integers. A unit of a line is 32 signed bytes and four factors: its scale, and
// the sums of the values of its first half, of its second half, and of both.
#extension GL_EXT_spirv_intrinsics : require

// OpSDot of packed bytes, spelled out since older compilers do not know its GLSL extension.
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019],
                  id = 4450) int signed_dot(int a, int b, spirv_literal int format);

int dot_bytes(uint a, uint b) { return signed_dot(int(a), int(b), 0); }

int dot_bytes(uvec4 a, uvec4 b, int sum) {
  [[unroll]] for (uint i = 0; i < 4; ++i) sum += dot_bytes(a[i], b[i]);
  return sum;
}

// Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
uint rounded_bytes(vec4 values, float inverse) {
  const uvec4 bits = floatBitsToUint(fma(values, vec4(inverse), vec4(12582912)));
  return bits.x & 255 | (bits.y & 255) << 8 | (bits.z & 255) << 16 | bits.w << 24;
}

// Four neighbouring lanes call this together, each with eight values of a unit. The first of them
// gets the factors.
uvec2 quantize_octet(vec4 low, vec4 high, out vec4 factors) {
  float largest = largest_of(max(abs(low), abs(high)));
  largest = max(largest, subgroupShuffleXor(largest, 1));
  largest = max(largest, subgroupShuffleXor(largest, 2));
  const float scale = max(largest, 1e-30) / 127, inverse = 1 / scale;
  const uvec2 bytes = uvec2(rounded_bytes(low, inverse), rounded_bytes(high, inverse));
  float sum = scale * float(dot_bytes(bytes.x, 0x01010101u) + dot_bytes(bytes.y, 0x01010101u));
  sum += subgroupShuffleXor(sum, 1);
  const float other = subgroupShuffleXor(sum, 2);
  factors = vec4(scale, sum, other, sum + other);
  return bytes;
}

// A unit of weights as signed bytes, with a scale and an offset for each half.
struct ByteUnit {
  uvec4 early, late;
  vec4 factors;
};

ByteUnit decode_bytes(Unit got, uint unit) {
  uint levels[8];
  [[unroll]] for (uint i = 0; i < 8; ++i) {
    levels[i] = codes_of(got, i);
    if (HAS_CODEBOOK) {
      const uvec4 at = uvec4(levels[i]) >> uvec4(0, 8, 16, 24) & 15u;
      levels[i] = codebook_bytes[at.x] | codebook_bytes[at.y] << 8 | codebook_bytes[at.z] << 16 |
                  codebook_bytes[at.w] << 24;
    } else if (CODE_BITS == 8) {
      levels[i] ^= 0x80808080u;
    }
  }
  const vec2 early = factors_of(got, unit, 0);
  vec4 factors = vec4(early, GROUP_VALUES == 16 ? factors_of(got, unit, 1) : early);
  const int zero = HAS_CODEBOOK ? 0 : int(ZERO_POINT) - (CODE_BITS == 8 ? 128 : 0);
  if (zero != 0) factors.yw += float(zero) * factors.xz;
  return ByteUnit(uvec4(levels[0], levels[1], levels[2], levels[3]),
                  uvec4(levels[4], levels[5], levels[6], levels[7]), factors);
}

float add_unit(ByteUnit weights, ByteUnit line, float sum) {
  const vec4 w = weights.factors, x = line.factors;
  const int early = dot_bytes(weights.early, line.early, 0);
  if (GROUP_VALUES == 32) {
    const float whole = float(dot_bytes(weights.late, line.late, early));
    return fma(whole, w.x * x.x, fma(-w.y, x.w, sum));
  }
  const float late = float(dot_bytes(weights.late, line.late, 0));
  return fma(fma(float(early), w.x, late * w.z), x.x, fma(-w.y, x.y, fma(-w.w, x.z, sum)));
}

// Ranks RANKED values among the threads of a group. The shader defines that number.
const uint RANKED_QUADS = (RANKED + 3) / 4;

shared uvec4 orders[RANKED_QUADS];

// Every thread calls this, and then meets a barrier.
void share_orders(uint64_t values, uint line) {
  for (uint quad = THREAD; quad < RANKED_QUADS; quad += THREADS) {
    const uvec4 bits = floatBitsToUint(load_quad(values, RANKED, line, quad));
    uvec4 four;
    [[unroll]] for (uint i = 0; i < 4; ++i) four[i] = 4 * quad + i < RANKED ? order_of(bits[i]) : 0;
    orders[quad] = four;
  }
}

// How many values beat this one. Of equal ones the earlier wins.
uint rank_of(uint index) {
  const uint own = orders[index / 4][index % 4];
  uvec4 beaten = uvec4(0);
  [[unroll]] for (uint quad = 0; quad < RANKED_QUADS; ++quad) {
    const uvec4 is_earlier = uvec4(lessThan(4 * quad + uvec4(0, 1, 2, 3), uvec4(index)));
    beaten += uvec4(greaterThan(orders[quad] + is_earlier, uvec4(own)));
  }
  return beaten.x + beaten.y + beaten.z + beaten.w;
}

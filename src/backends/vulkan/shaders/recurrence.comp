#version 450
// The selective scan and the delta rule. Each value of a head has a column of state, which eight
// threads keep in registers through all of a sequence's tokens. The slot is [heads, size, state].
#include "common.glsl"
#include "batch.glsl"

SHAPE(1) bool IS_DELTA_RULE = false;
SHAPE(2) uint HEADS = 1;
SHAPE(3) uint SIZE = 1;
SHAPE(4) uint STATE = 1;
SHAPE(5) uint KEY_HEADS = 1;
SHAPE(6) uint RATES = 1;
SHAPE(7) uint SLOT_BYTES = 0;
SHAPE(8) uint PIECE_SLOTS = 0;

// In a scan the keys are b, the queries c, the gains the steps, and the decays the constant a.
#define RESULT Floats(buffers[2])
#define VALUES Floats(buffers[3])
#define KEYS Floats(buffers[4])
#define QUERIES Floats(buffers[5])
#define GAINS Floats(buffers[6])
#define DECAYS Floats(buffers[7])

const uint LANES = 8;
const uint COLUMNS = HEADS * SIZE;
const uint GROUPS_FOR_SEQUENCE = (COLUMNS * LANES + THREADS - 1) / THREADS;
const uint EACH = (STATE + LANES - 1) / LANES;

#define EACH_ELEMENT \
  [[unroll]] for (uint i = 0, n = THREAD % LANES; i < EACH; ++i, n += LANES) \
    if (STATE % LANES == 0 || n < STATE)

shared float lane_sums[THREADS];
float state[EACH];

float column_sum(float own) {
  lane_sums[THREAD] = own;
  barrier();
  float sum = 0;
  [[unroll]] for (uint i = 0; i < LANES; ++i) sum += lane_sums[THREAD / LANES * LANES + i];
  barrier();
  return sum;
}

float advance(uint token, uint column) {
  const uint head = column / SIZE;
  const uint key_head = IS_DELTA_RULE ? head % KEY_HEADS : head / (HEADS / KEY_HEADS);
  const uint key = (token * KEY_HEADS + key_head) * STATE;
  const float gain = GAINS.at[token * HEADS + head];
  float value = VALUES.at[token * COLUMNS + column];
  if (IS_DELTA_RULE) {
    const float kept = exp(DECAYS.at[token * HEADS + head]);
    float recalled = 0;
    EACH_ELEMENT {
      state[i] *= kept;
      recalled = fma(state[i], KEYS.at[key + n], recalled);
    }
    value -= column_sum(recalled);
  } else {
    EACH_ELEMENT state[i] *= exp(gain * DECAYS.at[head * RATES + n % RATES]);
  }
  float result = 0;
  EACH_ELEMENT {
    state[i] = fma(gain * value, KEYS.at[key + n], state[i]);
    result = fma(state[i], QUERIES.at[key + n], result);
  }
  return column_sum(result);
}

void main() {
  const Sequence owner = sequence_at(group_index() / GROUPS_FOR_SEQUENCE);
  const uint place = (group_index() % GROUPS_FOR_SEQUENCE * THREADS + THREAD) / LANES;
  // Spare threads have to meet the barriers, so they repeat the last column and store nothing.
  const uint column = min(place, COLUMNS - 1);
  Floats slot = Floats(block_address(buffers[1], owner.slot, SLOT_BYTES, PIECE_SLOTS));
  EACH_ELEMENT state[i] = owner.position == 0 ? 0 : slot.at[column * STATE + n];
  for (uint token = owner.first_token; token < owner.first_token + owner.count; ++token) {
    const float result = advance(token, column);
    if (place == column && THREAD % LANES == 0) RESULT.at[token * COLUMNS + column] = result;
  }
  if (place != column) return;
  EACH_ELEMENT slot.at[column * STATE + n] = state[i];
}

// The batch as batch_layout.cpp writes it. Shaders with state take it as their first buffer.
struct Sequence {
  int first_token;
  int count;
  int position;
  int slot;
  int source_length;
  int page_tables;  // Where the start of each pool's table is listed, in words of the batch.
};

const int PAGE_TOKENS = 64;

int batch_word(int index) { return Ints(buffers[0]).at[index]; }

Sequence sequence_at(uint index) {
  const int at = batch_word(0) + 6 * int(index);
  return Sequence(batch_word(at), batch_word(at + 1), batch_word(at + 2), batch_word(at + 3),
                  batch_word(at + 4), batch_word(at + 5));
}

Sequence sequence_of(uint token) { return sequence_at(uint(batch_word(1 + int(token)))); }

int position_of(Sequence owner, uint token) {
  return owner.position + int(token) - owner.first_token;
}

uint page_of(Sequence owner, uint pool, int index) {
  return uint(batch_word(batch_word(owner.page_tables + int(pool)) + index));
}

uint64_t slot_of(Sequence owner, uint64_t slots, uint slot_bytes) {
  return slots + uint64_t(owner.slot) * uint64_t(slot_bytes);
}

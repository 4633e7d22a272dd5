// The batch as batch_layout.cpp writes it. Shaders with state take it as their first buffer.
struct Sequence {
  int first_token;
  int count;
  int position;
  int slot;
  int source_length;
  int page_tables;  // Where the first pool's table starts, in words of the batch.
  int table_length;
};

const int PAGE_TOKENS = 64;

int batch_word(int index) { return Ints(buffers[0]).at[index]; }

Sequence sequence_record(uint index) {
  const ivec4 a = ivec4(WordQuads(buffers[0]).at[2 * index]);
  const ivec4 b = ivec4(WordQuads(buffers[0]).at[2 * index + 1]);
  return Sequence(a.x, a.y, a.z, a.w, b.x, b.y, b.z);
}

// Each token has a copy of its sequence's record. The last word of any record counts the tokens.
Sequence sequence_of(uint token) { return sequence_record(token); }
Sequence sequence_at(uint index) { return sequence_record(uint(batch_word(7)) + index); }

int position_of(Sequence owner, uint token) {
  return owner.position + int(token) - owner.first_token;
}

uint page_of(Sequence owner, uint pool, int index) {
  return uint(batch_word(owner.page_tables + int(pool) * owner.table_length + index));
}

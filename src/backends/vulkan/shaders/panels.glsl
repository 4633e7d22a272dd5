// How the products of many lines divide their work: a group takes a panel of rows of one expert,
// and every so many blocks of that expert's lines.
#include "product.glsl"

SHAPE(5) uint PANEL_ROWS = 128;
SHAPE(6) uint BLOCK_LINES = 64;
const uint PANELS = (ROWS + PANEL_ROWS - 1) / PANEL_ROWS;
#define BLOCKS_AT_ONCE counts[1]

uint own_block() { return group_index() % BLOCKS_AT_ONCE; }
uint own_first_row() { return group_index() / BLOCKS_AT_ONCE % PANELS * PANEL_ROWS; }
uint own_expert() { return group_index() / BLOCKS_AT_ONCE / PANELS; }

// The routes are the lists of list_routes.comp.
uint own_line_count() {
  return EXPERTS == 0 ? LINE_COUNT : Words(ROUTES).at[own_expert() * (LINE_COUNT + 1)];
}

uint own_line(uint index) {
  return EXPERTS == 0 ? index : Words(ROUTES).at[own_expert() * (LINE_COUNT + 1) + 1 + index];
}

// The four rows of a quad lie 16 apart in shared memory, so that neighbours read side by side.
uint place_of_row(uint row) { return row / 64 * 64 + row % 4 * 16 + row % 64 / 4; }

void multiply_block(uint first, uint line_count);

void multiply_own_blocks() {
  prepare_codebook();
  const uint line_count = own_line_count();
  for (uint first = own_block() * BLOCK_LINES; first < line_count;
       first += BLOCKS_AT_ONCE * BLOCK_LINES) {
    multiply_block(first, line_count);
  }
}

// Rows beyond the matrix repeat its last tile; their results are dropped.
uint64_t panel_tile(uint row) {
  return tile_address(STACK, own_expert(), min((own_first_row() + row) / TILE_ROWS, TILES - 1));
}

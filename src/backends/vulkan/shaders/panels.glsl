// How the products of many lines divide their work: a group takes a panel of rows of one expert,
// and every so many blocks of that expert's lines.
#include "product.glsl"

const uint PANEL_ROWS = 128;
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

// Rows beyond the matrix repeat its last tile; their results are dropped.
uint64_t panel_tile(uint row) {
  return tile_address(STACK, own_expert(), min((own_first_row() + row) / TILE_ROWS, TILES - 1));
}

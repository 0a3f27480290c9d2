#version 450
// Transposes an H x W matrix through shared memory, so that both reads and writes are along rows.
layout(local_size_x = TILE, local_size_y = ROWS) in;
layout(binding = 0) readonly buffer Matrix { float matrix[]; };
layout(binding = 1) writeonly buffer Transposed { float transposed[]; };

// With padding, a column is spread over the banks of shared memory.
shared float tile[TILE][TILE + PADDING];

void main() {
  const uvec2 corner = gl_WorkGroupID.xy * TILE;
  const uint x = gl_LocalInvocationID.x;
  for (uint y = gl_LocalInvocationID.y; y < TILE; y += ROWS) {
    if (corner.y + y < H && corner.x + x < W) tile[y][x] = matrix[(corner.y + y) * W + corner.x + x];
  }
  barrier();
  for (uint y = gl_LocalInvocationID.y; y < TILE; y += ROWS) {
    if (corner.x + y < W && corner.y + x < H) transposed[(corner.x + y) * H + corner.y + x] = tile[x][y];
  }
}

#version 450
// matmul
layout(local_size_x = 8) in;
layout(push_constant) uniform Dispatch { uint first_item; uint pass; };
layout(binding = 0) restrict readonly buffer Binding0 { vec2 data_3[]; };
layout(binding = 1) restrict readonly buffer Binding1 { vec2 weight_4[]; };
layout(binding = 2) restrict buffer Binding2 { vec2 out_5[]; };
layout(binding = 3) restrict readonly buffer Binding3 { vec2 bias_6[]; };
shared vec2 a_block_14[6];
shared vec2 parts_36[8];

void main() {
  uint item_0 = first_item + gl_WorkGroupID.x;
  uint slot_1 = gl_LocalInvocationID.x;
  uint pass_2 = pass;
  uint first_row_7 = ((item_0 / 2u) % 2u) * 2u;
  uint first_column_8 = (item_0 % 2u) * 4u;
  uint row_9 = (slot_1 / 4u) % 2u;
  uint column_10 = slot_1 % 2u;
  uint part_11 = (slot_1 / 2u) % 2u;
  uint panel_12 = first_row_7 * 10u;
  uint last_13 = 2u - first_row_7;
  uint a0_from_15 = panel_12 + ((min((slot_1 < 4u) ? (slot_1 / 2u) : 0u, last_13)) * 10u);
  uint a0_k_16 = (slot_1 % 2u) * 2u;
  uint a0_to_17 = (((slot_1 < 4u) ? (slot_1 / 2u) : 0u) * 6u) + ((slot_1 % 2u) * 2u);
  vec2 a0_held_18;
  a0_held_18 = vec2(0.0);
  uint a_line0_19 = row_9 * 6u;
  uint b_line0_20 = first_column_8 + (column_10 * 2u);
  vec2 sum0_0_21;
  sum0_0_21 = vec2(0.0);
  for (uint k_22 = 0u; k_22 < 8u; k_22 += 4u) {
    a0_held_18 = data_3[(a0_from_15 / 2u) + ((k_22 / 2u) + (a0_k_16 / 2u))];
    if (slot_1 < 4u) {
      a_block_14[a0_to_17 / 2u] = a0_held_18;
    }
    barrier();
    vec2 a0_23 = a_block_14[(a_line0_19 / 2u) + part_11];
    vec2 b0_24 = weight_4[(b_line0_20 / 2u) + ((k_22 + (part_11 * 2u)) * 4u)];
    vec2 b0_25 = weight_4[((b_line0_20 / 2u) + ((k_22 + (part_11 * 2u)) * 4u)) + 4u];
    vec2 w0_26 = vec2(b0_24.x, b0_24.y);
    sum0_0_21 = fma(vec2(a0_23.x), w0_26, sum0_0_21);
    vec2 w0_27 = vec2(b0_25.x, b0_25.y);
    sum0_0_21 = fma(vec2(a0_23.y), w0_27, sum0_0_21);
    barrier();
  }
  vec2 clamped_28 = data_3[(a0_from_15 / 2u) + ((min(a0_k_16 + 8u, 8u)) / 2u)];
  a0_held_18 = ((a0_k_16 + 8u) < 10u) ? clamped_28 : vec2(0.0);
  if (slot_1 < 4u) {
    a_block_14[a0_to_17 / 2u] = a0_held_18;
  }
  barrier();
  vec2 a0_29 = a_block_14[(a_line0_19 / 2u) + part_11];
  vec2 clamped_30 = weight_4[(b_line0_20 / 2u) + ((min((part_11 * 2u) + 8u, 9u)) * 4u)];
  precise vec2 b0_31 = (((part_11 * 2u) + 8u) < 10u) ? clamped_30 : vec2(0.0);
  vec2 clamped_32 = weight_4[(b_line0_20 / 2u) + ((min((part_11 * 2u) + 9u, 9u)) * 4u)];
  precise vec2 b0_33 = (((part_11 * 2u) + 9u) < 10u) ? clamped_32 : vec2(0.0);
  vec2 w0_34 = vec2(b0_31.x, b0_31.y);
  sum0_0_21 = fma(vec2(a0_29.x), w0_34, sum0_0_21);
  vec2 w0_35 = vec2(b0_33.x, b0_33.y);
  sum0_0_21 = fma(vec2(a0_29.y), w0_35, sum0_0_21);
  barrier();
  if (0u < part_11) {
    parts_36[slot_1] = sum0_0_21;
  }
  barrier();
  if (part_11 < 1u) {
    sum0_0_21 = sum0_0_21 + parts_36[slot_1 + 2u];
  }
  if (part_11 < 1u) {
    if ((first_row_7 + row_9) < 3u) {
      uint row_start_37 = (first_row_7 + row_9) * 8u;
      vec2 sums_38 = sum0_0_21;
      vec2 run_39 = bias_6[(first_column_8 / 2u) + column_10];
      precise vec2 result_40 = sums_38 + vec2(run_39.x, run_39.y);
      sum0_0_21 = mix(result_40, vec2(0.0), lessThan(result_40, vec2(0.0)));
      out_5[(row_start_37 / 2u) + ((first_column_8 / 2u) + column_10)] = sum0_0_21;
    }
  }
}

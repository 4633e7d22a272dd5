// Sums and maxima over a whole group, for any size of subgroup. Every thread gets the result.
#extension GL_KHR_shader_subgroup_arithmetic : require

shared float subgroup_results[THREADS];

float combine_group(float value, bool is_sum) {
  value = is_sum ? subgroupAdd(value) : subgroupMax(value);
  if (subgroupElect()) subgroup_results[gl_SubgroupID] = value;
  barrier();
  value = subgroup_results[0];
  for (uint i = 1; i < gl_NumSubgroups; ++i) {
    value = is_sum ? value + subgroup_results[i] : max(value, subgroup_results[i]);
  }
  barrier();
  return value;
}

float group_sum(float value) { return combine_group(value, true); }
float group_max(float value) { return combine_group(value, false); }

def near($a; $b): $a == $b or ($a != null and $b != null and ($a - $b | fabs) <= 0.01);
def first_finding: {
    "periodic-stalls": "stalls",
    "low-steady": "low-utilization",
    "startup-dominated": "slow-start",
    "idle-holding-memory": "idle-holding-memory",
    "memory-growth": "memory-growth"
}[.];

([.got.gpus, .want.gpus] | transpose | all(.[0] as $got | .[1] as $want
    | $got.samples == $want.samples and $got.name == $want.name and $got.index == $want.index
      and near($got.util_mean; $want.util_mean)
      and near($got.power_mean_w; $want.power_mean_w)
      and near($got.memory_used_max_mib; $want.mem_used_max_mib)))
and (.want.damaged_lines == null or .want.damaged_lines == .got.skipped_lines)
and (.want.pattern == "unclear" or .got.findings[0].id == (.want.pattern | first_finding))

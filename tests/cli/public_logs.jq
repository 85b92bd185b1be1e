def near($a; $b): $a == $b or ($a != null and $b != null and ($a - $b | fabs) <= 0.01);
def first_finding: {
    "periodic-stalls": "stalls",
    "low-steady": "low-utilization",
    "startup-dominated": "slow-start",
    "idle-holding-memory": "idle-holding-memory",
    "memory-growth": "memory-growth"
}[.];
def fits($pattern):
    if $pattern == "unclear" then true
    elif $pattern == "snapshot" then all(.[]; .severity == "info")
    elif $pattern == "some-gpus-unused" then any(.[]; .id == "unused-gpus")
    else .[0].id == ($pattern | first_finding) end;

([.got.gpus, (.want.gpus | sort_by(.index))] | transpose | all(.[0] as $got | .[1] as $want
    | $got.samples == $want.samples and $got.name == $want.name and $got.index == $want.index
      and $got.uuid == $want.uuid and ($want.bus_id // $got.pci_bus_id) == $got.pci_bus_id
      and near($got.util_mean; $want.util_mean)
      and near($got.power_mean_w; $want.power_mean_w)
      and near($got.memory_used_max_mib; $want.mem_used_max_mib)))
and (.want.damaged_lines == null or .want.damaged_lines == .got.skipped_lines)
and (.want.driver_version // .got.driver_version) == .got.driver_version
and (.want.pattern as $pattern | .got.findings | fits($pattern))

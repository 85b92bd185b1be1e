"""Prints made-up metrics for promtool. Each scene has a day of its own, counted from argv[1].

A busy GPU draws 100 W and 3 W for each percent. Times are hours from the start of the day.
"""

import json
import random
import sys

ORIGIN_S = int(sys.argv[1])
SERIES = {}
day = 0


def put(name, labels, value, spans, every=60, phase=0.5):
    """`value` is a number, or a function of the hour."""
    text = ",".join(
        f"{key}={json.dumps(labels[key], ensure_ascii=False)}" for key in sorted(labels)
    )
    points = SERIES.setdefault(f"{name}{{{text}}}", [])
    for start, end in spans:
        for at in range(round(start * 3600 + every * phase), round(end * 3600), every):
            points.append(
                (
                    ORIGIN_S + day * 86400 + at,
                    value(at / 3600) if callable(value) else value,
                )
            )


def place(host, index, spelling="Hostname", **labels):
    names = {
        "gpu": str(index),
        "UUID": f"GPU-{host}-{index}",
        "instance": f"{host}:9400",
        "job": "dcgm",
    }
    return {**names, **({spelling: host} if spelling else {}), **labels}


def gpu(labels, util, spans, mib=30000, **pace):
    put("DCGM_FI_DEV_GPU_UTIL", labels, util, spans, **pace)
    put("DCGM_FI_DEV_FB_USED", labels, mib, spans, **pace)
    watts = (lambda h: 100 + 3 * util(h)) if callable(util) else 100 + 3 * util
    put("DCGM_FI_DEV_POWER_USAGE", labels, watts, spans, **pace)


def served(host, job, user, gpus, shares, spans, clock, **more):
    """`clock` gives the hours that the counters hold at an hour. Each GPU draws 200 W."""
    labels = {
        "Hostname": host,
        "instance": f"{host}:9401",
        "job": "gpuwhy",
        "hpc_job": job,
        "user": user,
        **more,
    }
    for cause, share in shares.items():
        rate = 3600 * len(gpus) * share
        put(
            "gpuwhy_job_gpu_seconds_total",
            {**labels, "cause": cause},
            lambda h, r=rate: r * clock(h),
            spans,
            phase=1,
        )
    put(
        "gpuwhy_job_energy_joules_total",
        labels,
        lambda h: 720000 * len(gpus) * clock(h),
        spans,
        phase=1,
    )
    for index in gpus:
        own = {**labels, "gpu": str(index), "UUID": f"GPU-{host}-{index}"}
        put("gpuwhy_job_gpu_info", own, 1, spans, phase=1)
        put("DCGM_FI_DEV_GPU_UTIL", own, 100 * shares.get("working", 0), spans, phase=1)


# One of each symptom, under three spellings of the host and three intervals.
for index in range(2):
    gpu(place("a", index, hpc_job="101"), 0, [(0, 6)])
    gpu(place("a", index), 0, [(6, 10)], mib=0)
    gpu(place("b", index, "hostname", hpc_job="102"), 25, [(1, 5)], every=15)
    gpu(place("c", index, None, hpc_job="102"), 25, [(1, 5)], every=300)
    gpu(
        place("d", index, hpc_job="103"),
        0 if index else 100,
        [(2.25, 7.25)],
        mib=0 if index else 9000,
    )
gpu(place("e", 0, hpc_job="104"), 0, [(0, 4)], mib=0)
gpu(
    place("e", 1, hpc_job="105"),
    lambda h: 100 * (h > 3),
    [(0, 8)],
    mib=lambda h: 9000 * (h > 3),
)
gpu(place("e", 2, hpc_job="106"), lambda h: 100 * (h < 6), [(0, 8)])
gpu(place("e", 3, hpc_job="107"), 95, [(0, 10)])
gpu(place("e", 4, hpc_job="108"), 100, [(0, 2)])
put("DCGM_FI_PROF_SM_ACTIVE", place("e", 4, hpc_job="108"), 0.1, [(0, 2)])

day = 1  # Holes, replicas, shared GPUs, a changed interval and address, and an id used twice.
gpu(place("a", 0, hpc_job="201"), 0, [(0, 2), (5, 7), (7.05, 8.05)])
gpu(place("b", 0, hpc_job="202", replica="0"), 0, [(0.5, 4.5)])
gpu(place("b", 0, hpc_job="202", replica="1"), 0, [(0.5, 2), (3, 4.5)], phase=0.1)
gpu(place("b", 0, job="unlabelled"), 0, [(0.5, 4.5)], every=30)
gpu(place("c", 0, hpc_job="203"), 0, [(0, 6)])
gpu(place("c", 0, hpc_job="204"), 0, [(4, 6)])
gpu(place("d", 0, hpc_job="205"), 0, [(0, 3)], every=15)
gpu(place("d", 0, hpc_job="205"), 0, [(3, 7)], every=60)
gpu(place("e", 0, hpc_job="206"), 0, [(0, 1.5)])
gpu(place("e", 0), 0, [(1.5, 6)], mib=0)
gpu(place("e", 0, hpc_job="206"), 90, [(6, 8)])
gpu(place("f", 0, hpc_job="207"), 0, [(0, 2.02)])
gpu(place("f", 0, hpc_job="207", instance="10.0.0.2:9400"), 0, [(2.02, 3.52)])

day = 2  # Kubernetes, MIG, and no job label.
gpu(place("k", 0, pod="train-0", namespace="vision"), 0, [(0, 5)])
exporter = {"pod": "nvidia-dcgm-exporter-x7", "namespace": "gpu-operator"}
gpu(
    place("l", 0, exported_pod="bert-0", exported_namespace="nlp", **exporter),
    20,
    [(0, 5)],
)
gpu(place("l", 1, **exporter), 0, [(0, 5)], mib=0)
for instance, profile, job, active in (
    ("1", "3g.20gb", "301", 0),
    ("2", "1g.5gb", "302", 0.9),
):
    labels = place("m", 0, GPU_I_ID=instance, GPU_I_PROFILE=profile, hpc_job=job)
    put("DCGM_FI_PROF_GR_ENGINE_ACTIVE", labels, active, [(0, 7)])
    put("DCGM_FI_DEV_FB_USED", labels, 4000, [(0, 7)])
    put("DCGM_FI_DEV_POWER_USAGE", labels, 140, [(0, 7)])
gpu(place("n", 0), 0, [(0, 10)], mib=lambda h: 20000 * (2.05 < h < 4.55))
gpu(place("n", 1), 0, [(0, 10)], mib=0)

day = 3  # serve's counters. They are scraped on the minute, the last time at the job's end.
END = 0.001
half = {"working": 0.5, "input-io": 0.5}
served(
    "a",
    "401",
    "ann",
    [0, 1],
    {"working": 0.25, "input-cpu": 0.75},
    [(1, 5 + END)],
    lambda h: h - 1,
)
served(
    "a",
    "401",
    "ann",
    [0, 1],
    {"working": 0.25, "input-cpu": 0.75},
    [(1, 5 + END)],
    lambda h: h - 1,
    replica="1",
)
served(
    "b", "402", "bob", [0], half, [(0, 8 + END)], lambda h: h if h < 0.52 else h - 0.52
)  # a reset
served(
    "c", "403", "ann", [0], half, [(0, 2 + END), (4, 6 + END)], lambda h: h
)  # a hole
served(
    "d", "404", "cy", [0], half, [(-2, 2 + END)], lambda h: h + 2
)  # begun before the day
served(
    "e", "405", "cy", [0], half, [(7, 8 + END)], lambda h: h + 500
)  # first scraped late
served("f", "406", "cy", [0], half, [(0, 1 + END)], lambda h: h)  # an id used twice
served("f", "406", "cy", [0], half, [(5, 8 + END)], lambda h: h - 5)
served("g", "407", "cy", [0], {"unmeasured": 1}, [(0, 3 + END)], lambda h: h)
put(
    "gpuwhy_finding",
    {"hpc_job": "401", "id": "memory-growth", "severity": "warning"},
    1,
    [(2, 5)],
)
# dcgm-exporter sees some of the same GPUs, and one more.
for index in range(2):
    gpu(
        place("a", index, Hostname="a.example.org", hpc_job="401"),
        25,
        [(1, 5)],
        every=30,
    )
gpu(place("c", 0), 50, [(0, 6)])
gpu(place("h", 0, hpc_job="408"), 0, [(0, 2.5)])

day = 4  # What coarse scrapes can and cannot show, and names that must stay text.
rng = random.Random(1)
for job, duty in (("501", 0.35), ("502", 0.8)):
    readings = [100 * (rng.random() < duty) for _ in range(600)]
    gpu(
        place("a", int(job) - 500, hpc_job=job),
        lambda h, r=readings: r[int(h * 60)],
        [(0, 10)],
    )
gpu(
    place("b", 0, hpc_job="503"),
    lambda h: 100 * (h % 1 < 0.3 or h % 1 > 0.7),
    [(0, 8)],
    every=30,
)
gpu(place("b", 1, hpc_job="504"), 0, [(0, 5 / 60)])
gpu(place("<i>c</i>", 0, hpc_job='5"} or {a=~".*\\|<script>'), 0, [(0, 1)])

day = 5  # A long job. Its nodes are clones, with one UUID.
for host in "abcdefgh":
    labels = place(host, 0, UUID="GPU-0", hpc_job="601")
    put("DCGM_FI_DEV_GPU_UTIL", labels, lambda h: 100 * (h < 8), [(0, 16)], every=2)

day = 7  # Few labels, namesakes, and readings at a job's edges.
UTIL = "DCGM_FI_DEV_GPU_UTIL"
for index, util in enumerate((100, 10, 0, lambda h: 100 * (0.4 < h % 1 < 0.55))):
    put(UTIL, {"device": f"nvidia{index}", "instance": "a:9400"}, util, [(0, 2)])
gpu(place("b", 0, hpc_job="701", cluster="x"), 100, [(0, 1)])
gpu(place("c", 0, hpc_job="701", cluster="y"), 0, [(0, 0.5)])
gpu(place("d", 0, pod="dcgm-test", namespace="one", container="main"), 0, [(0, 1)])
gpu(place("d", 1, pod="dcgm-test", namespace="two", container="main"), 100, [(0, 2)])
gpu(place("e", 0, hpc_job="702"), 100, [(0, 1.05)])
gpu(place("e", 0), lambda h: 80 * (h < 1.07), [(1.05, 2)], mib=0)
put(UTIL, place("f", 0, hpc_job="703"), 2**63, [(0, 1)])
gpu(place("f", 1, hpc_job="704"), 0, [(0, 1 / 60)])
gpu(place("g", 0, hpc_job="705", cluster="x"), 100, [(0, 0.5)])
gpu(place("h", 0, hpc_job="705", cluster="y"), 100, [(0, 0.5)], phase=0.1)

day = (
    -20
)  # Under ten scrapes: without a label, by two replicas, and of one of a job's GPUs.
gpu(place("a", 0), 0, [(0, 2)], mib=lambda h: 30000 * (1.1 < h < 1.2))
for replica, phase in (("0", 0.1), ("1", 0.9)):
    labels = place("b", 0, hpc_job="901", replica=replica)
    gpu(labels, 0, [(0.495, 0.495 + 7 / 60)], phase=phase)
gpu(place("c", 0, hpc_job="902"), 100, [(0, 10)])
gpu(place("d", 0, hpc_job="902"), 0, [(9.9, 10)])

day = -19  # Jobs that worked hours before the day.
gpu(place("a", 0, hpc_job="903"), lambda h: 100 * (h < -2 or h > 1), [(-3, 2)])
gpu(
    place("a", 1, pod="done", namespace="x"), lambda h: 100 * (h < -2), [(-3, 2)], mib=0
)
gpu(place("a", 2, hpc_job="904"), lambda h: 100 * (h < -2), [(-4, -3), (-1, 3)], mib=0)

day = -18  # Readings that cannot be true.
labels = place("a", 0, hpc_job="905")
gpu(labels, 100, [(0, 2)])
put("DCGM_FI_PROF_SM_ACTIVE", labels, lambda h: 0.8 * (h < 0.5), [(0, 2)])
labels = place("a", 1, hpc_job="906")
put(UTIL, labels, 50, [(0, 2)])
put("DCGM_FI_DEV_POWER_USAGE", labels, lambda h: 2**47 if h > 1 else 100, [(0, 2)])

day = -17  # An exporter that reads every 30 s, scraped every 5 s.
readings = [100 * (rng.random() < 0.7) for _ in range(120)]
gpu(place("a", 0, hpc_job="907"), lambda h: readings[int(h * 120)], [(0, 1)], every=5)

day = (
    -16
)  # An exporter that takes its pod for the host, and labels that look like points.
for pod, span in (("dcgm-exporter-x1", (0, 1)), ("dcgm-exporter-x2", (1, 2))):
    labels = place("a", 0, hpc_job="908", values='"values":[[1,"2"]]\\')
    gpu({**labels, "Hostname": pod, "kubernetes_node": "worker"}, 0, [span])

day = -9  # Minutes in an empty week.
gpu(place("a", 0, hpc_job="801"), lambda h: 100 * (h > 0.05), [(0, 0.075)], every=2)

day = 8  # A wide job, and serve's odd cases.
for index in range(300):
    labels = place(f"n{index // 8}", index % 8, hpc_job="802")
    put(UTIL, labels, 100 * (index < 299), [(3, 3.2)])
gpu(place("d", 0, hpc_job="805"), 0, [(5, 5.4)], every=2)
# A third of a GPU, whose idle time is booked after its energy.
third = {"input-io": 1 / 3}
served("b", "803", "ann", [0], third, [(0, 0.2 + END)], lambda h: h)
# Its GPU loses the job's label on being shared.
shared = place("e", 0, instance="e:9401", job="gpuwhy")
for job, start in (("806", 0), ("807", 0.05)):
    served("e", job, "ann", [], {"input-io": 0}, [(start, 1)], lambda h: h)
    put("gpuwhy_job_gpu_info", {**shared, "hpc_job": job}, 1, [(start, 1)])
gpu({**shared, "hpc_job": "806"}, 0, [(0, 0.05)])
gpu(shared, 0, [(0.05, 1)])
late = {"Hostname": "c", "hpc_job": "804"}
put("gpuwhy_job_energy_joules_total", late, lambda h: 360000 * h, [(0, 0.5)])
late["cause"] = "input-io"
put("gpuwhy_job_gpu_seconds_total", late, lambda h: 3600 * h * (h > 0.4), [(0, 0.5)])

for series, points in SERIES.items():
    sys.stdout.write(
        "".join(f"{series} {value} {at}\n" for at, value in sorted(points))
    )
print("# EOF")

"""PyTorch jobs for trace-check. Each prints what it knows of itself as one JSON object."""

import json
import os
import signal
import sys
import time

import torch

GRAPH_KERNELS = 100
GRAPH_REPLAYS = 200


def say(**facts):
    print(json.dumps(facts), flush=True)


def make_trainer():
    """A small convolutional network, whose step is a few hundred kernels of mixed sizes."""
    torch.manual_seed(0)
    layers = [torch.nn.Conv2d(3, 64, 3, padding=1)]
    for _ in range(12):
        layers += [torch.nn.Conv2d(64, 64, 3, padding=1), torch.nn.BatchNorm2d(64), torch.nn.ReLU()]
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4, momentum=0.9)
    batch = torch.randn(128, 3, 56, 56, device="cuda")

    def train(steps):
        for _ in range(steps):
            optimizer.zero_grad()
            model(batch).square().mean().backward()
            optimizer.step()
        torch.cuda.synchronize()

    return train


def profiled(work):
    activities = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(activities=activities) as profiler:
        work()
    path = os.environ["TRACE_FILE"]
    profiler.export_chrome_trace(path)
    with open(path, encoding="utf-8") as file:
        events = json.load(file)["traceEvents"]
    times_us = [event["dur"] for event in events if event.get("cat") == "kernel"]
    say(kernels=len(times_us), kernel_s=sum(times_us) / 1e6)


def fixed():
    make_trainer()(10)


def fixed_profiled():
    profiled(fixed)


def both():
    """The profiler starts when CUDA, and so gpuwhy's library, has long been running."""
    train = make_trainer()
    train(10)
    time.sleep(0.6)
    profiled(lambda: (train(3), time.sleep(0.6)))
    train(10)


def timed(work, repeats):
    times_s = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times_s.append(time.perf_counter() - start)
    return sorted(times_s)[repeats // 2]


def speed():
    train = make_trainer()
    train(5)
    value = torch.zeros(1, device="cuda")

    def launch():
        for _ in range(20000):
            value.add_(1)
        torch.cuda.synchronize()

    say(step_s=timed(lambda: train(20), 7) / 20, launch_s=timed(launch, 7) / 20000)


def graph_fork_kill():
    value = torch.zeros(1 << 20, device="cuda")
    value.add_(1)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(GRAPH_KERNELS):
            value.add_(1)
    child = os.fork()
    if not child:
        sys.exit(0)
    for _ in range(GRAPH_REPLAYS):
        graph.replay()
    wanted = GRAPH_KERNELS * GRAPH_REPLAYS
    right = value[0].item() == wanted + 1
    time.sleep(2)
    ended = os.waitpid(child, os.WNOHANG)[0] == child
    if not ended:
        os.kill(child, signal.SIGKILL)
    say(kernels=wanted, right=right, child_ended=ended)
    os.kill(os.getpid(), signal.SIGKILL)


def repeat(step, seconds=10.5):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        step()
    torch.cuda.synchronize()


def launch_bound():
    value = torch.zeros(1024, device="cuda")
    repeat(lambda: value.add_(1))


def sync_bound():
    value = torch.zeros(1 << 20, device="cuda")
    repeat(lambda: value.add_(1).sum().item())


def transfer_bound():
    batch = torch.randn(16 << 20)
    repeat(lambda: batch.cuda().mul_(2))


def healthy():
    train = make_trainer()
    repeat(lambda: train(1))


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")]()

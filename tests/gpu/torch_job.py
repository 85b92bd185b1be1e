"""PyTorch training jobs with one planted cause each, and their fixed twins.

A job trains for --seconds, or for --steps, and prints how many steps it did.
"""

import argparse
import itertools
import mmap
import os
import random
import tempfile
import time
from pathlib import Path

import torch
import torchvision
from PIL import Image
from torchvision.transforms import v2

BATCH = 128
SIDE = 224
BLOCK = 4096


class Crops(torch.utils.data.IterableDataset):
    """Augments a photo-sized image for each sample, as ImageNet training does."""

    def __iter__(self):
        photo = Image.frombytes("RGB", (640, 480), os.urandom(640 * 480 * 3))
        augment = v2.Compose([v2.RandomResizedCrop(SIDE), v2.PILToTensor()])
        while True:
            yield torch.stack([augment(photo) for _ in range(BATCH)])


class SmallReads(torch.utils.data.IterableDataset):
    """Reads many small pieces of a file for each batch, from the disk or from the page cache."""

    def __init__(self, path, cached):
        self.path, self.cached = path, cached

    def __iter__(self):
        file = os.open(self.path, os.O_RDONLY | (0 if self.cached else os.O_DIRECT))
        blocks, aligned = os.fstat(file).st_size // BLOCK, mmap.mmap(-1, BLOCK)
        batch = torch.zeros(BATCH, 3, 8, 8, dtype=torch.uint8)
        while True:
            for _ in range(3000):
                os.preadv(file, [aligned], random.randrange(blocks) * BLOCK)
            yield batch


def loader(dataset, workers):
    return torch.utils.data.DataLoader(dataset, None, num_workers=workers, pin_memory=True)


def resident(size=BATCH):
    return itertools.repeat(torch.zeros(size, 3, SIDE, SIDE, dtype=torch.uint8, device="cuda"))


def train(batches):
    """Trains ResNet-50, and yields the model after each step."""
    model = torchvision.models.resnet50().cuda().to(memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
    for batch in batches:
        images = batch.cuda(non_blocking=True).float()
        images = torch.nn.functional.interpolate(images, SIDE)
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(images.to(memory_format=torch.channels_last)).square().mean()
        loss.backward()
        optimizer.step()
        yield model


def healthy(_fixed, _folder):
    return train(loader(Crops(), 12))


def validating(_fixed, _folder):
    """Healthy too: every few seconds it evaluates, and reads each result back."""
    for step, model in enumerate(train(resident())):
        if step % 100 == 99:
            with torch.no_grad(), torch.autocast("cuda", torch.bfloat16):
                for batch in itertools.islice(resident(), 40):
                    model(batch.float()).sum().item()
        yield


def input_cpu(fixed, _folder):
    return train(loader(Crops(), 12 if fixed else 1))


def too_few_cores(fixed, _folder):
    if not fixed:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    return train(loader(Crops(), 12))


def input_io(fixed, folder):
    path = folder / "samples"
    with path.open("wb") as file:
        file.write(bytes(32 << 20))
        os.fsync(file)
    return train(loader(SmallReads(path, cached=fixed), 2))


def checkpoint(fixed, folder):
    state = torch.zeros(128 << 20, device="cuda")
    for step, _ in enumerate(train(resident())):
        if step % 40 == 39 and not fixed:
            with (folder / "model.pt").open("wb") as file:
                torch.save(state, file)
                os.fsync(file)
        yield


def host_bound(fixed, _folder):
    """A step is 128 images, which the job takes 8 at a time and its twin all at once."""
    steps = train(resident(BATCH if fixed else 8))
    return itertools.islice(steps, 0, None, 1 if fixed else BATCH // 8)


def main_loads(fixed, _folder):
    return train(loader(Crops(), 12 if fixed else 0))


def small_kernels(fixed, _folder):
    """Solves 64 systems in each step: one at a time from a CUDA graph, or all together."""
    states = torch.rand(64, 1, 256, device="cuda")
    weights = torch.rand(256, 256, device="cuda") / 256

    def step():
        for state in [states] if fixed else states:
            for _ in range(20):
                state.copy_(torch.tanh(state + weights[0]))

    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    while True:
        graph.replay()
        torch.cuda.synchronize()
        yield


def no_tensor_cores(fixed, _folder):
    model = torch.nn.Sequential(*[torch.nn.Linear(8192, 8192) for _ in range(4)]).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    batch = torch.randn(8192, 8192, device="cuda")
    while True:
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, enabled=fixed):
            loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        torch.cuda.synchronize()
        yield


def hang(_fixed, _folder):
    """Trains, and then one thread of one kernel spins for about nine seconds."""
    yield from itertools.islice(train(resident()), 100)
    torch.cuda._sleep(17_000_000_000)
    torch.cuda.synchronize()


def leak(_fixed, _folder):
    """Keeps memory in each step, until PyTorch raises its out-of-memory error."""
    _, total_bytes = torch.cuda.mem_get_info()
    kept = []
    for _ in train(resident()):
        kept.append(torch.empty(total_bytes // 300, dtype=torch.uint8, device="cuda"))
        torch.cuda.synchronize()
    yield


def main():
    jobs = [healthy, validating, input_cpu, too_few_cores, input_io, checkpoint, host_bound]
    jobs += [main_loads, small_kernels, no_tensor_cores, hang, leak]
    by_name = {job.__name__.replace("_", "-"): job for job in jobs}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=by_name)
    parser.add_argument("--fixed", action="store_true")
    parser.add_argument("--seconds", type=float, default=11)
    parser.add_argument("--steps", type=int)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        steps, start_s = 0, None
        for _ in by_name[options.job](options.fixed, Path(folder)):
            steps += 1
            start_s = start_s or time.monotonic()
            if steps >= options.steps if options.steps else time.monotonic() > start_s + options.seconds:
                break
        torch.cuda.synchronize()
    print(f"steps {steps} in {time.monotonic() - start_s:.4f} s")


if __name__ == "__main__":
    main()

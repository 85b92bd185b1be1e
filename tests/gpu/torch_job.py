"""A small PyTorch training job that is healthy, starved by its loader, or leaking."""

import argparse
import time

import torch

WIDTH = 4096
BATCH = 8192


class SlowBatches(torch.utils.data.IterableDataset):
    """Takes a second for each batch, as decoding in the training process does."""

    def __iter__(self):
        batch = torch.randn(BATCH, WIDTH)
        while True:
            time.sleep(1)
            yield batch


class Trainer:
    def __init__(self):
        layers = [torch.nn.Linear(WIDTH, WIDTH) for _ in range(4)]
        self.model = torch.nn.Sequential(*layers).cuda()
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=1e-4)

    def train(self, batch, seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self.optimizer.zero_grad()
            self.model(batch).square().mean().backward()
            self.optimizer.step()
            torch.cuda.synchronize()


def healthy(trainer):
    trainer.train(torch.randn(BATCH, WIDTH, device="cuda"), seconds=35)


def starved(trainer):
    loader = torch.utils.data.DataLoader(SlowBatches(), batch_size=None)
    for _, batch in zip(range(12), loader):
        trainer.train(batch.cuda(), seconds=1)


def leak(trainer):
    """Keeps a hundredth of the memory each turn, until PyTorch raises its out-of-memory error."""
    batch = torch.randn(BATCH, WIDTH, device="cuda")
    _, total_bytes = torch.cuda.mem_get_info()
    kept = []
    while True:
        trainer.train(batch, seconds=0.2)
        kept.append(torch.empty(total_bytes // 100, dtype=torch.uint8, device="cuda"))


if __name__ == "__main__":
    jobs = {"healthy": healthy, "starved": starved, "leak": leak}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    jobs[parser.parse_args().job](Trainer())

"""Trains on the CPU, starved by a real DataLoader with two workers."""

import time

import torch


class Slow(torch.utils.data.Dataset):
    def __len__(self):
        return 10**6

    def __getitem__(self, index):
        time.sleep(0.05)
        return torch.randn(32)


torch.set_num_threads(1)
model = torch.nn.Linear(32, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
batches = iter(torch.utils.data.DataLoader(Slow(), batch_size=8, num_workers=2))
end_s = time.monotonic() + 10
while time.monotonic() < end_s:
    batch = next(batches)
    model(batch).square().mean().backward()
    optimizer.step()

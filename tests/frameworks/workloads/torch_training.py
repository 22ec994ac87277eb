"""Trains a small convolutional network with PyTorch, on the CPU."""

import torch
from torch import nn


def make_model():
    layers = [nn.Conv2d(3, 16, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(16 * 15 * 15, 512), nn.ReLU(), nn.Linear(512, 10))


def step(model, optimizer, images, labels):
    optimizer.zero_grad()
    loss = nn.functional.cross_entropy(model(images), labels)
    loss.backward()
    optimizer.step()
    return loss.item()


def main():
    torch.manual_seed(1)
    model = make_model()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    images, labels = torch.randn(128, 3, 32, 32), torch.randint(10, (128,))
    losses = [step(model, optimizer, images, labels) for _ in range(40)]
    print(losses[-1] < losses[0])


main()

import pytest
import torch
from torch import nn
from torch.nn import functional

from ticnn.experiments import svm


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def classes(count, noise):
    generator = torch.Generator().manual_seed(1)
    centres = torch.randn(3, 40, generator=generator)
    common = 10 * torch.randn(count, 1)
    labels = torch.arange(count) * 3 // count  # in order, as class folders are
    return (centres[labels] + noise * torch.randn(count, 40) + common + 50).half(), labels


def test_the_svm_reaches_the_optimum_in_minibatches(monkeypatch):
    monkeypatch.setattr(svm, "BATCH_VALUES", 40 * 70)
    features, labels = classes(300, noise=3)
    fitted = svm.fit_svm(features, labels, costs=[2.0])
    assert fitted.cost == pytest.approx(2 / 40)

    variance = features.double().var(dim=0, correction=0)
    scale = (variance + 0.01 * variance.mean()).sqrt()
    signs = functional.one_hot(labels) * 2 - 1
    centred = features.double() - features.double().mean(dim=0)

    def loss(weight, scores):
        return (weight**2).sum() / 2 + fitted.cost * ((1 - signs * scores).relu() ** 2).sum()

    best = nn.Linear(40, 3).double()
    optimiser = torch.optim.LBFGS(best.parameters(), max_iter=500, line_search_fn="strong_wolfe")

    def step():
        optimiser.zero_grad()
        value = loss(best.weight, best(centred / scale))
        value.backward()
        return value.detach()

    optimiser.step(step)
    ours = loss(fitted.weight * scale[:, None], features.float() @ fitted.weight + fitted.bias)
    assert float(ours) == pytest.approx(float(step()), 2e-3)


def test_cross_validation_predicts_the_accuracy_on_new_samples():
    fitted = svm.fit_svm(*classes(600, noise=2.5), costs=[1e-7, 10.0])
    features, labels = classes(3000, noise=2.5)
    right = float((fitted.predict(features) == labels).float().mean())
    assert fitted.cost == pytest.approx(10 / 40)
    assert right > 0.8
    assert fitted.validation == pytest.approx(right, abs=0.04)
    # With more features than samples, any labels can be fitted, but not held-out ones.
    assert svm.fit_svm(torch.randn(200, 400), torch.arange(200) % 2).validation < 0.65

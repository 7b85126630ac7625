"""The classifiers of Shen et al. (2016): a CNN with its warps, trained on class folders."""

from dataclasses import dataclass, fields, replace
from functools import partial

import torch
from torch import Tensor, nn

from model.catalogue import load_model
from model.checkpoint import Checkpoint
from model.encoders import find_encoder
from model.layers.random_transform import RandomTransform
from model.network import Network, map_stages
from model.training.seeds import seeded
from ticnn.experiments.photo_sets import PhotoSplit
from ticnn.experiments.study import Cell, Study
from ticnn.experiments.supervised import Schedule, cut_tenfold, fit
from ticnn.types.errors import InvalidInput

SCRATCH = "alexnet-caffe"
KINDS = ("R", "T", "S", "RTS")
DENSE_WIDTH = 4096
MAX_GRADIENT_NORM = 35.0
WEIGHT_DECAY = 5e-4
PROBE_PHOTOS = 20_000

State = dict[str, Tensor]


@dataclass(frozen=True)
class TrainingPlan:
    """The settings that `classify` and `retrieval` share."""

    model: str = SCRATCH  # any other is fine-tuned, under a linear classifier
    steps: int = 450_000
    batch_size: int = 256
    learning_rate: float | None = None  # 0.01 from scratch, else 0.001
    cut_every: float = 2 / 9  # the share of the steps after which the rate falls to a tenth
    size: int = 224


class Classifier(nn.Module):
    """Pictures (N, 3, S, S) to the scores of each class (N, classes)."""

    def __init__(self, start: Checkpoint, classes: int, warps: dict[int, RandomTransform]) -> None:
        super().__init__()
        self.body = Network(start, warps)
        with torch.no_grad():
            blank = torch.zeros(1, 3, start.input_size, start.input_size)
            inputs = self.body.eval().last_maps(blank).numel()
        layers: list[nn.Module] = [nn.Flatten()]
        hidden_layers = 2 if start.name == SCRATCH else 0
        for _ in range(hidden_layers):
            layers += [nn.Linear(inputs, DENSE_WIDTH), nn.ReLU(), nn.Dropout()]
            inputs = DENSE_WIDTH
        self.output = nn.Linear(inputs, classes)
        self.dense = nn.Sequential(*layers)

    def forward(self, pictures: Tensor) -> Tensor:
        scores: Tensor = self.output(self.dense(self.body.last_maps(pictures)))
        return scores


class Classifiers:
    """Trains each network once for a folder of results, whichever experiment asks for it."""

    def __init__(self, study: Study, photos: PhotoSplit, plan: TrainingPlan) -> None:
        self.study = study
        self.photos = photos
        self.plan = plan
        self.scratch = plan.model == SCRATCH
        self.start = replace(_blank() if self.scratch else load_model(plan.model), ranges={})
        if not self.start.convolutional:
            raise InvalidInput(f"{self.start.architecture} has no feature maps to warp. Use a CNN.")
        self._sized = replace(self.start, input_size=plan.size)
        self._settings = {field.name: getattr(plan, field.name) for field in fields(TrainingPlan)}
        # The caches know the starting model by its fingerprint, not by the name that it was given.
        self._probe_key = [self.start.fingerprint, photos.digest(), plan.size]
        schedule = [value for name, value in self._settings.items() if name != "model"]
        self.key = [*self._probe_key, *schedule]

    def check(self, stages: tuple[int, ...]) -> None:
        """Raise unless the network has these stages."""
        with torch.device("meta"):
            count = map_stages(self.start.encoder.build())
        if max(stages, default=0) > count:
            raise InvalidInput(
                f"{self.start.architecture} has {count} stages, so it cannot be warped after "
                f"stage {max(stages)}. Use alexnet, or name other stages."
            )

    def trained(self, stages: tuple[int, ...], kinds: str, seed: int) -> Classifier:
        """With warps of these kinds after these stages; 0 is the input."""
        warps = {stage: RandomTransform(kinds) for stage in stages}
        network = self._new(warps)
        label = f"training {method_name(stages)} {kinds if stages else 'CNN'}, seed {seed}"
        state = self.study.cell(label, self.key, partial(self._train, network, seed))
        network.load_state_dict(state)
        return network.eval()

    def checkpoint(self, stages: tuple[int, ...], kinds: str, seed: int) -> Checkpoint:
        """The convolution layers of `trained`, as a model for retrieval."""
        name = "-".join([method_name(stages), *([kinds] if stages else []), f"seed{seed}"])
        weights = self.trained(stages, kinds, seed).body.half_precision_weights()
        recipe = {
            **self._settings,
            "model": self.start.name,
            "transform": kinds,
            "seed": seed,
            "transform_after": stages,
        }
        return replace(self.start, name=name, weights=weights, recipe=recipe)

    def _new(self, warps: dict[int, RandomTransform]) -> Classifier:
        network = Classifier(self._sized, max(self.photos.labels) + 1, warps).to(self.study.device)
        network.body.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        return network

    def _train(self, network: Classifier, seed: int, cell: Cell) -> State:
        plan = self.plan
        if self.scratch:
            with seeded(seed):
                network.apply(_initialise)
        else:
            probe = self.study.cell("fitting the classifier", self._probe_key, self._probe)
            network.output.load_state_dict(probe)
        rate = plan.learning_rate or (0.01 if self.scratch else 0.001)
        weights = [parameter for parameter in network.parameters() if parameter.ndim > 1]
        biases = [parameter for parameter in network.parameters() if parameter.ndim <= 1]
        groups = [
            {"params": weights, "weight_decay": WEIGHT_DECAY},
            {"params": biases, "lr": 2 * rate},
        ]
        batches = partial(self.photos.for_training, plan.size, plan.batch_size, seed)
        schedule = Schedule(plan.steps, cut_tenfold(plan.cut_every), seed, MAX_GRADIENT_NORM)
        fit(network, torch.optim.SGD(groups, rate, momentum=0.9), batches, schedule, cell)
        return network.state_dict()

    @torch.no_grad()
    def _probe(self, cell: Cell) -> State:
        """A linear probe on the pretrained maps, from which every fine-tuning starts."""
        body = self._new({}).body.eval()
        maps = []
        labels = []
        photos = self.photos.sample(PROBE_PHOTOS)
        for pictures, classes in photos.for_testing(self.plan.size):
            maps.append(body.last_maps(pictures.to(self.study.device)).flatten(1))
            labels.append(classes.to(self.study.device))
            cell.advance(sum(map(len, labels)), len(photos))
        return _softmax_regression(torch.cat(maps), torch.cat(labels), max(self.photos.labels) + 1)


def method_name(stages: tuple[int, ...]) -> str:
    """The name in the results of a network that warps after these stages."""
    if not stages:
        return "plain"
    if stages == (0,):
        return "input"
    return "ti-conv" + ",".join(map(str, stages))


@torch.enable_grad()
def _softmax_regression(features: Tensor, labels: Tensor, classes: int) -> State:
    """The weights of a linear layer that classifies features (N, D), fitted by L-BFGS."""
    mean = features.mean(dim=0)
    scale = (features - mean).norm(dim=1).mean().clamp(min=1e-6)
    inputs = (features - mean) / scale
    linear = nn.Linear(len(mean), classes, device=mean.device)
    nn.init.zeros_(linear.weight)
    nn.init.zeros_(linear.bias)
    optimiser = torch.optim.LBFGS(linear.parameters(), max_iter=60, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        value = nn.functional.cross_entropy(linear(inputs), labels)
        value = value + 0.05 / len(labels) * linear.weight.square().sum()
        torch.autograd.backward(value)
        return value

    optimiser.step(loss)  # type: ignore[no-untyped-call]
    weight = linear.weight.detach() / scale
    return {"weight": weight, "bias": linear.bias.detach() - weight @ mean}


def _blank() -> Checkpoint:
    """The paper's network with zeros for weights. Each seed initialises its own."""
    encoder = find_encoder(SCRATCH)
    shapes = encoder.build().state_dict()
    weights = {key: torch.zeros_like(tensor).numpy() for key, tensor in shapes.items()}
    return Checkpoint.of(encoder, SCRATCH, weights)


def _initialise(layer: nn.Module) -> None:
    if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
        nn.init.normal_(layer.weight, std=0.01 if isinstance(layer, nn.Conv2d) else 0.005)
        nn.init.constant_(layer.bias, 0.1)

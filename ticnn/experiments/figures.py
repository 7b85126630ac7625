"""Plots of an experiment's rows, and pictures of filters."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image
from torch import Tensor
from torch.nn import functional

from model.files import replacing
from ticnn.experiments.results import Chart, Row

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FILTER_PIXELS = 48


def draw_chart(chart: Chart, path: Path) -> None:
    """Whiskers show the spread over seeds, and black dashes on bars the paper's figure."""
    from matplotlib.figure import Figure

    panels = _grouped(chart.rows, chart.panels)
    width = max(4.5, 0.45 * len(_grouped(chart.rows, (chart.x,))))
    figure = Figure(figsize=(width * len(panels) + 1.2, 4), layout="constrained")
    grid = figure.subplots(1, len(panels), squeeze=False, sharey=True)[0]
    for axes, (title, rows) in zip(grid, panels.items(), strict=True):
        _panel(axes, chart, rows)
        axes.set(title=title, xlabel=chart.x.replace("_", " "))
    grid[0].set_ylabel(chart.y.replace("_", " "))
    handles, labels = grid[0].get_legend_handles_labels()
    legend = dict(zip(labels, handles, strict=True))  # each label once
    if legend:
        figure.legend(legend.values(), legend, loc="outside right upper", title=chart.series)
    with replacing(path) as scratch:
        figure.savefig(scratch, format="png", dpi=110)


def _grouped(rows: list[Row], names: tuple[str, ...]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(_escaped(", ".join(str(row[name]) for name in names)), []).append(row)
    return groups


def _escaped(value: Any) -> str:
    return str(value).replace("$", r"\$")  # a pair of them would start a formula


def _panel(axes: "Axes", chart: Chart, rows: list[Row]) -> None:
    ticks = list(dict.fromkeys(row[chart.x] for row in rows))
    ticks = sorted(ticks) if isinstance(ticks[0], int) else ticks
    series = _grouped(rows, (chart.series,) if chart.series else ())
    for number, (label, own) in enumerate(series.items()):
        own = sorted(own, key=lambda row: ticks.index(row[chart.x]))
        x = np.array([ticks.index(row[chart.x]) for row in own], float)
        y = [row[chart.y] for row in own]
        spread = [row.get("spread") or 0 for row in own]
        if chart.lines:
            axes.errorbar(x, y, spread, marker="o", label=label)
            continue
        x += (number + 0.5) * 0.8 / len(series) - 0.4
        axes.bar(x, y, 0.8 / len(series), yerr=spread, label=label)
        paper = [row.get("paper") for row in own]
        if any(paper):
            axes.plot(x, np.array(paper, float), "k_", markersize=10, label="the paper")
    slanted = max(len(str(tick)) for tick in ticks) > 5
    style: dict[str, Any] = {"rotation": 40, "ha": "right"} if slanted else {}
    axes.set_xticks(range(len(ticks)), map(_escaped, ticks), **style)
    axes.grid(axis="y", alpha=0.25)


def draw_filters(filters: Tensor, path: Path) -> None:
    """Filters (N, C, H, W), each at full contrast about grey. A stereo pair stands side by side."""
    filters = filters / filters.abs().amax(dim=(1, 2, 3), keepdim=True).clamp(min=1e-12)
    if filters.shape[1] != 3:
        filters = filters.transpose(1, 2).flatten(2)[:, None].expand(-1, 3, -1, -1)
    zoom = max(1, FILTER_PIXELS // filters.shape[2])
    tiles = functional.interpolate(filters, scale_factor=zoom)
    columns = 4 * math.ceil(len(tiles) ** 0.5 / 4) if len(tiles) < 32 else 16
    tiles = functional.pad(tiles, (2, 2, 2, 2, 0, 0, 0, -len(tiles) % columns), value=1)
    grid = tiles.view(-1, columns, *tiles.shape[1:])  # (rows, columns, 3, h, w)
    sheet = grid.permute(0, 3, 1, 4, 2).flatten(2, 3).flatten(0, 1)  # (height, width, 3)
    with replacing(path) as scratch:
        Image.fromarray((127.5 * sheet + 127.5).byte().contiguous().numpy()).save(scratch, "PNG")

"""The charts of a model."""

from dataclasses import dataclass

import matplotlib
import numpy as np
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from dwkmeans.errors import InputError
from dwkmeans.model.fitted import Model
from dwkmeans.report import words
from dwkmeans.report.canvas import FAINT, INK, PALETTE, STYLE, WIDTH, Chart, label_room, new_chart, shortened

MOST_BARS, MOST_PROFILE_COLUMNS, MOST_CLUSTERS = 20, 15, 30
MOST_WRITTEN_CELLS = 130
CONTRAST_LIMIT = 2
MAP_SIDE = 3.7  # inches
NO_LABEL = "#e2e6ea"


def color(cluster: int) -> str:
    return NO_LABEL if cluster < 0 else PALETTE[cluster % len(PALETTE)]


@dataclass(frozen=True)
class Charts:
    model: Model

    @matplotlib.rc_context(STYLE)
    def features(self) -> Chart:
        """The best columns, with the share of each one's variance that the clusters explain."""
        columns, shown = self.model.features, self.model.ranking[:MOST_BARS]
        shown = shown[np.argsort(-columns.explained[shown], kind="stable")]
        labels = [shortened(self.model.names[column]) for column in shown]
        chart, axes = new_chart(0.22 * len(shown) + 0.1, left=label_room(labels), top=0.3, right=0.45)
        colors = [PALETTE[0] if selected else FAINT for selected in columns.selected[shown]]
        bars = axes.barh(range(len(shown)), columns.explained[shown], color=colors)
        axes.bar_label(bars, fmt="{:.0%}", padding=3)
        axes.set_yticks(range(len(shown)), labels)
        axes.set(
            xlim=(0, 1), ylim=(len(shown) - 0.4, -0.6), xticks=[0, 0.5, 1], xlabel="variance explained by the clusters"
        )
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.tick_params(axis="y", length=0)
        keys = [Patch(color=PALETTE[0], label="selected"), Patch(color=FAINT, label="not selected")]
        chart.legend(handles=keys, loc="upper right", ncols=2, frameon=False, borderaxespad=0)
        return chart

    @matplotlib.rc_context(STYLE)
    def profiles(self) -> Chart:
        """A heat map of how each cluster differs from the whole in the selected columns."""
        model, clusters = self.model, self._largest()
        columns = model.ranking[: min(model.features.selected.sum(), MOST_PROFILE_COLUMNS)]
        contrasts = np.where(words.too_small_to_describe(model)[:, None], np.nan, model.contrasts)[clusters][
            :, columns
        ].T
        labels = [shortened(model.names[column]) for column in columns]
        left, cell = label_room(labels), 0.4 if contrasts.size <= MOST_WRITTEN_CELLS else 0.27
        width = max(WIDTH, left + cell * len(clusters) + 0.15)
        chart, axes = new_chart(0.26 * len(columns), left=left, top=0.5, bottom=0.75, width=width)
        image = axes.pcolormesh(
            contrasts, cmap="RdBu_r", vmin=-CONTRAST_LIMIT, vmax=CONTRAST_LIMIT, edgecolors="white", linewidth=0.5
        )
        axes.set_yticks(np.arange(len(columns)) + 0.5, labels)
        axes.set_xticks(np.arange(len(clusters)) + 0.5, map(str, clusters))
        axes.set(ylim=(len(columns), 0), frame_on=False)
        axes.set_title(
            "cluster" if len(clusters) == len(model.sizes) else f"the {len(clusters)} largest clusters",
            size=9,
            y=1,
            pad=20,
        )
        axes.tick_params(length=0, labeltop=True, labelbottom=False)
        for (row, column), value in np.ndenumerate(contrasts) if contrasts.size <= MOST_WRITTEN_CELLS else ():
            if np.isfinite(value):
                text = f"{value:+.{int(abs(value) < 9.95)}f}".replace("-", "−")
                axes.text(
                    column + 0.5,
                    row + 0.5,
                    text,
                    ha="center",
                    va="center",
                    size=8,
                    color="white" if abs(value) > 1.2 else INK,
                )
        height = chart.get_figheight()
        scale = chart.add_axes((1 - 2.9 / width, 0.48 / height, 2.6 / width, 0.1 / height))
        chart.colorbar(
            image, scale, orientation="horizontal", ticks=[-2, 0, 2], label="standard deviations from the mean"
        )
        return chart

    @matplotlib.rc_context(STYLE)
    def map(self) -> Chart:
        """The rows in the two directions that part the clusters best, binned, so that no row shows."""
        profile = self.model.map
        chart, axes = new_chart(MAP_SIDE, left=0.4, bottom=0.4)
        x, y, clusters = profile.cells[:, :3].astype(int).T
        shares = profile.cells[:, 3]
        pixels = np.zeros((profile.bins, profile.bins, 4))
        pixels[y, x] = to_rgba_array(PALETTE)[clusters % len(PALETTE)]
        pixels[y, x, 3] = 0.35 + 0.65 * np.sqrt(shares / max(shares.max(initial=0), 1e-12))
        low, high = profile.extent
        axes.imshow(
            pixels, origin="lower", extent=(low[0], high[0], low[1], high[1]), aspect="auto", interpolation="none"
        )
        private = words.too_small_to_describe(self.model)
        for cluster in self._largest():
            across, up = np.clip(profile.spots[cluster], low + (high - low) / 30, high - (high - low) / 30)
            box = {"boxstyle": "circle,pad=0.25", "facecolor": "white", "edgecolor": color(cluster), "linewidth": 1.5}
            axes.text(
                across,
                up,
                str(cluster),
                ha="center",
                va="center",
                weight="bold",
                bbox=box,
                visible=not private[cluster],
            )
        across_label, up_label = self._directions()
        axes.set(xticks=[], yticks=[], xlabel=across_label, ylabel=up_label)
        return chart

    @matplotlib.rc_context(STYLE)
    def image(self) -> Chart:
        """The cluster of each pixel of a raster, or of the middle slice of a cube."""
        if not (image := self.model.image):
            raise InputError("The table was no image or cube, so its labels make no picture.")
        (height, width), labels = image.shape, image.labels
        clusters = [*self._largest()[: len(PALETTE)], *[-1] * bool((labels < 0).any())]
        chart, axes = new_chart(MAP_SIDE * np.clip(height / width, 0.3, 1.2), left=0.4, bottom=0.4, top=0.5)
        pixels = np.where(labels[..., None] < 0, to_rgba_array(NO_LABEL), to_rgba_array(PALETTE)[labels % len(PALETTE)])
        axes.imshow(
            pixels,
            extent=(0, width, 0, height),
            aspect="equal" if 0.1 < height / width < 10 else "auto",
            interpolation="none",
        )
        down, across = (f"{shortened(dim)} ({size:,})" for dim, size in zip(image.dims, image.shape, strict=True))
        axes.set(xticks=[], yticks=[], xlabel=across, ylabel=down, frame_on=False)
        keys = [Patch(color=color(each), label="no data" if each < 0 else str(each)) for each in clusters]
        chart.legend(handles=keys, loc="upper center", ncols=5, frameon=False, borderaxespad=0, handlelength=1)
        return chart

    @matplotlib.rc_context(STYLE)
    def convergence(self) -> Chart:
        """What one more round would have changed, after each round on the whole table."""
        chart, axes = new_chart(1.5, top=0.3)
        rounds, floor = np.arange(len(self.model.history)) + 1, 1e-12
        changes = np.log10(np.maximum([step[1:] for step in self.model.history], floor))
        axes.plot(rounds, changes[:, 0], "o-", color=PALETTE[0], label="centres")
        axes.plot(rounds, changes[:, 1], "s-", color=PALETTE[1], label="weights")
        axes.axhline(np.log10(max(self.model.settings.tol, floor)), color=FAINT, linestyle="--", label="tolerance")
        axes.set(xlabel="round", ylabel="change left")
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
        axes.yaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
        axes.yaxis.set_major_formatter(lambda power, _: f"1e{power:.0f}")
        chart.legend(loc="upper right", ncols=3, frameon=False, borderaxespad=0)
        return chart

    @matplotlib.rc_context(STYLE)
    def k_scores(self) -> Chart:
        """How well each number of clusters that was tried parts the rows."""
        if not self.model.k_scores:
            raise InputError('The fit did not choose k. Fit with n_clusters="auto" or a range.')
        chart, axes = new_chart(1.5, top=0.3)
        scores, chosen = dict(self.model.k_scores), len(self.model.sizes)
        axes.plot(list(scores), list(scores.values()), "o-", color=PALETTE[0], markersize=4)
        axes.plot(chosen, scores[chosen], "D", color=PALETTE[1], markersize=8, label=f"chosen: {chosen}")
        axes.set(xlabel="number of clusters", ylabel="score")
        axes.xaxis.set_major_locator(MaxNLocator(12, integer=True))
        chart.legend(loc="upper right", frameon=False, borderaxespad=0)
        return chart

    def _largest(self) -> np.ndarray:
        return np.sort(np.argsort(-self.model.sizes, kind="stable")[:MOST_CLUSTERS])

    def _directions(self) -> tuple[str, str]:
        """Two directions may be led by the same column, as by two contrasts among the levels of a category."""
        across, up = map(self._leaders, self.model.map.axes)
        across_label, up_label = _arrow(across), _arrow(up)
        return (
            across_label,
            f"another contrast in {up[0].removeprefix('higher ').removeprefix('lower ')}"
            if up and up_label == across_label
            else up_label,
        )

    def _leaders(self, loadings: np.ndarray) -> list[str]:
        main = [at for at in np.argsort(-np.abs(loadings))[:2] if abs(loadings[at]) > np.abs(loadings).max() / 2]
        features = [self.model.schema.features[self.model.map.columns[at]] for at in main]
        return [
            ("" if column.is_category else "higher " if loadings[at] > 0 else "lower ") + shortened(column.name)
            for at, column in zip(main, features, strict=True)
        ]


def _arrow(parts: list[str]) -> str:
    both = ", ".join(parts)
    return f"{both if label_room([both]) < MAP_SIDE else parts[0]} →" if parts else ""

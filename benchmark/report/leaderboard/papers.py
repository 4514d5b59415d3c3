"""A store's scores beside the results that the three papers publish, as Markdown tables."""

from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
import yaml

from commodax.benchmark.report.leaderboard.markdown import format_markdown_table
from commodax.benchmark.report.text import format_fixed
from commodax.benchmark.scoring import ScoredBoard
from commodax.benchmark.scoring.benchmarks import BETTER
from commodax.benchmark.scoring.targets import Targets
from commodax.optimizers.errors import StoreError

HORIZONS = (1, 4, 7, 10)
PROTOCOLS = ("paper", "causal")
PUBLISHED = "published"
WHOLE_SERIES = "whole series"  # `paper` with changes as targets, which isolates its look-ahead
SWARM_DATASET = "iron_ore_monthly"
SWARM_GROUPS = {"top_k": "A", "by_category": "B"}  # the paper's feature groups, by `select`
SWARM_CASES = [(group, split) for group in ("A", "B") for split in ("0.7", "0.9")]
STONE_TITLES = {"maize_panel": "maize_panel", "stone_mines": "stone_mines (synthetic)"}
KEYS = ["dataset", "protocol", "split", "horizon", "model", "group"]
SCORES = ("relative_rmse", "rmse", "mape", "scaled_rmse", "scaled_mape", "pooled_r2")
# METL's tables do not define their unit. For each interpretation: our RMSE and MAPE columns.
METL_UNITS = {
    "in % of the price's range": ("scaled_rmse", "scaled_mape"),
    "in the price's unit": ("rmse", "mape"),
}

TitledTable = tuple[str, pd.DataFrame]  # the cells are text


def compare_with_papers(boards: Sequence[ScoredBoard]) -> str:
    """The tables for which `boards` hold runs. Raises StoreError if there is none."""
    published = yaml.safe_load((files(__package__) / "published.yaml").read_bytes())
    datasets = (*published["metl"], SWARM_DATASET, *STONE_TITLES)
    scores = collect_scores([board for board in boards if board.board.dataset in datasets])
    tables: list[TitledTable] = []
    for dataset, paper in published["metl"].items():
        tables += _build_metl_tables(scores, dataset, paper)
    tables += _build_swarm_tables(scores[scores["dataset"] == SWARM_DATASET], published["swarm"])
    tables += _build_stone_tables(scores[scores["horizon"] == 1], published["stone"])
    if not tables:
        raise StoreError("the store holds no run of experiment=metl, swarm or stone")
    return "\n\n".join(f"**{title}**\n\n{_format_cells(cells)}" for title, cells in tables)


def collect_scores(boards: Sequence[ScoredBoard]) -> pd.DataFrame:
    """A row for each row of `boards`: `KEYS`, `SCORES`, and the `board` and `row` objects."""
    rows = []
    for scored in boards:
        board = scored.board
        protocol = (
            board.protocol if scored.is_causal or "levels" in board.switches else WHOLE_SERIES
        )
        for row in scored.rows:
            model, settings = row.record.model, row.record.settings
            model += " + VMD" * (settings.get("decomposition") == "vmd" and model != "metl")
            model += " (pretrained)" * row.may_have_seen_test
            group = SWARM_GROUPS.get(settings.get("select", ""), "")
            keys = board.dataset, protocol, board.split, board.horizon, model, group
            rows.append((*keys, *(row[name] for name in SCORES), scored, row))
    scores = pd.DataFrame(rows, columns=[*KEYS, *SCORES, "board", "row"])
    for duplicate in scores[scores.duplicated(KEYS)].itertuples():
        raise StoreError(
            f"{duplicate.model} was run on {duplicate.dataset} with several settings or versions "
            "of the data: give the papers' experiments a store of their own"
        )
    return scores


def _build_metl_tables(
    scores: pd.DataFrame, dataset: str, paper: dict[str, Any]
) -> Iterator[TitledTable]:
    scores = scores.query("dataset == @dataset and split == @paper['split']")
    scores = scores[scores["horizon"].isin(HORIZONS)]
    if scores.empty:
        return
    rmse, mape = (pd.DataFrame(paper[name], HORIZONS).T for name in ("rmse", "mape"))
    main = scores[scores["protocol"].isin(PROTOCOLS) & ~scores["model"].str.endswith("VMD")]
    for unit, (rmse_name, mape_name) in METL_UNITS.items():
        errors = _join_published(rmse, main, rmse_name)
        percentages = _join_published(mape, main, mape_name).reindex(["metl", "no_change"])
        cells = pd.concat([errors, percentages.rename("{}, MAPE".format)])
        cells = cells.map(format_fixed, decimals=2)
        for score in main.itertuples():
            if score.row.result == BETTER:
                cells.loc[score.model, (score.horizon, score.protocol)] += "*"
        yield f"{dataset}: RMSE {unit}, by horizon", cells
    if targets := scores["board"].iloc[0].targets:
        yield f"{dataset}: the unit of Table 9", _compare_price_levels(paper["one_step"], targets)
    # Ranks and gains are ratios, and so are the same under either interpretation.
    yield f"{dataset}: the ablation", _summarize_ablation(errors, rmse)
    vmd = scores[scores["model"].isin(["metl", "ridge + VMD"]) & (scores["protocol"] != "paper")]
    if WHOLE_SERIES in set(vmd["protocol"]):
        vmd = vmd.replace({"protocol": {"causal": "trailing"}})
        ratios = vmd.pivot(index="model", columns=["horizon", "protocol"], values="relative_rmse")
        title = f"{dataset}: RMSE over no-change's, by horizon and by what VMD decomposes"
        yield title, ratios.sort_index(axis=1).map(format_fixed, decimals=2)


def _join_published(published: pd.DataFrame, scores: pd.DataFrame, name: str) -> pd.DataFrame:
    """Models by (horizon, source), where the sources are the paper and each protocol."""
    sources = {PUBLISHED: published} | {
        protocol: rows.pivot(index="model", columns="horizon", values=name)
        for protocol, rows in scores.groupby("protocol")
    }
    table = pd.concat(sources, axis=1).swaplevel(axis=1)
    return table[[(h, s) for h in HORIZONS for s in (PUBLISHED, *PROTOCOLS) if (h, s) in table]]


def _compare_price_levels(one_step: dict[str, list[float]], targets: Targets) -> pd.DataFrame:
    """MAE over MAPE is about the mean target, in the unit of the MAE."""
    implied = 100 * np.divide(one_step["mae"], one_step["mape"])
    mean = targets.actual.mean()
    levels = {
        "100 x published MAE / MAPE, lowest of the ten models": implied.min(),
        "100 x published MAE / MAPE, highest": implied.max(),
        "our test prices, in the price's unit": mean,
        "our test prices, in % of the range": 100
        * (mean - targets.min_price[0])
        / targets.price_range[0],
    }
    return pd.DataFrame({("mean", "price"): levels}).map(format_fixed, decimals=1)


def _summarize_ablation(rmse: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    """For each column of `rmse`: METL's rank and gains, and the rank correlation with the paper."""
    summaries = {}
    for (horizon, source), column in rmse.loc[published.index].items():
        gains = 100 * (1 - column["metl"] / column.drop("metl"))
        summaries[horizon, source] = {
            "METL's rank": format_fixed(column.rank()["metl"], 0),
            "least gain, %": format_fixed(gains.min(), 0),
            "most gain, %": format_fixed(gains.max(), 0),
            "Kendall's tau": format_fixed(column.corr(published[horizon], "kendall"), 2),
        }
    return pd.DataFrame(summaries)


def _build_swarm_tables(
    scores: pd.DataFrame, paper: dict[str, list[float]]
) -> Iterator[TitledTable]:
    scores = scores[(scores["horizon"] == 1) & scores["protocol"].isin(PROTOCOLS)]
    if scores.empty:
        return
    # A model that selects no features belongs to both groups.
    groups = [scores[scores["group"].isin([name, ""])].assign(group=name) for name in "AB"]
    ratios = pd.concat(groups).pivot(
        index="model", columns=["protocol", "group", "split"], values="relative_rmse"
    )
    models = [*paper, *ratios.index.difference(list(paper))]
    ratios = ratios.reindex(models, columns=[(p, *c) for p in PROTOCOLS for c in SWARM_CASES])
    title = f"{SWARM_DATASET}: RMSE over no-change's, by group and split"
    yield title, ratios.map(format_fixed, decimals=3)
    published = pd.DataFrame(paper.values(), list(paper), [(PUBLISHED, *c) for c in SWARM_CASES])
    ranks = pd.concat([published, ratios.loc[list(paper)].rank()], axis=1)
    yield f"{SWARM_DATASET}: ranks among the six swarms", ranks.map(format_fixed, decimals=0)


def _build_stone_tables(scores: pd.DataFrame, paper: dict[str, float]) -> Iterator[TitledTable]:
    for dataset, title in STONE_TITLES.items():
        rows = scores[(scores["dataset"] == dataset) & scores["protocol"].isin(PROTOCOLS)]
        if rows.empty:
            continue
        columns = {("R²", PUBLISHED): pd.Series(paper)} | {
            (heading, protocol): rows[rows["protocol"] == protocol].set_index("model")[name]
            for heading, name in (("R²", "pooled_r2"), ("Rel. RMSE", "relative_rmse"))
            for protocol in PROTOCOLS
        }
        yield title, pd.concat(columns, axis=1).map(format_fixed, decimals=3)


def _format_cells(cells: pd.DataFrame) -> str:
    headings = ["", *(" ".join(map(str, column)) for column in cells.columns)]
    return format_markdown_table([headings, *map(list, cells.itertuples())], label_index=0)

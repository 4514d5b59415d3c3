"""What the store keeps about one run: one model, one seed, one board.

The strings in `to_dict` and `from_dict` are the stored format, and stay when attributes are
renamed. Unknown fields are ignored, and a missing optional field takes its default.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

FORMAT = 1


@dataclass(frozen=True)
class Board:
    """What runs must share to be ranked together."""

    dataset: str
    data: str  # a hash of the whole data
    protocol: str
    switches: tuple[str, ...]  # the protocol's switches that are on; none under `causal`
    split: str
    horizon: int
    targets: str  # a hash of the series, origins and dates that are forecast
    frequency: str
    synthetic: bool

    def to_dict(self) -> dict[str, Any]:
        """Run keys hash these names and values, and a board's id hashes the values in order."""
        return {
            "dataset": self.dataset,
            "data": self.data,
            "protocol": self.protocol,
            "switches": self.switches,
            "split": self.split,
            "horizon": self.horizon,
            "targets": self.targets,
            "frequency": self.frequency,
            "synthetic": self.synthetic,
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return cls(
            dataset=stored["dataset"],
            data=stored["data"],
            protocol=stored["protocol"],
            switches=tuple(stored.get("switches", ())),
            split=stored["split"],
            horizon=stored["horizon"],
            targets=stored["targets"],
            frequency=stored["frequency"],
            synthetic=stored.get("synthetic", False),
        )


@dataclass(frozen=True)
class Record:
    """A run's description. Its forecasts and curves are read separately, on demand."""

    key: str  # a hash of all that decides the result but the seed: a row of a board
    seed: int
    board: Board
    model: str  # as shown: "mlp-mfo"
    settings: dict[str, Any]  # flat, named as overrides: {"train.epochs": 50, "refit": None}
    revision: int = 1  # the configuration's `revision`
    source: str | None = None  # a hash of the code of a user's model
    random: bool = False
    imported: bool = False
    error: str | None = None  # set if the run failed, and then it has no forecasts
    parameters: int | None = None
    validation_loss: float | None = None
    seconds: dict[str, float] = field(default_factory=dict)  # this seed's share, by stage
    created: str = ""
    device: str = ""
    versions: dict[str, str] = field(default_factory=dict)
    config: dict[str, Any] = field(default_factory=dict)
    component_revisions: dict[str, int] = field(default_factory=dict)  # those above 1, by id
    source_names: tuple[str, ...] = ()  # the configuration's names of the code in `source`
    release_date: str | None = None  # of a pretrained model, in ISO format
    has_own_quantiles: bool = False  # whether the quantile columns are the model's, not calibrated

    def to_dict(self) -> dict[str, Any]:
        # Release 0.1.0 rejects unknown fields, so later ones are written only when they are set.
        later_fields = {
            "component_revisions": self.component_revisions,
            "source_names": self.source_names,
            "release_date": self.release_date,
            "has_own_quantiles": self.has_own_quantiles,
        }
        return {
            "key": self.key,
            "seed": self.seed,
            "board": self.board.to_dict(),
            "model": self.model,
            "settings": self.settings,
            "revision": self.revision,
            "source": self.source,
            "random": self.random,
            "imported": self.imported,
            "error": self.error,
            "parameters": self.parameters,
            "validation_loss": self.validation_loss,
            "seconds": self.seconds,
            "created": self.created,
            "device": self.device,
            "versions": self.versions,
            "config": self.config,
        } | {name: value for name, value in later_fields.items() if value}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return cls(
            key=stored["key"],
            seed=stored["seed"],
            board=Board.from_dict(stored["board"]),
            model=stored["model"],
            settings=stored.get("settings", {}),
            revision=stored.get("revision", 1),
            source=stored.get("source"),
            random=stored.get("random", False),
            imported=stored.get("imported", False),
            error=stored.get("error"),
            parameters=stored.get("parameters"),
            validation_loss=stored.get("validation_loss"),
            seconds=stored.get("seconds", {}),
            created=stored.get("created", ""),
            device=stored.get("device", ""),
            versions=stored.get("versions", {}),
            config=stored.get("config", {}),
            component_revisions=stored.get("component_revisions", {}),
            source_names=tuple(stored.get("source_names", ())),
            release_date=stored.get("release_date"),
            has_own_quantiles=stored.get("has_own_quantiles", False),
        )


@dataclass(frozen=True)
class Audit:
    """Whether any of a row's forecasts changed when later data was perturbed."""

    key: str
    leaks: bool
    detail: str

    def to_dict(self) -> dict[str, Any]:
        return {"key": self.key, "leaks": self.leaks, "detail": self.detail}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return cls(key=stored["key"], leaks=stored["leaks"], detail=stored.get("detail", ""))

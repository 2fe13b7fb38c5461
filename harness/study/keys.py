"""The key that a record lies under, and whether what is stored there still holds."""

import os
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from harness.study import machine
from harness.study.digests import own_code, short_hash
from harness.study.enums import Stage
from harness.study.loading import Loaded
from harness.study.paths import shown
from harness.study.records import Provenance, Record, Stamp, Timing
from harness.study.sources import Sources
from harness.study.spec import StudySpec
from harness.study.store import Results


@dataclass
class Basis:
    """What the records under one key are computed from."""

    provenance: Provenance
    own_code: str
    layers: dict[str, Sources]  # the user's, by spec

    def was_edited(self, loads: list[Loaded]) -> bool:
        return own_code() != self.own_code or any(
            self.layers[loaded.spec].were_edited(loaded) for loaded in loads
        )

    def stamps(self, loads: list[Loaded]) -> list[Stamp]:
        return [
            sources.stamp([loaded for loaded in loads if loaded.spec == spec])
            for spec, sources in self.layers.items()
        ]

    def matches(self, record: Record) -> bool:
        return all(map(Sources.match, self.layers.values(), record.loaded))


class Gpus(NamedTuple):
    """Their models. Timing is on this machine, while the other jobs may be on a cluster."""

    of_jobs: str = ""
    of_timing: str = ""


class Keys:
    def __init__(
        self,
        spec: StudySpec,
        sources: dict[str, Sources],
        gpus: Gpus,
        stored: Results,
        salt: str,
    ) -> None:
        self.spec, self.sources, self.gpus, self.salt = spec, sources, gpus, salt
        self.bases: dict[str, Basis] = {}  # by key
        self._own_code = own_code()
        self._records: dict[str, list[Record]] = defaultdict(list)
        for record in stored.records():
            self._records[record.key].append(record)

    def key(
        self, kind: type[Record], impls: list[str], details: Any, dataset: int = 0, threads: int = 1
    ) -> str:
        layers = {impl: self.sources[impl] for impl in impls if impl in self.sources}
        provenance = Provenance(
            versions=machine.versions(),
            cpu=machine.cpu(),
            machine=machine.identity(),
            threads=threads,
            device=self.spec.resources.device,
            gpu=self.gpus.of_timing if kind is Timing else self.gpus.of_jobs,
            commit=machine.commit(),
            code=short_hash([self._own_code, *(layer.contents for layer in layers.values())]),
            data=self.spec.datasets[dataset].fingerprint,
        )
        matter = provenance.model_dump(include={"versions", "device", "gpu", "code", "data"})
        # Two layers whose files look alike may yet load different helpers later.
        names = [os.path.normpath(shown(impl)) for impl in impls]
        first = short_hash([kind.__name__, names, details, matter, self.salt])
        for layer in layers.values():
            provenance.versions = layer.versions | provenance.versions
        basis = Basis(provenance, self._own_code, layers)
        afresh = kind is Timing and Stage.timing in self.spec.stages and self.spec.retime
        key = self._in_series(first, basis, afresh)
        self.bases[key] = basis
        return key

    def _in_series(self, key: str, basis: Basis, afresh: bool) -> str:
        """Each key has a next one. Take the last whose records hold, or else the first unused.

        A stale record so never shares a key with a new one, which it would hide if that failed.
        """
        usable = None
        while self._records[key]:
            if not afresh and all(map(basis.matches, self._records[key])):
                usable = key
            key = short_hash(key)
        return usable or key

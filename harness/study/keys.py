"""The key that a record lies under, and whether what is stored there still holds."""

import os
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from harness.study import machine
from harness.study.digests import own_code, short_hash
from harness.study.loading import Loaded
from harness.study.records import Provenance, Record, Stamp
from harness.study.request import Request, shown
from harness.study.sources import Sources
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


class Keys:
    def __init__(
        self,
        request: Request,
        sources: dict[str, Sources],
        gpus: dict[str, str],  # by stage: timing is here, while the rest may be on a cluster
        stored: Results,
        salt: str,
    ) -> None:
        self.request, self.sources, self.gpus, self.salt = request, sources, gpus, salt
        self.bases: dict[str, Basis] = {}  # by key
        self._own_code = own_code()
        self._records: dict[str, list[Record]] = defaultdict(list)
        for record in (
            *stored.runs.values(),
            *stored.agreements.values(),
            *stored.timings.values(),
        ):
            self._records[record.key].append(record)

    def key(self, stage: str, specs: list[str], details: Any, threads: int = 1) -> str:
        layers = {spec: self.sources[spec] for spec in specs if spec in self.sources}
        provenance = Provenance(
            versions=machine.versions(),
            cpu=machine.cpu(),
            machine=machine.identity(),
            threads=threads,
            device=self.request.device,
            gpu=self.gpus.get(stage, ""),
            commit=machine.commit(),
            code=short_hash([self._own_code, *(layer.contents for layer in layers.values())]),
            data=self.request.dataset.fingerprint,
        )
        matter = provenance.model_dump(include={"versions", "device", "gpu", "code", "data"})
        # Two layers whose files look alike may yet load different helpers later.
        names = [os.path.normpath(shown(spec)) for spec in specs]
        first = short_hash([stage, names, details, matter, self.salt])
        for layer in layers.values():
            provenance.versions = layer.versions | provenance.versions
        basis = Basis(provenance, self._own_code, layers)
        afresh = stage == "timing" and stage in self.request.stages and self.request.retime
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

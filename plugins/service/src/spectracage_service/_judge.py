"""From inputs to logged verdicts, for the service and the watcher alike."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal

import attrs
import numpy as np
import spectracage as sc
import spectracage_diagnosis

from spectracage_service._drift import Drift
from spectracage_service._inputs import Input, Reader, checksum_of, digest, fingerprints
from spectracage_service._log import Entry, Log, Record

Explain = Literal["prediction", "risk"] | bool


@attrs.frozen
class Wishes:
    """What is wanted beyond the verdict."""

    repair: bool = False
    explain: Explain = False

    def __bool__(self) -> bool:
        return bool(self.repair or self.explain)


@attrs.frozen(eq=False)
class Judge:
    """Several threads may use it at once."""

    cage: sc.Cage
    name: str
    checksum: str
    reader: Reader
    log: Log
    drift: Drift

    @classmethod
    def open(
        cls, file: Path, reader: Reader, log: Path, false_alarm: float | None, new_monitor: bool
    ) -> Judge:
        """``file`` is where the reader's cage was loaded from."""
        checksum, opened = checksum_of(file), Log(log)
        try:
            drift = Drift(reader.cage, checksum, opened)
            drift.start(false_alarm, new_monitor)
        except BaseException:
            opened.close()
            raise
        return cls(reader.cage, file.name, checksum, reader, opened, drift)

    def require_repair(self) -> None:
        """Raise ``ConfigError`` if this cage cannot repair."""
        spectracage_diagnosis.repair(self.cage, self.cage.background[:1], sigma=self.cage.sigma)

    def entries(self, given: Input, wishes: Wishes) -> list[Entry]:
        verdict = self.cage.assess(given.data)
        if wishes.repair:
            mended = spectracage_diagnosis.repair(self.cage, given.data, verdict=verdict)
            records = mended.to_records()
        else:
            records = verdict.to_records()
        for row, record in enumerate(records if wishes.explain else ()):
            record["explanation"] = self.explanation(given.data[row], record, wishes.explain)
        return self._entries([given], verdict, records)[0]

    def entries_of_file(self, given: Input, name: str, wishes: Wishes) -> list[Entry]:
        """A file that the cage refuses, as for its σ, is one rejected row."""
        try:
            return self.entries(given, wishes)
        except sc.DataError as error:
            return self.entries(self.reader.refused(name, given.checksum, str(error)), wishes)

    def together(self, inputs: Sequence[Input]) -> list[list[Entry]]:
        """The entries of each of several inputs with no σ, for about the cost of one."""
        verdict = self.cage.assess(np.concatenate([one.data.X for one in inputs]))
        return self._entries(inputs, verdict, verdict.to_records())

    def logged(self, groups: Sequence[Sequence[Entry]]) -> list[list[bytes]]:
        """Write them all in one transaction, and return each group's records as JSON."""
        texts = iter(self.log.add(self.checksum, [*chain(*groups)]))
        return [[*islice(texts, len(group))] for group in groups]

    def explanation(self, row: sc.Dataset, record: Record, of: Explain) -> dict[str, Any]:
        """True stands for the prediction of an accepted row, and the risk of a rejected one."""
        subject = of if isinstance(of, str) else "prediction" if record["accepted"] else "risk"
        try:
            found = self.cage.explain(row, of=subject)
        except sc.SpectracageError as error:
            return {"of": subject, "values": None, "notes": [str(error)]}
        values = dict(zip(found.output_names, found.values.T.tolist(), strict=True))
        bands = {} if found.bands is None else {"bands": dict(found.bands)}
        return {
            "of": subject,
            "method": found.method,
            "values": values,
            "notes": found.notes,
        } | bands

    def _entries(
        self, inputs: Sequence[Input], verdict: sc.Verdict, records: list[Record]
    ) -> list[list[Entry]]:
        risks = np.array([verdict.risk, *verdict.indicator_risks.values()], float).T
        rows = zip(records, risks, strict=True)
        return [
            [self._entry(one, row, key, *next(rows)) for row, key in enumerate(fingerprints(one))]
            for one in inputs
        ]

    def _entry(self, given: Input, row: int, key: bytes, record: Record, risks: sc.Array) -> Entry:
        record["id"], sigma = given.ids[row], given.data.sigma
        if sigma is not None and sigma.ndim == 2:
            sigma = sigma[row]
        # The monitor's promise is for independent samples. A spectrum that is sent again is not
        # one, and a stray file says nothing about the instrument.
        own = key if given.groups is None else f"group {given.groups[row]}".encode()
        sample = None if record["code"] == "unreadable" else digest(self.checksum.encode() + own)
        return Entry(record, given.checksum, given.data.X[row], sigma, key, sample, risks)

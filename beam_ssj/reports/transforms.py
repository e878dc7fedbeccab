"""WriteReport: what a transform found, as one HTML page."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

import apache_beam as beam
import pyarrow as pa

from beam_ssj.errors import InputError
from beam_ssj.fields.access import Field
from beam_ssj.io.formats.table_formats import PAGE_FORMAT
from beam_ssj.io.storage.files import PathLike
from beam_ssj.io.write.write_table import Output, write_outputs
from beam_ssj.steps.batches import Rows, to_rows
from beam_ssj.steps.inputs import with_documents
from beam_ssj.steps.mapping import SideInput, map_batches
from beam_ssj.steps.own_rows import RowFields, lookup_of
from beam_ssj.steps.transform import Transform


class Findings(Protocol):
    """The one element of a collection `findings`."""

    def quoted_ids(self) -> Sequence[Sequence[str]]:
        """Gives, for each side, the ids of the documents whose texts the page shows."""

    def html(self, texts: Sequence[Mapping[str, str]]) -> str: ...


class _Page(NamedTuple):
    html: str


class WriteReport(Transform):
    """Writes the `findings` of a transform with `with_findings=True` as a self-contained page.

        result = documents | Deduplicate(0.8, with_findings=True)
        {"findings": result.findings, "left": documents} | WriteReport("report.html")

    The documents, with "right" for two collections, give the texts that the page quotes.

    Args:
        path: of the page.
        id, text: as for `Tokenize`.
    """

    def __init__(
        self, path: PathLike, *, id: Field | None = None, text: Field | None = None
    ) -> None:
        super().__init__()
        self._path, self._fields = path, RowFields(id, text)

    def expand(self, given: Mapping[str, beam.PCollection]) -> beam.pvalue.PDone:
        output = self.output(given)
        write_outputs([output], None)
        return beam.pvalue.PDone(output.rows.pipeline)

    def output(self, given: Mapping[str, beam.PCollection]) -> Output:
        """Gives the page as an Output, for a job that commits all its outputs together."""
        findings, sides = with_documents(given, "findings", "WriteReport")
        texts = []
        for number, (name, side) in enumerate(sides.items()):
            wanted = findings | f"ToQuote{name}" >> map_batches(_quoted_ids, number)
            fetched = lookup_of(side, f"Quotable{name}", self._fields).texts(wanted, f"Quote{name}")
            texts.append(SideInput(fetched, _by_id))
        page = findings | "DrawReport" >> map_batches(_draw, *texts)
        return Output(
            page | "UnpackReport" >> to_rows(_Page), self._path, PAGE_FORMAT, is_merged_alone=True
        )


def _quoted_ids(findings: Findings, side: int) -> Iterator[Rows]:
    for ids in findings.quoted_ids()[side : side + 1]:
        yield Rows(pa.table({"id": pa.array(ids, pa.large_string())}))


def _by_id(batches: Iterable[Rows]) -> dict[str, str]:
    return {row["id"]: row["text"] for batch in batches for row in batch.table.to_pylist()}


def _draw(findings: Findings, *texts: Mapping[str, str]) -> Iterator[Rows]:
    if len(findings.quoted_ids()) > len(texts):
        raise InputError("the report of two collections needs their documents: 'left' and 'right'")
    yield Rows.from_rows([_Page(findings.html(texts))], _Page)

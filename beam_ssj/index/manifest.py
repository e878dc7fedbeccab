"""The manifest, which says what one version of an index is made of, and its commit."""

import functools
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import TypeVar

import msgspec

from beam_ssj.errors import InputError
from beam_ssj.fields.marked_text import View
from beam_ssj.index.folder import Folder
from beam_ssj.join.measures import Similarity
from beam_ssj.text.tokenizer import Tokenizer

FORMAT = 1
TOKEN_HASH = "murmur3_x64_128_low60"
MEASURES = ("jaccard", "cosine", "dice")
VERSIONS, SEGMENTS = "versions", "segments"

T = TypeVar("T")


class Settings(msgspec.Struct, frozen=True):
    measure: str
    threshold: str  # a fraction, such as "4/5"
    tokenizer: str
    ngram: int
    stopwords: tuple[str, ...]
    fold_accents: bool
    unicode_version: str
    token_hash: str
    # An index that lacks these two was made with these values.
    view: View = "tokens"
    count_boilerplate: bool = True

    @property
    def similarity(self) -> Similarity:
        return _similarity(self.measure, self.threshold)

    def load_tokenizer(self) -> Tokenizer:
        return Tokenizer(self.tokenizer, self.ngram, self.stopwords, self.fold_accents, self.view)


@functools.cache
def _similarity(measure: str, threshold: str) -> Similarity:
    return Similarity.parse(measure, Fraction(threshold))


class StoredFile(msgspec.Struct, frozen=True):
    name: str
    size: int
    crc32: int
    rows: int
    columns: dict[str, tuple[int, int, int]]  # where its offsets, its data and its checks begin


class Segment(msgspec.Struct, frozen=True):
    tokens: int
    sets: tuple[StoredFile, ...]
    postings: tuple[StoredFile, ...]

    @property
    def documents(self) -> int:
        return sum(file.rows for file in self.sets)


class Manifest(msgspec.Struct, frozen=True):
    """Version 0 is an index that is yet to be made."""

    settings: Settings
    version: int = 0
    run: str = ""  # tells a retried commit from another update's
    order: StoredFile | None = None
    deleted: StoredFile | None = None
    segments: tuple[Segment, ...] = ()

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files())

    def files(self) -> Iterator[StoredFile]:
        yield from filter(None, (self.order, self.deleted))
        for segment in self.segments:
            yield from segment.sets + segment.postings


class _Envelope(msgspec.Struct):
    format: int
    crc32: int = 0
    index: msgspec.Raw = msgspec.Raw()


def _manifest_name(version: int) -> str:
    return f"{VERSIONS}/{version:08}/manifest.json"


def latest_version(folder: Folder) -> int:
    return max((int(name) for name in folder.entries(VERSIONS) if name.isdecimal()), default=0)


def open_latest(folder: Folder, open_version: Callable[[int], T]) -> T:
    """Tries again if a compaction removes a version's files while they are being opened."""
    while True:
        version = latest_version(folder)
        try:
            return open_version(version)
        except InputError:
            if latest_version(folder) == version:
                raise


def read_manifest(folder: Folder, version: int) -> Manifest:
    if not version:
        raise InputError(f"{folder.name}: no index is there; the job index makes one")
    name = f"{folder.name}/{_manifest_name(version)}"
    try:
        envelope = msgspec.json.decode(folder.read(_manifest_name(version)), type=_Envelope)
        if envelope.format != FORMAT:
            raise InputError(f"{name}: has the format {envelope.format}; upgrade beam_ssj")
        if zlib.crc32(envelope.index) != envelope.crc32:
            raise msgspec.DecodeError("its checksum is wrong")
        manifest = msgspec.json.decode(envelope.index, type=Manifest)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or 'is missing'}") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{name}: is damaged ({error}); restore it from a copy") from None
    if manifest.settings.token_hash != TOKEN_HASH:
        raise InputError(f"{name}: has the hash {manifest.settings.token_hash}; upgrade beam_ssj")
    return manifest


def unicode_warning(folder: Folder, settings: Settings) -> str | None:
    if settings.unicode_version == unicodedata.unidata_version:
        return None
    return (
        f"{folder.name} was made with Unicode {settings.unicode_version}, and this Python has "
        f"{unicodedata.unidata_version}: characters that only one of them knows are cut differently"
    )


def run_folder(version: int, run: str) -> str:
    """Names the folder into which a run writes the files of this future version."""
    return f"{SEGMENTS}/{version:08}-{run}"


def overtaken(folder: Folder) -> InputError:
    return InputError(
        f"{folder.name}: another update changed the index first, so this one changed nothing; "
        "run it again"
    )


def commit(folder: Folder, manifest: Manifest) -> Manifest:
    """Makes this the current version, unless another update has taken its number.

    No manifest is ever removed, or a slow update could take a number again and be lost.
    """
    content = msgspec.json.encode(manifest)
    envelope = _Envelope(FORMAT, zlib.crc32(content), msgspec.Raw(content))
    folder.publish(_manifest_name(manifest.version), msgspec.json.encode(envelope) + b"\n")
    stored = read_manifest(folder, manifest.version)  # after a retry, the first attempt's
    if stored.run != manifest.run:
        folder.remove(folder.sizes(run_folder(manifest.version, manifest.run)))
        raise overtaken(folder)
    return stored


def remove_unused(folder: Folder, manifest: Manifest, of_earlier_versions: bool) -> None:
    """Removes what failed updates left, and spares updates that began after this commit."""
    first = run_folder(0 if of_earlier_versions else manifest.version, "")
    past, used = run_folder(manifest.version + 1, ""), {file.name for file in manifest.files()}
    folder.remove([name for name in folder.sizes(SEGMENTS).keys() - used if first <= name < past])

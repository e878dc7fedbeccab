"""An update of an index with its steps called in turn, as the pipeline calls them."""

import secrets
import unicodedata
from collections import defaultdict

import numpy as np
import pyarrow as pa

from beam_ssj.index.folder import local_folder
from beam_ssj.index.manifest import TOKEN_HASH, Manifest, Settings, latest_version, read_manifest
from beam_ssj.index.order import Order
from beam_ssj.index.sets import SortedSets
from beam_ssj.index.snapshot import Snapshot
from beam_ssj.index.tables import read_list
from beam_ssj.index.update import Plan, Update, numbered


def begin(
    path, compact=False, measure="jaccard", threshold="4/5", ngram=1, tokenizer="words", **more
):
    folder = local_folder(path)
    if version := latest_version(folder):
        base = read_manifest(folder, version)
    else:
        unicode = unicodedata.unidata_version
        base = Manifest(
            Settings(measure, threshold, tokenizer, ngram, (), False, unicode, TOKEN_HASH, **more)
        )
    return Update(folder, base, secrets.token_hex(6), compact)


def stage(update, documents=(), delete=(), batch=25):
    """The arguments of the commit."""
    snapshot, documents = Snapshot(update.folder, update.base), list(documents)
    gone = snapshot.numbers(pa.array(delete, pa.large_string()))
    gone, coded = gone[gone >= 0], []
    for start in range(0, len(documents), batch):
        columns = zip(*documents[start : start + batch], strict=True)
        (tokens,) = snapshot.tokenizer.tokenize(*(pa.array(c, pa.large_string()) for c in columns))
        coded.append(update.code(SortedSets.of(tokens)))
    if update.compacts:
        files = numbered(file for segment in update.base.segments for file in segment.sets)
        coded += [update.survivors(*each, np.union1d(snapshot.deleted, gone)) for each in files]
    plan = Plan.of(update.write_sets([each]) for each in coded if len(each.ids))
    stored = update.base.order
    if update.renews_order:
        stored = update.write_order(update.sample(file, plan) for file in plan.files)
    order, parts = Order(read_list(update.folder, stored)), defaultdict(list)
    for each in numbered(plan.files):
        for number, part in update.post(*each, plan, order):
            parts[number].append(part)
    return plan, stored, {n: update.write_postings(n, parts[n], plan) for n in parts}, gone


def change(path, documents=(), delete=(), **settings):
    update = begin(path, **settings)
    update.clear_up(update.commit(*stage(update, documents, delete)))

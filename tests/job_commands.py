"""The commands that must give the same output locally, on Flink, Spark, Prism and Dataflow.

A new job needs a line in COMMANDS. `{data}` is the folder of public files, and `{examples}` ours.
An engine's time goes by the number of steps, so one line with many options is cheaper than several.
"""

import contextlib
import json
import shlex
from pathlib import Path
from typing import NamedTuple

from duplicate_oracle import licensed_texts

from beam_ssj import Index
from beam_ssj.main import main

EXAMPLES = Path(__file__).parents[1] / "examples"
SAMPLE = "--input {data}/shakespeare/sample.txt --format keyed"
RECORDS = "--input {data}/records/DBLP2.csv --right {data}/records/ACM.csv --text_field title"
CRAWL = "--input {data}/web/cc2026.wat.gz"
HISTORY = "--input {examples}/history.xml"
HEADLINES = "--input {examples}/headlines.csv --threshold 0.6 --ngram 1"
WIRE = "--input {examples}/wire.csv --id_field story --text_field title"
COMMANDS = {
    "prefix": "--input {data}/shakespeare/preprocessed.txt --format keyed --split_size 1M"
    " --output pairs.tsv",
    "pairwise": f"{SAMPLE} --method pairwise --output parts/",
    "right": f"{RECORDS} --group_by year --with_text --output pairs.csv",
    "match": f"match {RECORDS} --block_on year --with_fields venue --output matches.csv",
    "match once": "match --input {examples}/shop.csv --right {examples}/catalogue.csv --one_to_one"
    " --gold {examples}/shop_gold.csv --report report.html --output matches.tsv",
    "resolve": "resolve --input {examples}/customers.csv --output marked.csv --merged entities.csv"
    " --report report.html --save_model model.json",
    "hot list": "--input {made}/hot.txt --threshold 0.3 --max_task_tokens 500 --output parts/",
    "empty": "--input {made}/unlike.txt --output pairs.tsv",
    "bad records": "--input {made}/broken.csv --skip_bad_records --output pairs.jsonl",
    "lsh join": f"{SAMPLE} --method lsh --threshold 0.6 --output pairs.tsv",
    "dedup": f"dedup {SAMPLE} --ngram 1 --threshold 0.5 --chains --count_boilerplate"
    " --output kept.txt --removed removed.tsv",
    "boilerplate": "dedup --input {made}/licensed.tsv --split_size 8K --output kept.tsv"
    " --removed removed.tsv --report report.html",
    "groups": f"dedup {RECORDS} --group_by year --output kept.csv --removed removed.tsv",
    "passages in groups": "passages --input {data}/records/ACM.csv --text_field title --min_words 4"
    " --group_by venue,year --output cut.csv",
    "index": f"index {HEADLINES} --output headlines.index/",
    "join index": f"join {WIRE} --index {{made}}/index --output pairs.tsv",
    "dedup index": f"dedup {WIRE} --index {{made}}/index --output kept.csv --removed removed.tsv",
    "passages": "passages --input {examples}/shards --min_words 12 --output cut/ --mirror"
    " --removed cuts.tsv --report report.html",
    "decontaminate": "decontaminate --input {examples}/shards --against {examples}/quiz.jsonl"
    " --against_text_field question --output marked.jsonl --annotate --report report.html",
    "sweep": f"sweep {SAMPLE} --threshold 0.7 --output sweep.tsv",
    "blocks": f"lsh {SAMPLE} --num_hashes 8 --rows_per_band 2 --max_block_size 5 --output b.jsonl",
    "evaluate": f"evaluate {SAMPLE} --threshold 0.5 --output figures.tsv --report report.html",
    "generate": "generate --words {data}/sets/top_words.txt --count 500 --output sentences.txt",
    "cluster": f"cluster {SAMPLE} --ngram 4 --threshold 0.5 --output members.tsv",
    "anchors": f"anchors {CRAWL} --count hosts --by_target --level domain --top_k 2"
    " --output anchors.csv",
    "links": f"links {CRAWL} --output links.tsv",
    "edges": f"edges {CRAWL} --level domain --vertices vertices.txt --output edges.txt",
    "aggregate": "aggregate --input {examples}/anchor_counts.tsv --output anchors.tsv",
    "aggregate edges": "aggregate --input {made}/graph.tsv --by_target --output targets.tsv",
    "revisions": f"revisions {HISTORY} --output diffs.jsonl",
    "reconstruct": "reconstruct --input {made}/diffs.jsonl --output texts.jsonl",
    "authors": f"authors {HISTORY} --by revision --count words=[a-z]+ --output effects.tsv",
    "wikilinks": f"wikilinks {HISTORY} --output changes.tsv",
    "preprocess": f"preprocess {SAMPLE} --output sets.txt --save_frequencies counts.txt",
}
# What a command needs in `{made}`: files of MADE, and the outputs of PREPARATIONS.
PREPARATIONS = [
    f"index {HEADLINES} --output index",
    f"revisions {HISTORY} --output diffs.jsonl",
]
MADE = {
    "graph.tsv": "source\ttarget\tweight\na.org\tc.org\t2\nb.org\tc.org\t1\na.org\tc.org\t1\n",
    "hot.txt": "".join(f"everywhere kind{number % 7} own{number}\n" for number in range(400)),
    "licensed.tsv": "id\ttext\n" + "".join(f"{k}\t{text}\n" for k, text in licensed_texts(3, 130)),
    "unlike.txt": "one line\nanother sentence\n",
    "broken.csv": "id,text\n1,a\n2,a,b\n1,a\n4,a\n",
}


class Result(NamedTuple):
    files: dict
    counters: dict  # those that were raised


class Commands:
    """Fills in the lines of COMMANDS, and runs each locally once."""

    def __init__(self, data, scratch):
        self._folders = {"data": data, "examples": EXAMPLES, "made": scratch / "made"}
        self._scratch, self._local = scratch, {}
        self._folders["made"].mkdir()
        with contextlib.chdir(self._folders["made"]):
            for name, text in MADE.items():
                Path(name).write_text(text)
            for line in PREPARATIONS:
                assert main(self._words(line)) == 0

    def _words(self, line):
        return [word.format(**self._folders) for word in shlex.split(line)]

    def arguments(self, case):
        return self._words(COMMANDS[case])

    def local_result(self, case):
        if case not in self._local:
            folder, metrics = self._scratch / f"local {case}", self._scratch / "metrics.json"
            folder.mkdir()
            with contextlib.chdir(folder):
                assert main([*self.arguments(case), f"--metrics={metrics}"]) == 0
            self._local[case] = result_in(folder, json.loads(metrics.read_text())["counters"])
            assert all(self._local[case])
        return self._local[case]


def result_in(folder, counters):
    raised = {name: value for name, value in counters.items() if value}
    raised.pop("comparisons", None)  # tasks that know less of a cluster compare more
    if "sieved_documents" in counters:  # Sets of very different sizes then meet only in few shards.
        raised.pop("index_pairs", None)
    return Result(_contents(folder), raised)


def _contents(folder):
    """Each file's bytes. How rows fall into parts is up to the runner, so parts are merged."""
    if folder.suffix == ".index":  # its files have random names, so its answers stand for them
        return list(map(Index(folder).query, (EXAMPLES / "headlines.csv").read_text().splitlines()))
    parts = [part.read_bytes().splitlines() for part in folder.glob("part-*-ssj.[ct]sv")]
    found = {
        path.name: _contents(path) if path.is_dir() else path.read_bytes()
        for path in folder.iterdir()
        if not path.match("part-*-ssj.[ct]sv")
    }
    if parts:
        found["parts"] = {part[0] for part in parts}, sorted(r for part in parts for r in part[1:])
    return found

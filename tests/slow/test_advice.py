"""What a message advises works when it is followed."""

import shlex

import pytest

FILES = {
    "in.txt": b"a b\nb a\n",
    "latin.txt": b"caf\xe9\n",
    "table.dat": b"id,body\n1,a\n",
    "quotes.tsv": b'id\ttext\n1\t"a" b\n2\t"c\n',
}
JOIN = "--input in.txt --output o.tsv"


@pytest.mark.parametrize(
    ("call", "advice", "mended"),
    [
        ("dedup --input in.txt --output o.txt --removed r.txt", ".tsv", "--removed r.tsv"),
        ("--input in.txt --output o.txt", "in / for a folder", "--output o/"),
        ("--input latin.txt --output o.tsv", "--encoding", "--encoding latin-1"),
        ("--input table.dat --text_field body --output o.tsv", "--format csv", "--format csv"),
        ("--input quotes.tsv --output o.tsv", "--no_quoting", "--no_quoting"),
        (f"{JOIN} --one_to_one", "--right", "--right in.txt"),
        (f"{JOIN} --memory 2", "512M", "--memory 512M"),
        (f"{JOIN} --num_shards 100000000", "from 1 to", "--num_shards 1"),
        (f"{JOIN} --ngram 100000", "at most", "--ngram 2"),
    ],
)
def test_the_advised_flag_mends_the_call(call, advice, mended, folder, refused, run):
    for name, content in FILES.items():
        (folder / name).write_bytes(content)
    assert advice in refused(*shlex.split(call))
    assert run(*shlex.split(f"{call} {mended}")).counters["documents"]


@pytest.mark.parametrize(
    ("job", "typed", "meant"),
    [
        ("join", "--exact", "--method prefix"),
        ("dedup", "--exact", "--method prefix"),
        ("join", "--lsh", "--method lsh"),
        ("join", "--cosine", "--measure cosine"),
        ("join", "--treshold=0.5", "--threshold"),
        ("join", "--num_worker=2", "--workers"),
        ("join", "--text-field=a", "--text_field"),
        ("join", "--runer=x", "--runner"),
    ],
)
def test_our_own_flags_are_suggested_before_beams(job, typed, meant, refused):
    assert f"did you mean {meant}?" in refused(job, *JOIN.split(), typed)

import csv
import io
import random
import re

import pyarrow as pa
import pytest

from beam_ssj import InputError
from beam_ssj.io.formats.table_formats import lines_format
from beam_ssj.io.formats.word_lists import read_frequencies, read_ranked_words, read_word_list
from beam_ssj.io.storage.files import Location


@pytest.fixture
def saved(folder):
    def saved(content, encoding="utf-8"):
        (folder / "f.txt").write_bytes(content.encode(encoding))
        return Location.of("f.txt"), encoding

    return saved


def counts(location, encoding):
    blocks = read_frequencies(location, encoding)
    return [pair for words, n in blocks for pair in zip(words.to_pylist(), n, strict=True)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "content",
    [
        "the\r\n\r\n été \rof",
        "# English and French\n#Taken from a book\nthe\nété\nof\n",
        " | A stop list.\n |\nthe    | an article\nété\n | us\nof|\n",
    ],
)
def test_stopwords_as_people_save_them(saved, content, encoding):
    assert read_word_list(*saved(content, encoding)) == ["the", "été", "of"]


def test_marks_that_begin_no_comment_stay(saved):
    lines = ["#", "#rt #ff", "c# f#", "|", "a | the"]
    assert read_word_list(*saved("\n".join(lines))) == lines


@pytest.mark.parametrize(
    "content",
    [
        "été 7\nthe   1200 ",
        "Word;Frequency\r\nété;7\r\n;\r\nthe; 1200\r\n",
        '"word","count"\n"été","7"\n"the","1200"',
        '"été"\t"7"\n"the"\t"1200"',
        "word,count,\nété,7,\nthe,1200,\n,,\n",
        "été#7\nthe#1200",
    ],
)
def test_counts_as_people_save_them(saved, content):
    assert counts(*saved(content)) == [("été", 7), ("the", 1200)]
    assert read_ranked_words(*saved(content)) == ["the", "été"]


@pytest.mark.parametrize(
    "line",
    [
        *(f"the{mark}1{group}200" for mark in " \t,;#" for group in ", ."),
        *(f"the{mark}noun{mark}12" for mark in " \t,;"),
        *(f"12{mark}the" for mark in " \t,;"),
        "the,12.0",
        "Word counts of 2020",
    ],
)
def test_a_line_that_could_be_misread_is_named(saved, line):
    for read in counts, read_ranked_words:
        with pytest.raises(InputError, match=re.escape("f.txt, line 2: expected 'word count'")):
            read(*saved(f"\n{line}\n"))


def random_counts(rng, letters):
    words = ["".join(rng.choices(letters, k=rng.randint(1, 5))) for _ in range(200)]
    return [(word, rng.randrange(10 ** rng.randint(1, 18))) for word in words]


@pytest.mark.parametrize("seed", range(3))
def test_saved_frequencies_are_read_back_exactly(saved, seed):
    expected, out = random_counts(random.Random(seed), 'aé1 ,;#|"'), io.BytesIO()
    table = pa.table(list(zip(*expected, strict=True)), ["word", "count"])
    lines_format(".txt", lambda table: table.columns, "\t").write(out, table.schema, [table])
    assert counts(*saved(out.getvalue().decode())) == expected


@pytest.mark.parametrize("delimiter", ",;# ")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC, csv.QUOTE_ALL])
def test_counts_are_read_as_the_csv_module_wrote_them(saved, delimiter, quoting):
    expected, out = random_counts(random.Random(quoting), f"aé'-\"{delimiter}"), io.StringIO()
    csv.writer(out, delimiter=delimiter, quoting=quoting).writerows(expected)
    assert counts(*saved(out.getvalue())) == expected

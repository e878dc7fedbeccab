import functools
import itertools
import pickle
import random
import unicodedata

import mmh3
import numpy as np
import pyarrow as pa
import pytest
import reference

from beam_ssj import Tokenize
from beam_ssj.native.hashing import hash_strings
from beam_ssj.rows import READY_TOKEN
from beam_ssj.text.normal_form import depends_on_neighbours, normal_form
from beam_ssj.text.spelling import folded, lowered, lowered_with_signs, unaccented
from beam_ssj.text.tokenizer import Tokenizer
from beam_ssj.text.tokens import Tokens

CHARACTERS = "abAB1 \t\n_'-,.éÉ\u0301ßİΣσﬁＡ²½\u00a0\u2003\x1f中文かカーب\u064eहि😀𠀀\ufdfa\0"
CHARACTERS += "ςαıiI\u0307\u030cJ\xad\u200b\u200d\ufeffกเำ้๑ကာ္ក"
# Without the bulk of Han and Hangul, which are all alike.
ASSIGNED = [
    character
    for character in map(chr, [*range(0x3500), *range(0xA000, 0xAD00), *range(0xF900, 0x20000)])
    if unicodedata.category(character) not in ("Cn", "Co")
]
UNSPACED = (
    "THAI",
    "LAO",
    "KHMER",
    "MYANMAR",
    "TAI LE",
    "NEW TAI LUE",
    "TAI THAM",
    "TAI VIET",
    "AHOM",
)


def is_invisible(character):
    spans_a_number = (
        character in "\u0600\u0601\u0602\u0603\u0604\u0605\u06dd\u070f\u0890\u0891\u08e2"
    )
    is_seen = spans_a_number or character in "\u200b\U000110bd\U000110cd"
    return unicodedata.category(character) == "Cf" and not is_seen


def plain_words(text):
    """The rules of docs/tokens.md, a character at a time."""
    text = unicodedata.normalize("NFKC", "".join(c for c in text if not is_invisible(c)))
    text = "".join(c.upper().lower() if len(c.upper()) == 1 else c.lower() for c in text)
    greek = [unicodedata.name(c, "").startswith(("GREEK", "COMBINING")) for c in f" {text} "]
    text = "".join(
        "ς" if c == "σ" and greek[at] and not greek[at + 2] else c for at, c in enumerate(text)
    )
    words, takes = [], ""
    for character in unicodedata.normalize("NFC", text.replace("i\u0307", "i")):
        kind, name = unicodedata.category(character)[0], unicodedata.name(character, "")
        if kind not in "LMN":
            takes = ""
        elif name.startswith(("CJK", "HIRAGANA", "KATAKANA")):
            words, takes = [*words, character], ""
        elif (kind == "L" and name.startswith(UNSPACED)) or character == "ာ":
            words, takes = [*words, character], "M"
        elif kind in takes:
            words[-1] += character
        else:
            words, takes = [*words, character], "LMN"
    return words


plain_tokens = functools.partial(reference.tokens, words=plain_words)


def tokenize(texts, *settings):
    ids = pa.array(map(str, range(len(texts))), pa.large_string())
    batches = Tokenizer(*settings).tokenize(ids, pa.array(["", *texts], pa.large_string())[1:])
    found = dict(row for batch in batches for row in batch.rows())
    return [found[identifier] for identifier in ids.to_pylist()]


@pytest.mark.parametrize("name", ["words", "whitespace", "chars"])
@pytest.mark.parametrize("ngram", [1, 2, 5])
@pytest.mark.parametrize("stopwords", [(), ("a", "b", "中")])
def test_tokens_are_those_of_plain_python(name, ngram, stopwords):
    rng = random.Random(ngram)
    texts = ["".join(rng.choices(CHARACTERS, k=rng.randint(0, 25))) for _ in range(300)]
    expected = [plain_tokens(text, name, ngram, stopwords) for text in texts]
    assert tokenize(texts, name, ngram, stopwords) == expected


@pytest.mark.parametrize("name", ["words", "symbols", "whitespace"])
def test_long_ascii_runs_are_cut_like_any_other_text(name):
    rng, every_code = random.Random(2), list(map(chr, range(128)))
    parts = [*every_code, "é", "中", "Word" * 40, " " * 70, *["plain words "] * 60]
    texts = ["".join(rng.choices(parts, k=rng.randint(0, 40))) for _ in range(300)]
    assert tokenize(texts, name) == [plain_tokens(text, name) for text in texts]


@pytest.mark.parametrize(
    "text", ["a中" * 999, "中" * 999, "a " * 999 + "a", "a", "", "\ufdfa" * 99]
)
def test_the_densest_texts_fit_their_buffers(text):
    assert tokenize([text, text]) == [plain_tokens(text)] * 2


@pytest.mark.parametrize("rule", [lowered, folded, unaccented, lowered_with_signs])
def test_batches_are_normalised_as_single_texts_are(rule):
    rng = random.Random(3)
    changing = [character for character in ASSIGNED if rule(character) != character]
    marks = [character for character in ASSIGNED if depends_on_neighbours(character)]
    texts = [f"A{character}Ａ\0" for character in changing + marks]
    texts += [
        "".join(rng.choices(changing, k=4)) + " Plain" * rng.randrange(30) for _ in range(3000)
    ]
    spelled = normal_form(rule)(pa.array(texts, pa.large_string()))[0].to_pylist()
    assert [text.encode().lower() for text in spelled] == [rule(t).encode().lower() for t in texts]


def test_whatever_composes_or_reorders_is_left_to_python():
    seconds = {"\u1161", "\u1175", "\u11a8", "\u11c2"}  # Hangul composes by rule, not by table
    for character in map(chr, range(0x110000)):
        parts = unicodedata.decomposition(character).split()
        if len(parts) == 2 and not parts[0].startswith("<"):
            seconds.add(chr(int(parts[1], 16)))
        if unicodedata.combining(character):
            seconds.add(character)
    assert len(seconds) > 900
    assert [character for character in seconds if not depends_on_neighbours(character)] == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("เมื่อวาน๑๒๓ok", "เ มื่ อ ว า น ๑๒๓ok"),
        ("ສະບາຍດີ", "ສ ະ ບ າ ຍ ດີ"),
        ("ភាសាខ្មែរ", "ភា សា ខ្ មែ រ"),
        ("မြန်မာစာ", "မြ န် မ ာ စ ာ"),
        ("ดีok" + " " * 70, "ดี ok"),
        ("हिन्दी བོད་སྐད 한국어", "हिन्दी བོད སྐད 한국어"),
        ("Stadt\xadver\u2060wal\ufefftung zero\u200bwidth", "stadtverwaltung zero width"),
        ("cafe\u200d\u0301 می\u200cخواهم", "café میخواهم"),
        ("DİYARBAKIR Diyarbakır di\u0307yarbakir", "diyarbakir diyarbakir diyarbakir"),
        ("ΟΔΟΣ.ΚΑΙ οδος.και Σ 3σ", "οδος και οδος και σ 3σ"),
        ("J\u030c Ϊ\u0301", "\u01f0 \u0390"),
        ("Straße Café", "straße café"),
    ],
)
def test_words_of_each_script(text, words):
    assert tokenize([text]) == [words.split()]


def test_invisible_characters_and_no_other_separators_are_dropped():
    others = [c for c in [*ASSIGNED, *map(chr, range(0xE0000, 0xE0080))] if not c.isalnum()]
    found = tokenize([f"a{character}b" for character in others])
    dropped = [character for character, words in zip(others, found, strict=True) if words == ["ab"]]
    assert dropped == list(filter(is_invisible, others))


@pytest.mark.parametrize("fold_accents", [False, True])
def test_capitals_equal_small_letters_wherever_one_letter_maps_to_one(fold_accents):
    letters = [c for c in ASSIGNED if c.upper() != c and len(c.upper()) == 1 and c.isalpha()]
    shapes = "{0}", "a{0}", "α{0}.α", "{0}{0}'{0}", "{0}\u0301", "{0}\u0307", "{0}\u0331"
    texts = [shape.format(letter) for letter in letters for shape in shapes]
    small, capital = (
        tokenize(each, "words", 1, (), fold_accents) for each in (texts, [t.upper() for t in texts])
    )
    assert [text for text, a, b in zip(texts, small, capital, strict=True) if a != b] == []


@pytest.mark.parametrize(
    ("name", "text", "tokens"),
    [
        (
            "words",
            "Crème SÃO Łódź Søren Đặng Œuvre Þórður",
            "creme sao lodz soren dang oeuvre thordur",
        ),
        ("words", "Große GROẞE Ἀθῆναι ёлка", "grosse grosse αθηναι елка"),
        ("words", "مَكْتبـــة שָׁלוֹם ❤\ufe0f", "مكتبة שלום"),
        ("words", "ข้าว हिन्दी が 한국", "ข้ า ว हिन्दी が 한국"),
        ("whitespace", "Crème, Łódź! a≠b ﬁ", "Creme, Lodz! a≠b ﬁ"),
        ("chars", "Ñu", "n u"),
    ],
)
def test_folding_accents(name, text, tokens):
    assert tokenize([text], name, 1, (), True) == [tokens.split()]


@pytest.mark.parametrize(("ngram", "stopwords"), [(1, ()), (3, ("a", "ab", "+"))])
def test_symbols_are_those_of_plain_python(ngram, stopwords):
    rng = random.Random(ngram)
    parts = [*"aB1   \n---!!()[]{}=+*.,?'é中²½−—€×😀🏽🇸🇪\ufe0f\u200d─", "ab", "Word", "====="]
    lengths = [rng.choice([0, 1, 2, 3, 10, 150]) for _ in range(1500)]
    texts = ["".join(rng.choices(parts, k=length)) for length in lengths]
    expected = [reference.tokens(text, "symbols", ngram, stopwords) for text in texts]
    assert tokenize(texts, "symbols", ngram, stopwords) == expected


@pytest.mark.parametrize("fold_accents", [False, True])
def test_signs_that_change_a_meaning_are_tokens(fold_accents):
    england, wales = (
        "🏴" + "".join(chr(0xE0000 + ord(letter)) for letter in f"{name}\x7f")
        for name in ("gbeng", "gbwls")
    )
    cases = {
        "Solve: 3x-5 <= 20.": "solve 3x - 5 < = 20",
        "C++, C#; $5 or 5€, 5%": "c + + c # $ 5 or 5 € 5 %",
        "“Well-known” — isn´t it -- so? Yes!": "well known - isn t it so yes",
        "x-y, x − y, return -x, –5, 温度-5": "x - y x - y return - x - 5 温 度 - 5",
        "if (!done && a != 5!)": "if ! done & & a ! = 5 !",
        "(a+b)*c (see above) 2^{n}": "a + b ) * c see above 2 ^ { n",
        "2³ ½ a≠b": "2 ^ 3 1 / 2 a ≠ b",
        "Title\n==========\n──────": "title = = =",
        "❤\ufe0fyou👍🏽🇸🇪🇪🇸\U0001fae8": "❤ you 👍 🏽 🇸🇪 🇪🇸 \U0001fae8",
        f"{england}{wales}go": "🏴 gbeng 🏴 gbwls go",
        "+" * 3 + "-+" * 999: "+ + + " + "- + " * 999,
    }
    found = tokenize(list(cases), "symbols", 1, (), fold_accents)
    assert found == [tokens.split() for tokens in cases.values()]


def test_a_text_without_symbols_is_one_token_unless_it_is_blank():
    texts = ["?!", "", "a", " ...\n  ... ", " \n", "\ufe0f", "The", "b"]
    expected = [["?!"], [], ["a"], ["... ..."], [], [], ["the"], ["b"]]
    assert tokenize(texts, "symbols", 5, ["the"]) == expected


@pytest.mark.parametrize("name", ["words", "symbols", "whitespace", "chars"])
def test_a_variation_selector_is_no_word(name):
    texts = ["\ufe0f", "a \ufe0e\ufe0f b", "\U000e0100a \u180b"]
    assert tokenize(texts, name) == tokenize(["", "a b", "a"], name)


def test_a_variation_selector_leaves_the_words_beside_it_as_they_were_stored():
    assert tokenize(["❤\ufe0flove 葛\U000e0100 ᠠ\u180bᠠ"]) == [["love", "葛", "ᠠ\u180bᠠ"]]


def test_stopwords_are_folded_too():
    assert tokenize(["Où est Noël"], "words", 1, ["ou", "ÉST"], True) == [["noel"]]


def test_an_own_tokenizer_gets_the_text_folded():
    fields = Tokenize(str.split, fold_accents=True).fields
    assert fields.document(("1", "Où Noël")).text == READY_TOKEN.join(["", "Ou", "Noel"])


def test_stopwords_are_normalised_like_the_text():
    assert tokenize(["The cat's hat"], "words", 1, ["THE, s"]) == [["cat", "hat"]]


def test_ready_tokens_are_left_as_they_are():
    ready = READY_TOKEN.join(["", "New York", "ﬁ!"])
    assert tokenize(["New York", ready]) == [["new", "york"], ["New York", "ﬁ!"]]


def test_hashes_are_murmurhash3():
    rng = random.Random(1)
    strings = ["".join(rng.choices(CHARACTERS, k=size)) for size in range(70)]
    strings += ["x" * size for size in range(50)]
    expected = [mmh3.hash64(string, signed=False)[0] for string in strings]
    assert hash_strings(pa.array(strings)).tolist() == expected


@pytest.mark.parametrize("name", ["words", "symbols", "whitespace"])
def test_tokens_do_not_depend_on_where_a_text_lies_in_its_batch(name):
    texts = [
        "naïve中ก้e\u0301x\u0301 𠀀𐐨a",
        "a->b (c) =====d well-known!",
        "🇩🇪🇫",
        "🇷",
        "",
        "x" * 130,
        "é",
    ]
    alone = [tokenize([text], name)[0] for text in texts]
    for shift in range(66):
        assert tokenize(["y" * shift, *texts], name)[1:] == alone


@pytest.mark.parametrize("name", ["words", "symbols", "whitespace", "chars"])
@pytest.mark.parametrize("ngram", [1, 2, 5])
@pytest.mark.parametrize("stopwords", [(), ("b",)])
@pytest.mark.parametrize("others", [[], ["? , . , ? , .", f"a{READY_TOKEN} b{READY_TOKEN}c d"]])
def test_the_quick_hash_depends_only_on_a_tokens_text(name, ngram, stopwords, others):
    rng = random.Random(ngram)
    parts = [*"aB =中\0", "  ", *(" " + "x" * size for size in (7, 8, 15, 16, 17, 32, 33, 70))]
    texts = ["".join(rng.choices(parts, k=size)) + "a" for size in [0, 1, 3, 9, 40] * 20 + [5000]]
    texts += ["", *others, *(READY_TOKEN + each for each in others)]
    ids, hashes = pa.array(map(str, range(len(texts)))), {}
    for tokens in Tokenizer(name, ngram, stopwords).tokenize(ids, pa.array(texts)):
        some = tokens.take(np.arange(len(tokens))[::-2])
        assert some.rows() == tokens.rows()[::-2]
        copies = Tokens.from_rows(tokens.rows()), pickle.loads(pickle.dumps(tokens))
        for each in tokens, some, *copies:
            spelled = each.strings().to_pylist()
            for text, found in zip(spelled, each.hashes(quick=True).tolist(), strict=True):
                assert hashes.setdefault(text, found) == found
    assert len(set(hashes.values())) == len(hashes) > 2


def test_sets_of_the_same_words_in_another_order_have_other_sums_of_hashes():
    texts = pa.array(map(" ".join, itertools.permutations("abcdefg", 7)))
    (tokens,) = Tokenizer("words", 5).tokenize(texts, texts)
    assert len(set(tokens.hashes(quick=True).reshape(-1, 3).sum(axis=1).tolist())) == len(texts)

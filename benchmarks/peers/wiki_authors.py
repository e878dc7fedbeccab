"""Runs WikiWho on a plain dump. Stores each page's final tokens."""

import json
import sys

import mwxml
from WikiWho.utils import iter_rev_tokens
from WikiWho.wikiwho import Wikiwho

source, result = sys.argv[1:]
pages = {}
with open(source, "rb") as stream:
    for page in mwxml.Dump.from_file(stream):
        tracker = Wikiwho(page.title)
        tracker.analyse_article_from_xml_dump(page)
        if tracker.ordered_revisions:
            last = tracker.revisions[tracker.ordered_revisions[-1]]
            tokens = [(word.value, str(word.origin_rev_id)) for word in iter_rev_tokens(last)]
            pages[page.id] = {"last": str(last.id), "tokens": tokens, "spam": tracker.spam_ids}
with open(result, "w") as stream:
    json.dump({"pages": pages}, stream)

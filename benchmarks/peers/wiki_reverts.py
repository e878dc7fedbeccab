"""Runs mwreverts on a plain dump. Stores the first revert of each revision, and if it is blank."""

import json
import sys

import mwreverts
import mwxml

source, result = sys.argv[1:]
reverts = {}
with open(source, "rb") as stream:
    for page in mwxml.Dump.from_file(stream):
        detector = mwreverts.Detector()
        for revision in page:
            text = mwreverts.DummyChecksum() if revision.deleted.text else revision.text or ""
            if revert := detector.process(text, str(revision.id)):
                for reverted in revert.reverteds:
                    reverts.setdefault(reverted, (revert.reverting, not text))
with open(result, "w") as stream:
    json.dump(reverts, stream)

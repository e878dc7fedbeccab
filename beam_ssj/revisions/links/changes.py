"""Finds when each wikilink appears in a page, and when it disappears."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

from beam_ssj.revisions.links.finder import Link, LinkFinder
from beam_ssj.revisions.links.markup import without_hidden
from beam_ssj.revisions.links.titles import has_subpages
from beam_ssj.revisions.rows import LinkChange, SourceRevision, Step
from beam_ssj.revisions.sites import Site


class _PresentLinks:
    """The links of a page as it changes. Only new paragraphs are searched."""

    def __init__(self, site: Site, page: SourceRevision) -> None:
        self._finder = LinkFinder(site, page.title if has_subpages(page.namespace) else None)
        self._paragraphs: dict[str, list[Link]] = {}
        self._counts: Counter[Link] = Counter()

    def move_to(self, text: str) -> tuple[list[Link], list[Link]]:
        """Takes the next text, and returns the links that it lost and those that it gained."""
        known, counts = self._paragraphs, self._counts
        paragraphs = set(without_hidden(text).split("\n\n"))
        dropped = [known.pop(each) for each in known.keys() - paragraphs]
        new = {each: self._finder.links(each) for each in paragraphs.difference(known)}
        known |= new
        added, removed = (Counter(chain.from_iterable(each)) for each in (new.values(), dropped))
        appeared = [link for link in added if link not in counts]
        counts.update(added)
        counts.subtract(removed)
        gone = [link for link in removed if not counts[link]]
        for link in gone:
            del counts[link]
        return gone, appeared


def link_changes(steps: Iterable[Step], site: Site) -> Iterator[LinkChange]:
    """Yields the changes in consecutive steps of one page."""
    present = None
    for base, revision in steps:
        if revision.utf8 is None:
            continue
        if present is None:
            present = _PresentLinks(site, revision)
            present.move_to(base.text or "" if base else "")
        page = revision.page_id, revision.title, revision.namespace
        for change, links in zip(
            ("removed", "added"), present.move_to(revision.text or ""), strict=True
        ):
            for link in sorted(links):
                yield LinkChange(revision.timestamp, *page, revision.revision_id, change, *link)

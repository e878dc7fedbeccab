"""Wikilinks, by the rules of MediaWiki's parser."""

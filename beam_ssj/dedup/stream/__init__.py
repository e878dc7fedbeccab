"""Finding the duplicates of a stream. docs/developers/streams.md describes the stages."""

"""Reads collections of media files: directories, archives, manifests and WebDataset shards.

Nothing here depends on one medium. A source for a medium supplies three things:

- a `MediaType`, which lists the medium's suffixes, conventional names, record keys and layouts;
- a subclass of `MediaOptions` that refers to that `MediaType`;
- a subclass of `MediaSource`, with a `MediaCodec` that turns file bytes into feature values.

`ScanInputs` lists each input. `IndexInputs` loads a listing, or each partition of it, into a
`FileIndex`, a `Layout` turns those files into `Item`s, and `ItemIndexBuilder` assigns their splits,
builds the vocabularies and writes the work units that `MediaSource.read` converts.
"""

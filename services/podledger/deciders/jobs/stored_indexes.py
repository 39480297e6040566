"""The indexes in a managed Job's status. Their text can be long, so our own is not read back."""

from __future__ import annotations

from podledger.model.indexes import IndexSet


class StoredIndexes:
    def __init__(self) -> None:
        self.indexes = IndexSet()
        self.may_hold_news = False  # an index that the Job's row lacks
        self._seen = self._written = ("", 0)  # a text, with the Job's generation
        self._written_indexes = IndexSet()

    def see(self, text: str, generation: int) -> None:
        # Within a generation `completions` is fixed, so the row loses none of the indexes it had.
        old, self._seen = self._seen, (text, generation)
        self.may_hold_news = self._seen not in (old, self._written)
        if self.may_hold_news:
            self.indexes = IndexSet.parse(text)
        elif self._seen != old:
            self.indexes = self._written_indexes

    def differ_from(self, ours: IndexSet) -> bool:
        """Without reading them whole: ours has every stored index below `completions`."""
        return ours.size != self.indexes.size or ours.bounds[-1:] != self.indexes.bounds[-1:]

    def text_to_write(self, ours: IndexSet) -> str:
        generation = self._seen[1]
        if self._written[1] != generation or self._written_indexes != ours:
            self._written = str(ours), generation
            self._written_indexes = IndexSet(ours.bounds.copy(), ours.size)
        return self._written[0]

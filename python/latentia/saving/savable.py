"""The method that every saved result shares."""

from typing import Any


class Savable:
    """A result that `latentia.load` can read back."""

    def save(self, path: Any, data: bool = False) -> None:
        """Write the result to one file, which `latentia.load` reads in this and every later release.

        An existing file is replaced only once the new one is whole.

        Parameters
        ----------
        path : str or path
            The file, by convention ending in ``.latentia``. An open binary file serves too.
        data : bool, default False
            Include the fitted rows: the modelled columns, the row labels and the survey design.
        """
        from latentia.saving.archive import save

        save(self, path, data)

"""The contract of a data set."""

from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from calibrant.contracts.base import Contract, Remark, clause
from calibrant.contracts.checks import require, require_type
from calibrant.data import Images, Table
from calibrant.data.splits import image_split, table_split
from calibrant.datasets.inventory import whereabouts
from calibrant.store.datasets import read_dataset, write_dataset
from calibrant.store.files import checksum


class DatasetContract(Contract):
    @cached_property
    def data(self) -> Images | Table:
        return self.method()

    @clause(
        "no file is known to be missing",
        "This command does not download. Give the folder that holds the files as --data-dir.",
        essential=True,
    )
    def is_at_hand(self) -> None:
        files = whereabouts(self.entry.name, self.data_dir)
        if files and files[0].path and all(file.state == "cached" for file in files):
            # As a data folder, where a damaged file is refused and not fetched again.
            self.data_dir = files[0].path.parent
        elif missing := [file.name for file in files if file.state != "supplied"]:
            raise Remark(f"no data folder has {', '.join(missing)}")

    @clause(
        "it gives what its family says",
        'Return calibrant.data.Images for the family "images", and otherwise a Table, which '
        'has `classes` if the family is "classification".',
        essential=True,
    )
    def matches_its_family(self) -> None:
        require_type(self.data, Images, Table)
        found = self.data.task if isinstance(self.data, Table) else "images"
        require(found == self.entry.family, f"it is {found}, registered as {self.entry.family}")

    @clause(
        "a table with a test set of its own says so",
        "Register it with fixed_test=True if, and only if, it has `is_test`.",
    )
    def declares_its_test_set(self) -> None:
        if isinstance(self.data, Table):
            is_fixed = self.data.is_test is not None
            found = f"it has {'' if is_fixed else 'no '}`is_test`"
            require(is_fixed == self.entry.fixed_test, f"{found}, and fixed_test={not is_fixed}")

    @clause("it can be split", "Give more rows, or more groups.")
    def is_split(self) -> None:
        if isinstance(self.data, Table):
            train, _ = table_split(self.data, 1)
        else:
            train = image_split(self.data, validation=1)["train"]
        require(len(train) >= 2, "fewer than two rows are left to train on")

    @clause(
        "it can be stored, and is the same each time",
        "Give arrays of numbers. Sort lists of files, and draw from a generator with a fixed seed.",
    )
    def repeats(self) -> None:
        require(_stored(self.data) == _stored(self.method()), "a second reading gave other data")

    @clause(
        "edits to its files are watched",
        "List the files that it reads as `sources=`, so that an edit reruns what depends on them.",
    )
    def has_sources(self) -> None:
        if not self.data.sources:
            raise Remark("it lists no sources")
        for source in self.data.sources:
            require(Path(source).exists(), f"its source {source} does not exist")


def _stored(data: Images | Table) -> str:
    """The checksum of the file in which a study would keep it."""
    with TemporaryDirectory() as folder:
        write_dataset(path := Path(folder, "data.safetensors"), data)
        read_dataset(path)
        return checksum(path)
